"""The graph that every shape of workload but a factory becomes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gatewright.spec.conditions import compared_with, names_in
from gatewright.spec.handoffs import slots_in
from gatewright.spec.workload import MAX_STEPS, Handoff, Join, Routing

# An edge to this name ends its branch.
END = "end"
Shape = Literal["chain", "nodes", "supervisor", "generator"]


class Node(NamedTuple):
    """One use of an agent or a workload in a graph."""

    # A step of a nested chain is `node/step`.
    id: str
    target: str
    handoff: Handoff | None = None
    # The node is skipped unless this condition holds.
    when: str | None = None
    routes: tuple[str, ...] = ()
    routing: Routing = "first"
    join: Join = "all"
    max_visits: int | None = None


class Edge(NamedTuple):
    """A way from one node to others, which run at once."""

    source: str
    to: tuple[str, ...]
    when: str | None = None
    is_default: bool = False
    handoff: Handoff | None = None
    label: str | None = None


@dataclass(frozen=True)
class Graph:
    """The nodes and edges of a workload."""

    shape: Shape
    start: tuple[str, ...]
    nodes: Mapping[str, Node]
    edges: tuple[Edge, ...]
    max_steps: int = MAX_STEPS

    @cached_property
    def outgoing_edges(self) -> Mapping[str, list[Edge]]:
        """Return the edges that leave each node, in the order that they were written."""
        edges: dict[str, list[Edge]] = {id: [] for id in self.nodes}
        for edge in self.edges:
            edges[edge.source].append(edge)
        return edges

    def successors(self, node: str) -> list[str]:
        """Return the nodes that a node's edges lead to. `end` may be among them."""
        return [successor for edge in self.outgoing_edges.get(node, ()) for successor in edge.to]

    def reached_from(self, nodes: Iterable[str]) -> set[str]:
        """Return these nodes and all that can be reached from them."""
        reached: set[str] = set()
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if node not in reached:
                reached.add(node)
                pending += self.successors(node)
        return reached

    @cached_property
    def feeders(self) -> Mapping[str, set[str]]:
        """Return for each node those that lead to it, other than by going round a loop again."""
        descendants: dict[str, set[str]] = {}

        def visit(node: str, ancestors: set[str]) -> set[str]:
            if node not in descendants:
                path = ancestors | {node}
                below: set[str] = set()
                for successor in self.successors(node):
                    if successor not in path:
                        below.add(successor)
                        below |= visit(successor, path)
                descendants[node] = below
            return descendants[node]

        for node in self.start:
            visit(node, ancestors=set())
        feeders: dict[str, set[str]] = {id: set() for id in self.nodes}
        for node, below in descendants.items():
            for descendant in below - {END}:
                feeders[descendant].add(node)
        return feeders

    def routes_of(self, node: str) -> list[str]:
        """Return the routes that a node declares, and those that conditions after it look for."""
        routes = list(self.nodes[node].routes)
        for condition in self._conditions_after(node):
            routes += [
                value for value in compared_with("route", condition) if isinstance(value, str)
            ]
        return routes

    @cached_property
    def names(self) -> frozenset[str]:
        """Return the names that any condition or handoff uses, without their keys."""
        parts: list[Node | Edge] = [*self.nodes.values(), *self.edges]
        names: set[str] = set()
        for part in parts:
            if part.when:
                names |= names_in(part.when)
            if part.handoff:
                names |= slots_in(part.handoff)
        return frozenset(name.partition(".")[0] for name in names)

    def _conditions_after(self, node: str) -> list[str]:
        """Return the conditions that may see the route that a node gives."""
        conditions = [edge.when for edge in self.outgoing_edges[node] if edge.when]
        # A step that is skipped hands the route on, so this list grows as it is walked.
        successors = self.successors(node)
        for successor in successors:
            condition = None if successor == END else self.nodes[successor].when
            if condition:
                conditions.append(condition)
                successors += [
                    later for later in self.successors(successor) if later not in successors
                ]
        return conditions
