"""Reports for those who write evals: lints, calibration, policies and paths."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from gatewright.evals.paths import Group, PathComparison
from gatewright.evals.policies import Rehearsal, applies
from gatewright.evals.probing import Remark
from gatewright.reports.lines import excerpt, facts, line, table, word
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.dialogues import Dialogue, Route, RoutePolicy

if TYPE_CHECKING:
    from gatewright.evals.calibration import Calibration


def remark_lines(remarks: Sequence[Remark], checked: str) -> Iterator[Text]:
    for each in remarks:
        yield line(
            (f"{each.subject}: ", "bold"), word(each.severity), ": ", excerpt(each.message, 600)
        )
    errors = sum(each.severity == "error" for each in remarks)
    yield line(
        f"{checked}: {counted(errors, 'error')}, {counted(len(remarks) - errors, 'warning')}"
    )


def calibration_lines(found: "Calibration") -> Iterator[Text]:
    def interval(ends: tuple[float, float]) -> str:
        return f"(95%: {ends[0]:.3f} to {ends[1]:.3f})"

    yield from [line(("The judge against people's labels", "bold"), f" ({found.source})"), Text()]
    yield from table(
        [
            ("", "judge passes", "judge fails"),
            ("person passes", f"{found.true_passes:,}", f"{found.false_fails:,}"),
            ("person fails", f"{found.false_passes:,}", f"{found.true_fails:,}"),
        ]
    )
    yield Text()
    kappa = "undefined: there is only one label"
    if found.kappa is not None and found.kappa_interval:
        kappa = f"{found.kappa:.3f} {interval(found.kappa_interval)}"
    agreed = f"{found.agreed:,} of {found.rows:,}, {found.agreement:.3f}"
    why = excerpt(next(iter(found.unknown.values()), ""))
    yield from facts(
        {
            "agreement": f"{agreed} {interval(found.agreement_interval)}",
            "kappa": kappa,
            "differ": listed(found.disagreements, 10) or None,
            "no label": counted(found.unlabelled, "row") if found.unlabelled else None,
            "unknown": f"{listed(found.unknown)}: {why}" if found.unknown else None,
        }.items()
    )


def policy_lines(id: str, dialogue: Dialogue) -> Iterator[Text]:
    yield line((f"Case {id}", "bold"), f": {dialogue.goal}" if dialogue.goal else "")
    if (policy := dialogue.route_policy) is None:
        yield from [
            line("  It has no policy, so every declared path is as good as another."),
            Text(),
        ]
        return
    signals = ", ".join(f"{name} = {value!r}" for name, value in policy.signals.items())
    yield from [*facts([("signals", signals or None)]), Text()]
    rows = [_route_row(route, policy, f"{route.quality_weight:g}") for route in policy.routes]
    rows += [_route_row(route, policy, "invalid") for route in policy.invalid_routes]
    yield from [*table([("route", "quality", "applies", "when", "involves"), *rows]), Text()]


def _route_row(route: Route, policy: RoutePolicy, quality: str) -> tuple[str, ...]:
    said = route.model_dump(
        exclude_defaults=True, exclude={"id", "when", "quality_weight", "reason"}
    )
    involves = "; ".join(
        f"{key} {', '.join(map(str, as_list(value)))}" for key, value in said.items()
    )
    state = {True: "yes", False: "no", None: "depends"}[applies(route, policy)]
    return route.id, quality, state, route.when or "always", involves


def rehearsal_lines(rehearsals: Sequence[Rehearsal]) -> Iterator[Text]:
    yield from [
        line(("An agent that follows each route to the letter", "bold"), " (static)"),
        Text(),
    ]
    rows = [
        (r.case, r.route, r.standing, f"{r.score:.2f}", "passed" if r.passed else "failed")
        for r in rehearsals
    ]
    yield from [*table([("case", "route", "standing", "score", "result"), *rows]), Text()]
    for each in rehearsals:
        if each.passed != each.meant_to_pass:
            meant = "pass" if each.meant_to_pass else "fail"
            yield line(
                "  ",
                word("fail"),
                f": in {each.case}, `{each.route}` should {meant}: ",
                each.reason,
            )


def path_lines(found: PathComparison) -> Iterator[Text]:
    def cells(group: Group) -> tuple[str, ...]:
        shares = group.pass_rate, group.weighted_score, group.turns, group.escalation_rate
        return group.name, f"{group.trials:,}", *(f"{share:.2f}" for share in shares)

    header = "trials", "passes", "score", "turns", "escalates"
    yield from [line((f"Paths of run {found.run}", "bold"), f" ({found.source})"), Text()]
    yield from table([("case", "path", *header), *((g.case or "", *cells(g)) for g in found.paths)])
    yield from [Text(), *table([("strategy", *header), *map(cells, found.strategies)]), Text()]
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
