"""Find the code of a tool that neither a framework nor the manifest knows, by its name alone."""

import inspect
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from gatewright.runtime.worker.child.fakes.project_files import ProjectFiles
from gatewright.runtime.worker.child.fakes.tool_functions import resolve_tool
from gatewright.runtime.worker.child.frameworks.base import ToolCode
from gatewright.runtime.worker.child.instances import instances_of


def search_by_name(name: str, project: ProjectFiles) -> list[ToolCode]:
    """Return the project's functions of this name, and what its modules and tables call so."""
    callables = [
        *_functions_named(name, project),
        *_held_by_modules(name, project),
        *_held_by_registries(name, project),
    ]
    return [ToolCode(name, code) for code in callables]


def _functions_named(name: str, project: ProjectFiles) -> Iterator[FunctionType]:
    for function in instances_of(FunctionType):
        if function.__name__ == name and project.defines(function):
            yield function


def _held_by_modules(name: str, project: ProjectFiles) -> Iterator[Any]:
    """Yield what the project's modules and their dicts hold under a name, a library's code too."""
    for _, namespace in project.imported_modules():
        for table in _tables_of(namespace):
            value = table.get(name)
            if callable(value) and not inspect.isclass(value):
                yield value


def _tables_of(namespace: dict[str, Any]) -> list[dict[Any, Any]]:
    """Return a module's globals and the dicts among them, apart from such as `__builtins__`."""
    tables = [namespace]
    for variable, value in namespace.items():
        if type(value) is dict and not variable.startswith("__"):
            tables.append(value)
    return tables


def _held_by_registries(name: str, project: ProjectFiles) -> Iterator[Any]:
    """Yield the project's code that any dict holds under a name.

    A registry may be anywhere, such as in an instance or a closure, and its entry may be a record
    around the code.
    """
    for table in instances_of(dict):
        # A subclass's own `get` could do anything.
        entry = dict.get(table, name)
        candidates = [part for part in _parts_of(entry) if _is_project_code(name, part, project)]
        # Of several, it is not known which does the work.
        if len(candidates) == 1:
            yield candidates[0]


def _parts_of(entry: Any) -> Iterable[Any]:
    """Return the fields of a registry's entry, or the entry itself if it is callable."""
    if inspect.ismodule(entry):
        return []
    if callable(entry):
        return [entry]
    if isinstance(entry, tuple):
        return entry
    if isinstance(entry, dict):
        return entry.values()
    attributes: dict[str, Any] = getattr(entry, "__dict__", {})
    return attributes.values()


def _is_project_code(name: str, value: Any, project: ProjectFiles) -> bool:
    if not callable(value):
        return False
    resolved = resolve_tool(ToolCode(name, value))
    return resolved is not None and project.defines(resolved.function)
