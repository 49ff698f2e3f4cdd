"""Import the code that a manifest names."""

from __future__ import annotations

from importlib import import_module
from operator import attrgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gatewright.runtime.interface.context import Ask
    from gatewright.runtime.worker.wire import Wire


def load_code(entrypoint: str) -> Any:
    """Return what `module:name` stands for, or a pack's `kind:pack/name`."""
    if entrypoint.startswith("gatewright."):
        from gatewright.spec import registry

        if entrypoint in registry.HOSTED:
            return registry.load(registry.HOSTED[entrypoint])
    if "/" in entrypoint:
        from gatewright.runtime.worker.child.packs import load_part

        return load_part(entrypoint)
    module, _, name = entrypoint.partition(":")
    return attrgetter(name)(import_module(module))


def import_entry_point(task: Wire, ask: Ask) -> None:
    """Import an entry point without calling it, to see that it loads."""
    load_code(task["entrypoint"])
