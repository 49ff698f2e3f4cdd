"""BRIDGE: what the core asks of a calling convention."""

from gatewright.features.workbench.agents import as_reply, call, enter, prepare

__all__ = ["about", "as_reply", "call", "enter", "prepare"]


def about(target, root):  # type: ignore[no-untyped-def]
    from gatewright.features.workbench.about import about

    return about(target, root)
