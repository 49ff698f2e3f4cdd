"""Reports for those who write evals: lints, calibration, policies and paths."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gatewright.features.dialogues.paths import PathComparison, PathGroup
from gatewright.features.dialogues.policies import Rehearsal, applies
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.output.text import excerpt
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.dialogues import Dialogue, Route, RoutePolicy

if TYPE_CHECKING:
    pass


def policy_lines(id: str, dialogue: Dialogue) -> Iterator[Block]:
    yield line((f"Case {id}", "bold"), f": {dialogue.goal}" if dialogue.goal else "")
    if (policy := dialogue.route_policy) is None:
        yield (line("  It has no policy, so every declared path is as good as another."))
        yield Blank()
        return
    signals = ", ".join(f"{name} = {value!r}" for name, value in policy.signals.items())
    yield from (facts([("signals", signals or None)]))
    yield Blank()
    rows = [_route_row(route, policy, f"{route.quality_weight:g}") for route in policy.routes]
    rows += [_route_row(route, policy, "invalid") for route in policy.invalid_routes]
    yield from (table([("route", "quality", "applies", "when", "involves"), *rows]))
    yield Blank()


def _route_row(route: Route, policy: RoutePolicy, quality: str) -> tuple[str, ...]:
    said = route.model_dump(
        exclude_defaults=True, exclude={"id", "when", "quality_weight", "reason"}
    )
    involves = "; ".join(
        f"{key} {', '.join(map(str, as_list(value)))}" for key, value in said.items()
    )
    state = {True: "yes", False: "no", None: "depends"}[applies(route, policy)]
    return route.id, quality, state, route.when or "always", involves


def rehearsal_lines(rehearsals: Sequence[Rehearsal]) -> Iterator[Block]:
    yield (line(("An agent that follows each route to the letter", "bold"), " (static)"))
    yield Blank()
    rows = [
        (r.case, r.route, r.standing, f"{r.score:.2f}", "passed" if r.passed else "failed")
        for r in rehearsals
    ]
    yield from (table([("case", "route", "standing", "score", "result"), *rows]))
    yield Blank()
    for each in rehearsals:
        if each.passed != each.meant_to_pass:
            meant = "pass" if each.meant_to_pass else "fail"
            yield line(
                "  ",
                word("fail"),
                f": in {each.case}, `{each.route}` should {meant}: ",
                each.reason,
            )


def path_lines(found: PathComparison) -> Iterator[Block]:
    def cells(group: PathGroup) -> tuple[str, ...]:
        shares = group.pass_rate, group.weighted_score, group.turns, group.escalation_rate
        return group.name, f"{group.trials:,}", *(f"{share:.2f}" for share in shares)

    header = "trials", "passes", "score", "turns", "escalates"
    yield (line((f"Paths of run {found.run}", "bold"), f" ({found.source})"))
    yield Blank()
    yield from table([("case", "path", *header), *((g.case or "", *cells(g)) for g in found.paths)])
    yield Blank()
    yield from (table([("strategy", *header), *map(cells, found.strategies)]))
    yield Blank()
    unscored = counted(found.unscored, "trial") if found.unscored else None
    yield from facts({"not taken": listed(found.untaken, 10) or None, "unscored": unscored}.items())
    for each in found.pending:
        told = f": {each.case} took the novel route {each.route} in {counted(each.trials, 'trial')}"
        yield line("  ", word("warning"), told)
        yield from facts(
            {"tools": ", ".join(each.tools) or None, "reply": excerpt(each.reply)}.items(), "    "
        )
    if found.pending:
        yield line(
            "  Decide with `gatewright route-policy review CASE --decision approve|reject|convert`."
        )
