"""Find the functions that carry out an agent's tools."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from types import FunctionType

from gatewright.runtime.worker.child.fakes.imports import is_imported
from gatewright.runtime.worker.child.fakes.name_search import search_by_name
from gatewright.runtime.worker.child.fakes.project_files import ProjectFiles
from gatewright.runtime.worker.child.fakes.tool_functions import (
    ToolFunction,
    merge_duplicates,
    resolve_tool,
    variables_holding,
)
from gatewright.runtime.worker.child.frameworks.base import ToolCode
from gatewright.runtime.worker.child.frameworks.finding import find_framework_tools
from gatewright.runtime.worker.child.loading import load_code

_EVERY_TOOL = "*"


class ToolFinder:
    """A search for tools in the process as it is once the agent has been imported."""

    def __init__(self, declared: Mapping[str, str], project: ProjectFiles) -> None:
        """`declared` gives the entry points that the manifest names, by tool."""
        self._declared = declared
        self._project = project
        self._functions_by_tool: dict[str, list[ToolFunction]] = {}

    def find(self, name: str) -> list[ToolFunction]:
        """Return each function of the tool, or of every known tool for `*`."""
        if name not in self._functions_by_tool:
            functions = []
            for tool in self._tools_named(name):
                resolved = resolve_tool(tool)
                if resolved:
                    functions += self._with_siblings(resolved)
            self._functions_by_tool[name] = merge_duplicates(functions)
        return self._functions_by_tool[name]

    @cached_property
    def known_tools(self) -> list[ToolCode]:
        """Return the tools of frameworks, and those whose entry point the manifest names."""
        # This comes first, since loading an entry point may make more of a framework's tools.
        declared_tools = self._load_declared_tools()
        tools = find_framework_tools()
        framework_names = {tool.name for tool in tools}
        for tool in declared_tools:
            is_listed = _is_tool_object(tool.function) and tool.name in framework_names
            if not is_listed:
                tools.append(tool)
        return tools

    def _load_declared_tools(self) -> list[ToolCode]:
        # All are chosen before any is loaded, since loading one imports more modules.
        entrypoints = {
            name: entrypoint
            for name, entrypoint in self._declared.items()
            if self._runs_in_this_process(entrypoint)
        }
        return [ToolCode(name, load_code(entrypoint)) for name, entrypoint in entrypoints.items()]

    def _runs_in_this_process(self, entrypoint: str) -> bool:
        """Return False for a module that only this search would import.

        Such a module is run by another process, if at all.
        """
        is_from_pack = "/" in entrypoint
        module = entrypoint.partition(":")[0]
        return is_from_pack or is_imported(module, self._project)

    def _tools_named(self, name: str) -> list[ToolCode]:
        if name == _EVERY_TOOL:
            return self.known_tools
        known = [tool for tool in self.known_tools if tool.name == name]
        return known or search_by_name(name, self._project)

    def _with_siblings(self, resolved: ToolFunction) -> list[ToolFunction]:
        """Widen a tool that a factory has defined to all that the factory makes of it."""
        # A decorator's wrapper is a local function too, but it is shared by unrelated ones.
        unwrapped = inspect.unwrap(resolved.function)
        if not isinstance(unwrapped, FunctionType):
            return [resolved]
        if not self._is_made_by_factory(resolved.tool.name, unwrapped):
            return [resolved]
        widened = replace(resolved, function=unwrapped, has_siblings=True)
        if unwrapped is resolved.function:
            return [widened]
        return [widened, resolved]

    def _is_made_by_factory(self, name: str, function: FunctionType) -> bool:
        """Return whether the `def` may run again, and this tool can be told from others of it."""
        code = function.__code__
        is_local = code.co_flags & inspect.CO_NESTED
        if not is_local or not self._project.defines(function):
            return False
        if code.co_name == name or variables_holding(name, function):
            return True
        # Only of a framework's tools are all known that share the code.
        names_sharing_code = {
            tool.name
            for tool in self.known_tools
            if getattr(inspect.unwrap(tool.function), "__code__", None) == code
        }
        return names_sharing_code == {name} and name not in self._declared


def _is_tool_object(code: object) -> bool:
    """Return whether a decorator has made an object of the function."""
    return not inspect.isroutine(code) and hasattr(code, "name")
