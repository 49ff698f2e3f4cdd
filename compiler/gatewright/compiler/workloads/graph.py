"""The graph that every shape of workload but a factory becomes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gatewright.spec.conditions import compared_with, names_in
from gatewright.spec.handoffs import slots_in
from gatewright.spec.workload import MOST_STEPS, Handoff, Join, Routing

END = "end"
Shape = Literal["chain", "nodes", "supervisor", "generator"]


class Node(NamedTuple):
    # A step of a nested chain is `node/step`.
    id: str
    target: str
    handoff: Handoff | None = None
    when: str | None = None
    routes: tuple[str, ...] = ()
    routing: Routing = "first"
    join: Join = "all"
    max_visits: int | None = None


class Edge(NamedTuple):
    source: str
    to: tuple[str, ...]
    when: str | None = None
    is_default: bool = False
    handoff: Handoff | None = None
    label: str | None = None


@dataclass(frozen=True)
class Graph:
    shape: Shape
    start: tuple[str, ...]
    nodes: Mapping[str, Node]
    edges: tuple[Edge, ...]
    max_steps: int = MOST_STEPS

    @cached_property
    def leaving(self) -> Mapping[str, list[Edge]]:
        found: dict[str, list[Edge]] = {id: [] for id in self.nodes}
        for edge in self.edges:
            found[edge.source].append(edge)
        return found

    def after(self, node: str) -> list[str]:
        return [to for edge in self.leaving.get(node, ()) for to in edge.to]

    def reached_from(self, nodes: Iterable[str]) -> set[str]:
        found, pending = set[str](), list(nodes)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += self.after(node)
        return found

    @cached_property
    def feeders(self) -> Mapping[str, set[str]]:
        """For each node, those that lead to it other than by going round a loop again."""
        found: dict[str, set[str]] = {id: set() for id in self.nodes}
        ahead: dict[str, set[str]] = {}

        def walk(node: str, path: set[str]) -> set[str]:
            if node not in ahead:
                onward = [to for to in self.after(node) if to != node and to not in path]
                ahead[node] = set(onward).union(*(walk(to, path | {node}) for to in onward))
            return ahead[node]

        for node in self.start:
            walk(node, set())
        for node, later in ahead.items():
            for each in later - {END}:
                found[each].add(node)
        return found

    def routes_of(self, node: str) -> list[str]:
        """Those that it declares, or that its edges look for."""
        conditions = [edge.when for edge in self.leaving[node] if edge.when]
        # A step that is skipped hands the route on.
        ahead = self.after(node)
        for to in ahead:
            if to != END and (when := self.nodes[to].when):
                conditions.append(when)
                ahead += [each for each in self.after(to) if each not in ahead]
        sought = [route for when in conditions for route in compared_with("route", when)]
        return [*self.nodes[node].routes, *(route for route in sought if isinstance(route, str))]

    @cached_property
    def names(self) -> frozenset[str]:
        """Those that any condition or handoff uses, without their keys."""
        return frozenset(name.partition(".")[0] for name in self._names())

    def _names(self) -> Iterator[str]:
        parts: list[Node | Edge] = [*self.nodes.values(), *self.edges]
        for each in parts:
            yield from names_in(each.when) if each.when else ()
            yield from slots_in(each.handoff or "")
