"""Choose the edges by which a node's result leaves it."""

from gatewright.compiler.workloads.graph import Edge, Node
from gatewright.runtime.targets.workloads.node_result import NodeResult
from gatewright.runtime.targets.workloads.routes import MAX_QUOTED_ROUTE
from gatewright.runtime.targets.workloads.values import GraphValues
from gatewright.spec.cuts import keep_start


async def choose_edges(node: Node, result: NodeResult | None, values: GraphValues) -> list[Edge]:
    """Return the edges whose conditions hold, or else the default ones, and all plain edges.

    Raises ValueError if there is none, or if a condition cannot be decided.
    """
    outgoing = values.graph.outgoing_edges[node.id]
    matching = await _matching_edges(node, result, values)
    default = [edge for edge in outgoing if edge.is_default]
    plain = [edge for edge in outgoing if not edge.when and not edge.is_default]
    chosen = (matching or default) + plain
    if not chosen:
        route = keep_start(result.route, MAX_QUOTED_ROUTE) if result else ""
        raise ValueError(f"no edge from `{node.id}` takes `{route}`")
    return chosen


async def _matching_edges(node: Node, result: NodeResult | None, values: GraphValues) -> list[Edge]:
    """Return the first edge whose condition holds, or every one under `routing: all`."""
    matching = []
    for edge in values.graph.outgoing_edges[node.id]:
        if edge.when and await values.holds(edge.when, result):
            matching.append(edge)
            if node.routing != "all":
                break
    return matching
