"""Find what would make a graph go wrong, before any trial is paid for."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from gatewright.compiler.problems import Place
from gatewright.compiler.workloads.graph import END, Edge, Graph
from gatewright.compiler.workloads.shapes import GraphLayout
from gatewright.spec.conditions import compared_with, holds, names_in
from gatewright.spec.diagnostics import Code, listed, suggest
from gatewright.spec.handoffs import (
    NAMES,
    OF_THE_PRIOR_NODE,
    WITH_KEYS,
    as_name,
    foreign_slots,
    slots_in,
)
from gatewright.spec.workload import Handoff

_Placed = tuple[Edge, Place]


def check_names(graph: Graph, layout: GraphLayout) -> bool:
    """Whether every condition can be read."""
    entered = {to for edge in graph.edges for to in edge.to}
    is_readable = True
    for id, node in graph.nodes.items():
        is_first = layout.is_whole and id in graph.start and id not in entered
        at = layout.places[id]
        _check_handoff(node.handoff or "", layout.handoffs[id], graph, layout, is_first)
        is_readable &= _check_condition(node.when, at / "when", graph, layout, is_first)
    for edge, at in layout.edges:
        _check_handoff(edge.handoff or "", at / "handoff", graph, layout, False)
        is_readable &= _check_condition(edge.when, at / "when", graph, layout, False)
    return is_readable


def _check_handoff(
    handoff: Handoff, at: Place, graph: Graph, layout: GraphLayout, is_first: bool
) -> None:
    for slot in foreign_slots(handoff):
        hint = "write a name alone in single braces, as in `{prior_output}`"
        layout.problems.error(Code.BAD_VALUE, at, f"`{slot}` would not be filled in", hint)
    _check_known(slots_in(handoff), at, graph, layout, is_first)


def _check_condition(
    condition: str | None, at: Place, graph: Graph, layout: GraphLayout, is_first: bool
) -> bool:
    try:
        names = names_in(condition) if condition else set()
    except ValueError as error:
        hint = "compare names and literals, as in `route == 'billing' and prior_rating < 0.5`"
        layout.problems.error(Code.BAD_VALUE, at, f"this is no condition: {error}", hint)
        return False
    if condition and not names:
        hint = "a condition compares one of " + listed(NAMES, 20)
        layout.problems.error(Code.BAD_VALUE, at, "this condition looks at nothing", hint)
    for name in sorted(names & {"prior_score", "prior_rating", "visits", "step"}):
        if any(isinstance(each, str) for each in compared_with(name, condition or "")):
            layout.problems.error(Code.BAD_VALUE, at, f"`{name}` is a number", "drop the quotes")
    _check_known(names, at, graph, layout, is_first)
    return True


def _check_known(
    names: Iterable[str], at: Place, graph: Graph, layout: GraphLayout, is_first: bool
) -> None:
    nodes = {as_name(part) for id in graph.nodes for part in (id, id.split("/")[0])}
    for name in sorted(names):
        first, _, key = name.partition(".")
        if first not in NAMES:
            hint = suggest(first, NAMES)
            if at.path[-1] == "when" and not hint.startswith("did"):
                hint = f"text needs quotes, `'{name}'`; or {hint}"
            elif not hint.startswith("did"):
                hint = f"for the braces themselves write `{{{{{name}}}}}`; or {hint}"
            message = f"`{first}` names nothing"
        elif key and first not in WITH_KEYS:
            message, hint = f"`{first}` has no keys", f"write `{first}` alone"
        elif first == "outputs" and key and key not in nodes:
            message, hint = f"there is no node `{key}`", suggest(key, nodes)
        elif is_first and first in OF_THE_PRIOR_NODE and first != "prior_output":
            message, hint = f"no node comes before this one to give `{first}`", "use it later"
        else:
            continue
        layout.problems.error(Code.UNKNOWN_NAME, at, message, hint)


def check_paths(graph: Graph, layout: GraphLayout) -> None:
    problems, reached = layout.problems, graph.reached_from(graph.start)
    stuck = [id for id in graph.nodes if not graph.leaving[id]]
    for id in graph.nodes:
        name = id.split("/")[0]
        at = layout.places[name]
        if id not in reached:
            hint = "add an edge to it, or remove it"
            problems.error(Code.UNREACHABLE_NODE, at, f"nothing leads to `{name}`", hint)
        elif id in stuck:
            hint = f"add an edge, such as `{{from: {name}, to: end}}`"
            problems.error(Code.DEAD_END, at, f"no edge leaves `{name}`", hint)
        _check_routes(id, [each for each in layout.edges if each[0].source == id], graph, layout)

    trapped = {id for id in graph.nodes if graph.reached_from([id]).isdisjoint([END, *stuck])}
    certain = [each for each in layout.edges if not (each[0].when or each[0].is_default)]
    unbounded = [each for each in layout.edges if not graph.nodes[each[0].source].max_visits]
    if loop := _loop([e for e in layout.edges if e[0].source in trapped]) or _loop(certain):
        hint = "put a `when` on this edge, and add a `default` edge that leads to `end`"
        problems.error(Code.DEAD_END, loop[1], f"the loop {loop[0]} never ends", hint)
    elif not layout.manifest.max_steps and (loop := _loop(unbounded)):
        hint = "set `max_visits` on one of its nodes, or `max_steps` on the workload"
        problems.error(Code.UNBOUNDED_LOOP, loop[1], f"nothing bounds the loop {loop[0]}", hint)


def _loop(edges: Sequence[_Placed]) -> tuple[str, Place] | None:
    """One loop in words, and the edge of it that is written last."""
    order = TopologicalSorter[str]()
    for edge, _ in edges:
        for to in edge.to:
            order.add(to, edge.source)
    try:
        order.prepare()
    except CycleError as error:
        nodes: list[str] = error.args[1]
        onward = dict(zip(nodes, nodes[1:], strict=False))
        places = [at for edge, at in edges if onward.get(edge.source) in edge.to]
        return " → ".join(f"`{node}`" for node in nodes), places[-1]
    return None


def _check_routes(id: str, edges: Sequence[_Placed], graph: Graph, layout: GraphLayout) -> None:
    problems, name, node = layout.problems, id.split("/")[0], graph.nodes[id]
    conditions = [(edge.when, at) for edge, at in edges if edge.when]
    defaults = [at for edge, at in edges if edge.is_default]
    for edge, at in edges:
        if edge.when and edge.is_default:
            message = "a default edge has no condition"
            problems.error(Code.BAD_VALUE, at / "when", message, "keep `when` or `default`")
    for at in defaults[1:]:
        hint = "to take both, list their nodes in one `to`"
        problems.error(Code.DUPLICATE_KEY, at, f"`{name}` has a default edge already", hint)
    for index, (when, at) in enumerate(conditions):
        if node.routing == "first" and when in [earlier for earlier, _ in conditions[:index]]:
            hint = "to take both, list their nodes in one `to`"
            message = "an earlier edge has this condition, so this one is never taken"
            problems.error(Code.UNMATCHED_ROUTE, at / "when", message, hint)
        for route in compared_with("route", when):
            if not isinstance(route, str):
                message, hint = "a route is text", f"write `'{route}'`"
            elif node.routes and route not in node.routes:
                message, hint = f"`{name}` has no route `{route}`", suggest(route, node.routes)
            else:
                continue
            problems.error(Code.UNMATCHED_ROUTE, at / "when", message, hint)
    if len(conditions) < len(edges) or not edges:
        return

    hint = f"add `{{from: {name}, to: end, default: true}}`"
    if not node.routes:
        message = f"every edge from `{name}` has a condition, and none may hold"
        hint += ", or list the node's `routes`"
        problems.error(Code.UNMATCHED_ROUTE, layout.places[name], message, hint)
    for index, route in enumerate(node.routes):
        if not any(_surely_holds(when, route) for when, _ in conditions):
            at, message = (
                layout.places[name] / "routes" / index,
                f"no edge takes the route `{route}`",
            )
            problems.error(Code.UNMATCHED_ROUTE, at, message, f"add one, or {hint}")


def _surely_holds(condition: str, route: str) -> bool:
    try:
        return holds(condition, {"route": route})
    except Exception:
        # It depends on more than the route.
        return False
