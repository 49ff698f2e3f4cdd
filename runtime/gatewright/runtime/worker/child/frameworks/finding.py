"""Find out which framework an entry point belongs to, without importing any that is not in use."""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import cast

from gatewright.runtime.worker.child.frameworks.base import Driver, Framework, Settings, ToolCode

# Each module here, by the module that every agent of its framework has imported.
_MODULES = {
    "agents.tool": "openai_agents",
    "pydantic_ai": "pydantic_ai",
    "langchain_core": "langchain",
    "google.adk": "adk",
}


def find_driver(candidate: object, settings: Settings) -> Driver | None:
    """Return what runs `candidate`, or None if it is no agent of a built-in framework."""
    for framework in _frameworks_in_use():
        if driver := framework.driver_for(candidate, settings):
            return driver
    return None


def find_framework_tools() -> list[ToolCode]:
    return [tool for framework in _frameworks_in_use() for tool in framework.find_tools()]


def adapt_by_pack(candidate: object) -> Callable[..., object] | None:
    """Return the Python agent that the first willing pack makes of `candidate`.

    A pack that is refused is named in the log and passed over, as it may have no part in this run.
    """
    from gatewright.compiler.packs import installed_packs
    from gatewright.runtime.worker.child.loading import load_code
    from gatewright.runtime.worker.packs import load_pack

    for pack in map(load_pack, installed_packs()):
        if pack.refusal:
            print(pack.refusal.message, file=sys.stderr)
        for kind, name in pack.parts:
            if kind != "framework":
                continue
            agent = load_code(f"{kind}:{pack.name}/{name}")(candidate)
            if callable(agent):
                return cast(Callable[..., object], agent)
            if agent is not None:
                raise TypeError(f"`{pack.name}/{name}` must return a function or None")
    return None


def _frameworks_in_use() -> Iterator[Framework]:
    for sign, module in _MODULES.items():
        if sign in sys.modules and _is_library(sign):
            yield cast(Framework, import_module(f"{__package__}.{module}"))


def _is_library(sign: str) -> bool:
    """Many projects have a package of their own that is called `agents`."""
    return sign != "agents.tool" or hasattr(sys.modules["agents"], "FunctionToolResult")
