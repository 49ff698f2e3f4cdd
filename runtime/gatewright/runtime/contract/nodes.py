"""The names of a workload's nodes. A node inside a nested workload is called `outer/inner`."""

from gatewright.runtime.interface.seams import Event


def below(outer: str | None, inner: str | None) -> str | None:
    """Return the name of a node within another. Either may be absent."""
    return "/".join(filter(None, [outer, inner])) or None


def is_within(step: Event, node: str | None) -> bool:
    """Return whether a step was taken by this node of a workload, or by one inside it."""
    return is_at_or_below(step.node, node)


def is_at_or_below(inner: str | None, outer: str | None) -> bool:
    """Return whether a node is the other one, or lies inside it. None is the whole target."""
    return outer is None or f"{inner}/".startswith(f"{outer}/")
