"""Walks over directed graphs. Each visits an edge at most twice, and none recurses."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Return the starts and all that they lead to, nearest first."""
    return list(nearest_starts(starts, successors))


def nearest_starts(
    starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]
) -> dict[Node, Node]:
    """Map each node that the starts lead to, and each start, to the nearest start."""
    start_of = {start: start for start in starts}
    pending = deque(start_of)
    while pending:
        node = pending.popleft()
        for successor in successors(node):
            if successor not in start_of:
                start_of[successor] = start_of[node]
                pending.append(successor)
    return start_of


def roots(ranked: Sequence[Node], successors: Callable[[Node], Iterable[Node]]) -> dict[Node, Node]:
    """Map each of the nodes to a root that leads to it. A root is mapped to itself.

    A root is one of the nodes that no other leads to, except those that it leads to as well.
    Of several that lead to each other, the first is the root.
    """
    first_pass = _claim(ranked, successors)
    unreached = [node for node in ranked if first_pass[node] == node]
    # None of these is reached from an earlier one, but some are from a later one.
    second_pass = _claim(reversed(unreached), successors)
    return {node: second_pass[node] for node in ranked}


def _claim(
    starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]
) -> dict[Node, Node]:
    """Let each start in turn claim all that it leads to, and that is not yet claimed."""
    owners: dict[Node, Node] = {}

    def unclaimed_successors(node: Node) -> Iterable[Node]:
        return (successor for successor in successors(node) if successor not in owners)

    for start in starts:
        if start not in owners:
            owners |= nearest_starts([start], unclaimed_successors)
    return owners
