"""Decide which nodes of a graph run in each round, and which wait for other branches."""

from typing import NamedTuple

from gatewright.compiler.workloads.graph import END, Edge, Graph
from gatewright.runtime.targets.workloads.node_result import NodeResult
from gatewright.spec.workload import Handoff

# The place of an arrival that came by no edge, which sorts before that of any node.
_FROM_THE_START = -1


class Arrival(NamedTuple):
    """A branch that has reached a node. At the start of the graph it has no result and no edge."""

    node: str
    prior: NodeResult | None = None
    edge: Edge | None = None

    @property
    def handoff(self) -> Handoff | None:
        """Return the handoff of the edge that it came by, if that has one."""
        return self.edge.handoff if self.edge else None


class RoundSchedule:
    """The branches of one request that are on their way through a graph, or have ended.

    Where several branches lead to a node, its `join` says what happens:

    - `all` waits until none can still come, and runs once for all that came.
    - `any` runs for the first, and drops the others.
    - `each` runs once for every branch, one a round.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._places = {node: place for place, node in enumerate([*graph.nodes, END])}
        self._pending = [Arrival(node) for node in graph.start]
        self._ended: list[Arrival] = []
        # The `join: any` nodes that have run while other branches to them are still on their way.
        self._closed: set[str] = set()

    @property
    def has_pending(self) -> bool:
        """Return whether any branch has not ended."""
        return bool(self._pending)

    def start_round(self) -> dict[str, list[Arrival]]:
        """Return the nodes to run, in the graph's order, each with the arrivals it runs for."""
        occupied = self._occupied_nodes()
        ready: dict[str, list[Arrival]] = {}
        waiting = []
        for arrival in sorted(self._pending, key=self._place_of):
            node = self._graph.nodes[arrival.node]
            if node.join == "all" and self._can_be_fed(node.id, occupied):
                waiting.append(arrival)
            elif node.join == "all" or node.id not in ready:
                ready.setdefault(node.id, []).append(arrival)
            elif node.join == "each":
                waiting.append(arrival)
        self._pending = waiting

        for node_id in ready:
            if self._graph.nodes[node_id].join == "any" and self._can_be_fed(node_id, occupied):
                self._closed.add(node_id)
        return ready

    def follow(self, edge: Edge, result: NodeResult | None) -> None:
        """Send a result to the nodes that an edge leads to."""
        for node in edge.to:
            if node == END:
                self._ended.append(Arrival(node, result, edge))
            elif node not in self._closed:
                self._pending.append(Arrival(node, result, edge))

    def end_round(self) -> None:
        """Open each `join: any` node that no late branch can reach, so that a loop may return."""
        occupied = self._occupied_nodes()
        self._closed = {node for node in self._closed if self._can_be_fed(node, occupied)}

    def arrivals_at_end(self) -> list[Arrival]:
        """Return the branches that have ended, in the order of their last nodes in the graph."""
        return sorted(self._ended, key=self._place_of)

    def _occupied_nodes(self) -> set[str]:
        return {arrival.node for arrival in self._pending}

    def _can_be_fed(self, node: str, occupied: set[str]) -> bool:
        """Return whether a branch at one of the occupied nodes may still come to this one."""
        return not occupied.isdisjoint(self._graph.feeders[node])

    def _place_of(self, arrival: Arrival) -> tuple[int, int]:
        """Return the key that sorts arrivals by their node, and then by where they came from."""
        source = self._places[arrival.edge.source] if arrival.edge else _FROM_THE_START
        return self._places[arrival.node], source
