"""Choose a tool's fault, and add to what the tool returned. It needs the standard library only."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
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
    if type(result) is tuple and result:
        # LangChain's pair of a content and an artifact.
        return (appended(result[0], text), *result[1:])
    if hasattr(result, "model_copy"):
        return result.model_copy(update=_appended_field(result, text))
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        changed = copy.copy(result)
        for name, value in _appended_field(result, text).items():
            object.__setattr__(changed, name, value)
        return changed
    return result


def _appended_field(record: object, text: str) -> dict[str, object]:
    """Return the new value of a record's first field that holds text, if it has one."""
    for name, value in getattr(record, "__dict__", {}).items():
        if type(value) is str:
            return {name: appended(value, text)}
    return {}
