"""The reports of route policies, of their rehearsal, and of the paths that a run took."""

from collections.abc import Iterator, Sequence

from gatewright.features.dialogues.declared import DeclaredDialogue, all_routes, route_applies
from gatewright.features.dialogues.paths import PathComparison, PathGroup, PendingRoute
from gatewright.features.dialogues.rehearsal import Rehearsal
from gatewright.output.blocks import Blank, Block, Facts, Heading, Line, Span, Table, state
from gatewright.output.text import excerpt
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.dialogues import Route, RoutePolicy

_APPLIES_WORDS = {True: "yes", False: "no", None: "depends"}
# The keys of a route that the column `involves` leaves out.
_NOT_REQUIREMENTS = {"id", "when", "quality_weight", "reason"}
_GROUP_COLUMNS = ("trials", "passes", "score", "turns", "escalates")
_MOST_UNTAKEN_LISTED = 10


def policy_blocks(dialogues: Sequence[DeclaredDialogue]) -> Iterator[Block]:
    """Show each dialogue's signals, and which of its routes apply."""
    for id, _, dialogue in dialogues:
        goal = f": {dialogue.goal}" if dialogue.goal else ""
        yield Heading(f"Case {id}", Span(goal))
        policy = dialogue.route_policy
        if policy is None:
            yield Line("It has no policy, so every declared path is as good as another.", indent=2)
        else:
            signals = ", ".join(f"{name} = {value!r}" for name, value in policy.signals.items())
            yield Facts({"signals": signals or None})
            yield Blank()
            yield _routes_table(policy)
        yield Blank()


def policy_document(dialogues: Sequence[DeclaredDialogue]) -> dict[str, object]:
    """Return every route of the dialogues, as `route-policy explain --json` prints them."""
    routes = []
    for id, _, dialogue in dialogues:
        policy = dialogue.route_policy or RoutePolicy()
        for route in all_routes(policy):
            row = {
                "case": id,
                **route.model_dump(),
                "valid": route in policy.routes,
                "applies": route_applies(route, policy),
            }
            routes.append(row)
    return {"routes": routes}


def rehearsal_blocks(rehearsals: Sequence[Rehearsal]) -> Iterator[Block]:
    """Show how each route scored, and why any did not end as it was meant to."""
    yield Heading("An agent that follows each route to the letter", Span(" (static)"))
    yield Blank()
    rows = [_rehearsal_row(rehearsal) for rehearsal in rehearsals]
    yield Table(("case", "route", "standing", "score", "result"), rows)
    yield Blank()
    for rehearsal in rehearsals:
        if not rehearsal.is_as_meant:
            meant = "pass" if rehearsal.meant_to_pass else "fail"
            mismatch = f": in {rehearsal.case}, `{rehearsal.route}` should {meant}: "
            yield Line(state("fail"), mismatch, rehearsal.reason, indent=2)


def path_blocks(comparison: PathComparison) -> Iterator[Block]:
    """Show how each path and strategy did, and the novel routes that await review."""
    yield Heading(f"Paths of run {comparison.run}", Span(f" ({comparison.source})"))
    yield Blank()
    path_rows = [(group.case or "", *_group_cells(group)) for group in comparison.paths]
    yield Table(("case", "path", *_GROUP_COLUMNS), path_rows)
    yield Blank()
    strategy_rows = [_group_cells(group) for group in comparison.strategies]
    yield Table(("strategy", *_GROUP_COLUMNS), strategy_rows)
    yield Blank()

    untaken = listed(comparison.untaken, _MOST_UNTAKEN_LISTED)
    unscored = counted(comparison.unscored, "trial") if comparison.unscored else None
    yield Facts({"not taken": untaken or None, "unscored": unscored})
    for route in comparison.pending:
        yield from _pending_route_blocks(route)
    if comparison.pending:
        command = "gatewright route-policy review CASE --decision approve|reject|convert"
        yield Line(f"Decide with `{command}`.", indent=2)


def _routes_table(policy: RoutePolicy) -> Table:
    rows = [_route_row(route, policy, f"{route.quality_weight:g}") for route in policy.routes]
    rows += [_route_row(route, policy, "invalid") for route in policy.invalid_routes]
    return Table(("route", "quality", "applies", "when", "involves"), rows)


def _route_row(route: Route, policy: RoutePolicy, quality: str) -> list[str]:
    requirements = []
    for key, value in route.model_dump(exclude_defaults=True, exclude=_NOT_REQUIREMENTS).items():
        values = ", ".join(str(item) for item in as_list(value))
        requirements.append(f"{key} {values}")
    applies = _APPLIES_WORDS[route_applies(route, policy)]
    return [route.id, quality, applies, route.when or "always", "; ".join(requirements)]


def _rehearsal_row(rehearsal: Rehearsal) -> list[str]:
    result = "passed" if rehearsal.passed else "failed"
    return [rehearsal.case, rehearsal.route, rehearsal.standing, f"{rehearsal.score:.2f}", result]


def _group_cells(group: PathGroup) -> list[str]:
    return [
        group.name,
        f"{group.trials:,}",
        f"{group.pass_rate:.2f}",
        f"{group.weighted_score:.2f}",
        f"{group.turns:.2f}",
        f"{group.escalation_rate:.2f}",
    ]


def _pending_route_blocks(route: PendingRoute) -> Iterator[Block]:
    trials = counted(route.trials, "trial")
    message = f": {route.case} took the novel route {route.route} in {trials}"
    yield Line(state("warning"), message, indent=2)
    tools = ", ".join(route.tools)
    yield Facts({"tools": tools or None, "reply": excerpt(route.reply)}, indent=4)
