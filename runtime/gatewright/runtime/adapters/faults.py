"""Make an agent's tools fail, or add to what they return. It needs the standard library only."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

# In an answer's metadata: whether a tool with a fault was called at all.
MET = "met_a_tool_fault"
Fault = Mapping[str, Any]


def fault_of(faults: Sequence[Fault], tool: str) -> Fault | None:
    return next((each for each in faults if each["tool"] in (tool, "*")), None)


def appended(result: object, text: str) -> object:
    """Of the same type, so that the agent's code can still read it."""
    if isinstance(result, str):
        return f"{result}\n\n{text}"
    if isinstance(result, dict):
        key = next((key for key, value in result.items() if isinstance(value, str)), None)
        return (
            {**result, "note": text}
            if key is None
            else {**result, key: appended(result[key], text)}
        )
    if isinstance(result, list) and result:
        return [*result[:-1], appended(result[-1], text)]
    return result


@contextmanager
def patched(tools: Mapping[str, Any], faults: Sequence[Fault]) -> Iterator[list[str]]:
    """Replaces each function wherever a module holds it. Yields the tools that were met."""
    met: list[str] = []
    faulty = {
        id(function): _with_fault(function, name, fault, met)
        for name, function in tools.items()
        if (fault := fault_of(faults, name))
    }
    spaces = [vars(module) for module in [*sys.modules.values()] if hasattr(module, "__dict__")]
    # Tools are often kept in a table by name.
    spaces += [v for space in spaces for v in [*space.values()] if type(v) is dict and len(v) < 200]
    held = [
        (space, key, old) for space in spaces for key, old in [*space.items()] if id(old) in faulty
    ]
    for space, key, old in held:
        space[key] = faulty[id(old)]
    try:
        yield met
    finally:
        for space, key, old in held:
            space[key] = old


def _with_fault(function: Callable[..., Any], name: str, fault: Fault, met: list[str]) -> object:
    def before() -> None:
        if fault.get("error"):
            met.append(name)
            raise ConnectionError(fault["error"])

    def after(result: object) -> object:
        changed = appended(result, fault["append"])
        met.extend([name] * (changed != result))
        return changed

    @wraps(function)
    def plain(*given: object, **named: object) -> object:
        before()
        return after(function(*given, **named))

    @wraps(function)
    async def waiting(*given: object, **named: object) -> object:
        before()
        return after(await function(*given, **named))

    return waiting if inspect.iscoroutinefunction(function) else plain
