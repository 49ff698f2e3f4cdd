"""The names of a workload's nodes. A node inside a nested workload is called `outer/inner`."""

from gatewright.runtime.interface.seams import Event


def below(outer: str | None, inner: str | None) -> str | None:
    """Return the name of a node within another. Either may be absent."""
    return "/".join(filter(None, [outer, inner])) or None


def is_within(step: Event, node: str | None) -> bool:
    """Return whether a step was taken by this node of a workload, or by one inside it."""
    return node is None or f"{step.node}/".startswith(f"{node}/")
