"""Find the functions that carry out an agent's tools."""

import functools
import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import FunctionType, MethodType
from typing import Any

import gatewright.runtime
from gatewright.runtime.worker.child.fakes.imports import is_imported
from gatewright.runtime.worker.child.frameworks.base import ToolCode
from gatewright.runtime.worker.child.frameworks.finding import find_framework_tools
from gatewright.runtime.worker.child.frameworks.objects import instances_of
from gatewright.runtime.worker.child.intercepting import Invocation
from gatewright.runtime.worker.child.loading import load_code

EVERY_TOOL = "*"
_RUNTIME = os.path.dirname(gatewright.runtime.__file__)
_INSTALLED = ("site-packages", "dist-packages")


@dataclass(frozen=True)
class ToolFunction:
    """The Python function that a tool's calls end in."""

    tool: ToolCode
    function: FunctionType
    # What a method or a `partial` fixes, which tells this tool's calls from those of others.
    fixed: tuple[Any, ...] = ()
    fixed_by_name: Mapping[str, Any] = field(default_factory=dict)
    # Each empties a cache around the function, which would hold a result beyond its trial.
    caches: tuple[Any, ...] = ()
    # Whether a factory defines it, so that each call of the factory makes the same tool anew.
    has_siblings: bool = False

    def is_called_by(self, invocation: Invocation) -> bool:
        name = self.tool.name
        if self.has_siblings and not (
            _variables_holding(name, self.function) <= _variables_holding(name, invocation.original)
        ):
            # The factory makes several tools, and was given another's name.
            return False
        if self.function.__name__ == name:
            return True
        arguments = invocation.arguments
        # A framework may copy a tool object, and a copy has the same name.
        is_same = (
            own is given or getattr(given, "name", None) == name
            for own, given in zip(self.fixed, invocation.given, strict=False)
        )
        return all(is_same) and all(arguments.get(k) is v for k, v in self.fixed_by_name.items())


class ToolFinder:
    """Looks in the process as it is once the agent has been imported."""

    def __init__(self, declared: Mapping[str, str], root: str) -> None:
        """`declared` gives the entry points that the manifest names, by tool."""
        self._declared = declared
        self._root = os.path.join(root, "")
        self._found: dict[str, list[ToolFunction]] = {}

    @functools.cached_property
    def known(self) -> list[ToolCode]:
        """Return the tools of frameworks, and those whose entry point the manifest names."""
        # A module that only this search would import is run by another process, if at all.
        imported = {
            name: entrypoint
            for name, entrypoint in self._declared.items()
            if "/" in entrypoint or is_imported(entrypoint.partition(":")[0], self.is_own)
        }
        loaded = {name: load_code(entrypoint) for name, entrypoint in imported.items()}
        # Only now, since loading an entry point may have made more of them.
        tools = find_framework_tools()
        return tools + [
            ToolCode(name, code)
            for name, code in loaded.items()
            if not (_is_tool_object(code) and any(tool.name == name for tool in tools))
        ]

    def find(self, name: str) -> list[ToolFunction]:
        """Return each function of the tool, or of every known tool for `*`."""
        if name not in self._found:
            tools = [tool for tool in self.known if name in (tool.name, EVERY_TOOL)]
            if not tools and name != EVERY_TOOL:
                tools = [ToolCode(name, function) for function in self._own_functions(name)]
            functions = filter(None, map(_resolved, tools))
            self._found[name] = _distinct(
                each for found in functions for each in self._with_siblings(found)
            )
        return self._found[name]

    def is_own(self, filename: str) -> bool:
        """Whether a file is the project's, and not a library's or Gatewright's."""
        if not filename.startswith(self._root) or filename.startswith(_RUNTIME):
            return False
        return not any(folder in filename.removeprefix(self._root) for folder in _INSTALLED)

    def _with_siblings(self, found: ToolFunction) -> list[ToolFunction]:
        """Widen a tool that a factory has defined to all that the factory makes of it."""
        # A decorator's wrapper is a local function too, but it is shared by unrelated ones.
        defined = inspect.unwrap(found.function)
        if not (isinstance(defined, FunctionType) and self._is_made_anew(found.tool, defined)):
            return [found]
        widened = replace(found, function=defined, has_siblings=True)
        return [widened] if defined is found.function else [widened, found]

    def _is_made_anew(self, tool: ToolCode, function: FunctionType) -> bool:
        """Whether the `def` may run again, and this tool can be told from others that it makes."""
        code = function.__code__
        if "<locals>" not in code.co_qualname or not self.is_own(code.co_filename):
            return False
        if code.co_name == tool.name or _variables_holding(tool.name, function):
            return True
        # Only of a framework's tools are all known that share the code.
        sharing = {
            each.name
            for each in self.known
            if getattr(inspect.unwrap(each.function), "__code__", None) == code
        }
        return sharing == {tool.name} and tool.name not in self._declared

    def _own_functions(self, name: str) -> Iterator[Any]:
        """Give the project's functions of this name, and what its modules and tables call so."""
        for function in instances_of(FunctionType):
            if function.__name__ == name and self.is_own(function.__code__.co_filename):
                yield function
        for module in list(sys.modules.values()):
            space = getattr(module, "__dict__", {})
            if not self.is_own(space.get("__file__") or ""):
                continue
            tables = [each for key, each in space.items() if type(each) is dict and key[:2] != "__"]
            for table in (space, *tables):
                held = table.get(name)
                if callable(held) and not inspect.isclass(held):
                    yield held
        # A registry may be anywhere, such as in an instance or a closure.
        for table in instances_of(dict):
            yield from self._registered(name, dict.get(table, name))

    def _registered(self, name: str, entry: Any) -> list[Any]:
        """Return the project's code in a table's entry, which may be a record around it."""
        parts: Iterable[Any]
        if inspect.ismodule(entry):
            return []
        if callable(entry):
            parts = [entry]
        elif isinstance(entry, tuple):
            parts = entry
        else:
            parts = (entry if isinstance(entry, dict) else getattr(entry, "__dict__", {})).values()
        resolved = (_resolved(ToolCode(name, part)) for part in parts if callable(part))
        own = [
            each.tool.function
            for each in resolved
            if each and self.is_own(each.function.__code__.co_filename)
        ]
        # Of several, it is not known which does the work.
        return own if len(own) == 1 else []


