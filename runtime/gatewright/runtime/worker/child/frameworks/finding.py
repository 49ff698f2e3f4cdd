"""Find out which framework an entry point belongs to, without importing any that is not in use."""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import cast

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    DriverSettings,
    Framework,
    ToolCode,
)
from gatewright.runtime.worker.child.loading import load_code

_AGENTS_SDK = "agents.tool"
# For the library that every agent of a framework has imported, the module here that supports it.
_MODULE_BY_LIBRARY = {
    _AGENTS_SDK: "openai_agents",
    "pydantic_ai": "pydantic_ai",
    "langchain_core": "langchain_driver",
    "google.adk": "adk",
    "crewai": "crewai",
}


def find_driver(candidate: object, settings: DriverSettings) -> Driver | None:
    """Return what runs `candidate`, or None if it is no agent of a built-in framework."""
    for framework in _frameworks_in_use():
        driver = framework.driver_for(candidate, settings)
        if driver:
            return driver
    return None


def find_framework_tools() -> list[ToolCode]:
    """Return the tools that exist in the process, of every framework that it has imported."""
    tools: list[ToolCode] = []
    for framework in _frameworks_in_use():
        tools.extend(framework.find_tools())
    return tools


def adapt_by_pack(candidate: object) -> Callable[..., object] | None:
    """Return the Python agent that the first willing pack makes of `candidate`."""
    from gatewright.runtime.worker.child.packs import frameworks_of_packs

    for name in frameworks_of_packs():
        adapt = load_code(f"framework:{name}")
        agent = adapt(candidate)
        if callable(agent):
            return cast(Callable[..., object], agent)
        if agent is not None:
            raise TypeError(f"`{name}` must return a function or None")
    return None


def _frameworks_in_use() -> Iterator[Framework]:
    for library, module in _MODULE_BY_LIBRARY.items():
        if _is_imported(library):
            yield cast(Framework, import_module(f"{__package__}.{module}"))


def _is_imported(library: str) -> bool:
    if library not in sys.modules:
        return False
    if library == _AGENTS_SDK:
        # Many projects have a package of their own that is called `agents`.
        return hasattr(sys.modules["agents"], "FunctionToolResult")
    return True
