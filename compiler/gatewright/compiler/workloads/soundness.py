"""The checks on a graph's edges, which find what would go wrong before a trial is paid for."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.workloads.graph import END, Node
from gatewright.compiler.workloads.shapes import GraphLayout, PlacedEdge
from gatewright.spec.conditions import compared_with, condition_holds
from gatewright.spec.diagnostics import Code, suggest

_LIST_BOTH_IN_ONE_EDGE = "to take both, list their nodes in one `to`"


class _GraphCycle(NamedTuple):
    """A loop in a graph."""

    description: str
    # The place of the edge of it that is written last.
    place: Place


def check_paths(layout: GraphLayout, has_step_limit: bool, problems: Problems) -> None:
    """Report unreachable nodes, dead ends, routes that no edge takes, and endless loops."""
    graph = layout.graph
    reachable = graph.reached_from(graph.start)
    for node in graph.nodes.values():
        name = _written_name(node)
        place = layout.node_places[name]
        edges = [placed for placed in layout.edges if placed.edge.source == node.id]
        if node.id not in reachable:
            hint = "add an edge to it, or remove it"
            problems.error(Code.UNREACHABLE_NODE, place, f"nothing leads to `{name}`", hint)
        elif not edges:
            hint = f"add an edge, such as `{{from: {name}, to: end}}`"
            problems.error(Code.DEAD_END, place, f"no edge leaves `{name}`", hint)
        _check_default_edges(name, edges, problems)
        _check_conditional_edges(node, edges, problems)
        _check_some_edge_is_taken(node, edges, place, problems)
    _check_loops(layout, has_step_limit, problems)


def _written_name(node: Node) -> str:
    """Return the node's name in the manifest, which for a step of a chain is that chain's."""
    return node.id.partition("/")[0]


def _check_default_edges(name: str, edges: Sequence[PlacedEdge], problems: Problems) -> None:
    defaults = [placed for placed in edges if placed.edge.is_default]
    for edge, place in defaults:
        if edge.when:
            message = "a default edge has no condition"
            problems.error(Code.BAD_VALUE, place / "when", message, "keep `when` or `default`")
    for extra in defaults[1:]:
        message = f"`{name}` has a default edge already"
        problems.error(Code.DUPLICATE_KEY, extra.place, message, _LIST_BOTH_IN_ONE_EDGE)


def _check_conditional_edges(node: Node, edges: Sequence[PlacedEdge], problems: Problems) -> None:
    """Report the edges that can never be taken."""
    earlier_conditions = set()
    for edge, edge_place in edges:
        if not edge.when:
            continue
        place = edge_place / "when"
        if node.routing == "first" and edge.when in earlier_conditions:
            message = "an earlier edge has this condition, so this one is never taken"
            problems.error(Code.UNMATCHED_ROUTE, place, message, _LIST_BOTH_IN_ONE_EDGE)
        earlier_conditions.add(edge.when)
        for route in compared_with("route", edge.when):
            if not isinstance(route, str):
                problems.error(Code.UNMATCHED_ROUTE, place, "a route is text", f"write `'{route}'`")
            elif node.routes and route not in node.routes:
                message = f"`{_written_name(node)}` has no route `{route}`"
                problems.error(Code.UNMATCHED_ROUTE, place, message, suggest(route, node.routes))


def _check_some_edge_is_taken(
    node: Node, edges: Sequence[PlacedEdge], place: Place, problems: Problems
) -> None:
    """Report a node all of whose edges have conditions, unless they cover each of its routes."""
    conditions = [placed.edge.when for placed in edges if placed.edge.when]
    if not edges or len(conditions) < len(edges):
        return
    name = _written_name(node)
    add_a_default = f"add `{{from: {name}, to: end, default: true}}`"
    if not node.routes:
        message = f"every edge from `{name}` has a condition, and none may hold"
        hint = f"{add_a_default}, or list the node's `routes`"
        problems.error(Code.UNMATCHED_ROUTE, place, message, hint)
    for index, route in enumerate(node.routes):
        if not any(_surely_holds(condition, route) for condition in conditions):
            message = f"no edge takes the route `{route}`"
            hint = f"add one, or {add_a_default}"
            problems.error(Code.UNMATCHED_ROUTE, place / "routes" / index, message, hint)


def _surely_holds(condition: str, route: str) -> bool:
    try:
        return condition_holds(condition, {"route": route})
    except Exception:
        # It depends on more than the route.
        return False


def _check_loops(layout: GraphLayout, has_step_limit: bool, problems: Problems) -> None:
    endless = _find_endless_cycle(layout)
    if endless:
        message = f"the loop {endless.description} never ends"
        hint = "put a `when` on this edge, and add a `default` edge that leads to `end`"
        problems.error(Code.DEAD_END, endless.place, message, hint)
        return
    if has_step_limit:
        return
    nodes = layout.graph.nodes
    unlimited = [placed for placed in layout.edges if not nodes[placed.edge.source].max_visits]
    unbounded = _find_cycle(unlimited)
    if unbounded:
        message = f"nothing bounds the loop {unbounded.description}"
        hint = "set `max_visits` on one of its nodes, or `max_steps` on the workload"
        problems.error(Code.UNBOUNDED_LOOP, unbounded.place, message, hint)


def _find_endless_cycle(layout: GraphLayout) -> _GraphCycle | None:
    """Return a loop that has no way out, or else one whose edges are all always taken."""
    graph = layout.graph
    # A node that no edge leaves has been reported already, so it counts as a way out.
    exits = {END} | {id for id in graph.nodes if not graph.outgoing_edges[id]}
    trapped = {id for id in graph.nodes if graph.reached_from([id]).isdisjoint(exits)}
    from_trapped = []
    always_taken = []
    for placed in layout.edges:
        if placed.edge.source in trapped:
            from_trapped.append(placed)
        if not (placed.edge.when or placed.edge.is_default):
            always_taken.append(placed)
    return _find_cycle(from_trapped) or _find_cycle(always_taken)


def _find_cycle(edges: Sequence[PlacedEdge]) -> _GraphCycle | None:
    sorter = TopologicalSorter[str]()
    for edge, _ in edges:
        for successor in edge.to:
            sorter.add(successor, edge.source)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle: list[str] = error.args[1]
        next_in_cycle = dict(pairwise(cycle))
        places = [place for edge, place in edges if next_in_cycle.get(edge.source) in edge.to]
        return _GraphCycle(" → ".join(f"`{node}`" for node in cycle), places[-1])
    return None
