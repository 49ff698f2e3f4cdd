"""Follow a tool's code to the Python function that its calls end in."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from gatewright.runtime.worker.child.frameworks.base import ToolCode
from gatewright.runtime.worker.child.intercepting import Invocation


@dataclass(frozen=True)
class ToolFunction:
    """The Python function that a tool's calls end in."""

    tool: ToolCode
    function: FunctionType
    # What a method or a `partial` binds, which tells this tool's calls from those of others.
    bound_args: tuple[Any, ...] = ()
    bound_kwargs: Mapping[str, Any] = field(default_factory=dict)
    # Each empties a cache around the function, which would hold a result beyond its trial.
    cache_clearers: tuple[Callable[[], object], ...] = ()
    # Whether a factory defines it, so that each call of the factory makes the same tool anew.
    has_siblings: bool = False

    def is_called_by(self, invocation: Invocation) -> bool:
        """Return whether a call of the function is a call of this tool, as others may share it."""
        if self.has_siblings and self._is_made_for_another_tool(invocation.original):
            return False
        if self.function.__name__ == self.tool.name:
            return True
        return self._has_bound_args(invocation) and self._has_bound_kwargs(invocation)

    def _is_made_for_another_tool(self, sibling: FunctionType) -> bool:
        """Return whether the factory makes several tools, and was given another's name."""
        name = self.tool.name
        return not variables_holding(name, self.function) <= variables_holding(name, sibling)

    def _has_bound_args(self, invocation: Invocation) -> bool:
        # A framework may copy a tool object, and a copy has the same name.
        return all(
            argument is bound or getattr(argument, "name", None) == self.tool.name
            for bound, argument in zip(self.bound_args, invocation.args, strict=False)
        )

    def _has_bound_kwargs(self, invocation: Invocation) -> bool:
        arguments = invocation.arguments
        return all(arguments.get(name) is bound for name, bound in self.bound_kwargs.items())


def resolve_tool(tool: ToolCode) -> ToolFunction | None:
    """Follow methods, partials, caches and callable objects to a tool's function.

    Return None if they end in no Python code.
    """
    target: Any = tool.function
    bound_args: tuple[Any, ...] = ()
    bound_kwargs: dict[str, Any] = {}
    cache_clearers = []
    while not isinstance(target, FunctionType):
        if isinstance(target, MethodType):
            bound_args = (target.__self__, *bound_args)
            target = target.__func__
        elif isinstance(target, functools.partial):
            bound_args = (*target.args, *bound_args)
            bound_kwargs = target.keywords | bound_kwargs
            target = target.func
        elif hasattr(target, "cache_clear") and hasattr(target, "__wrapped__"):
            cache_clearers.append(target.cache_clear)
            target = target.__wrapped__
        elif callable(target) and isinstance(type(target).__call__, FunctionType):
            bound_args = (target, *bound_args)
            target = type(target).__call__
        else:
            return None
    return ToolFunction(tool, target, bound_args, bound_kwargs, tuple(cache_clearers))


def merge_duplicates(functions: Iterable[ToolFunction]) -> list[ToolFunction]:
    """Keep the first of those that stand for the same calls, with the caches of all."""
    merged: dict[_CallsKey, ToolFunction] = {}
    for function in functions:
        key = _calls_key(function)
        if key in merged:
            cache_clearers = merged[key].cache_clearers + function.cache_clearers
            merged[key] = replace(merged[key], cache_clearers=cache_clearers)
        else:
            merged[key] = function
    return list(merged.values())


def variables_holding(name: str, function: FunctionType) -> set[str]:
    """Return the function's free variables whose value is this name."""
    variables = set()
    cells = function.__closure__ or ()
    for variable, cell in zip(function.__code__.co_freevars, cells, strict=True):
        try:
            value = cell.cell_contents
        except ValueError:
            # The variable has not been assigned.
            continue
        if type(value) is str and value == name:
            variables.add(variable)
    return variables


class _CallsKey(NamedTuple):
    """What decides which calls a `ToolFunction` stands for."""

    tool_name: str
    # The function, or its code if its siblings count too.
    body: object
    bound_ids: tuple[int, ...]


def _calls_key(tool_function: ToolFunction) -> _CallsKey:
    function = tool_function.function
    body = function.__code__ if tool_function.has_siblings else function
    bound = (*tool_function.bound_args, *tool_function.bound_kwargs.values())
    return _CallsKey(tool_function.tool.name, body, tuple(map(id, bound)))