def _variables_holding(name: str, function: FunctionType) -> set[str]:
    """Return the function's free variables whose value is this name."""
    holding = set()
    for variable, cell in zip(
        function.__code__.co_freevars, function.__closure__ or (), strict=True
    ):
        # A cell may be empty.
        with suppress(ValueError):
            if type(cell.cell_contents) is str and cell.cell_contents == name:
                holding.add(variable)
    return holding


def _is_tool_object(code: object) -> bool:
    """Whether a decorator has made an object of the function."""
    return not inspect.isroutine(code) and hasattr(code, "name")


def _resolved(tool: ToolCode) -> ToolFunction | None:
    """Follow methods, partials and callable objects. None means that it ends in no Python code."""
    code: Any = tool.function
    fixed: tuple[Any, ...] = ()
    fixed_by_name: dict[str, Any] = {}
    caches = []
    while not isinstance(code, FunctionType):
        if isinstance(code, MethodType):
            fixed = (code.__self__, *fixed)
            code = code.__func__
        elif isinstance(code, functools.partial):
            fixed = (*code.args, *fixed)
            fixed_by_name = code.keywords | fixed_by_name
            code = code.func
        elif hasattr(code, "cache_clear") and hasattr(code, "__wrapped__"):
            caches.append(code.cache_clear)
            code = code.__wrapped__
        elif callable(code) and isinstance(type(code).__call__, FunctionType):
            fixed = (code, *fixed)
            code = type(code).__call__
        else:
            return None
    return ToolFunction(tool, code, fixed, fixed_by_name, tuple(caches))


def _distinct(functions: Iterable[ToolFunction]) -> list[ToolFunction]:
    """Keep the first of those that stand for the same calls, with the caches of all."""
    kept: dict[object, ToolFunction] = {}
    for each in functions:
        fixed = tuple(map(id, (*each.fixed, *each.fixed_by_name.values())))
        body = each.function.__code__ if each.has_siblings else each.function
        key = each.tool.name, body, fixed
        first = kept.get(key, each)
        kept[key] = replace(first, caches=(*first.caches, *each.caches))
    return list(kept.values())
