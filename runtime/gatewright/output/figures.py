"""Phrases that several reports share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.output.text import excerpt
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import Spent
from gatewright.spec.diagnostics import counted, listed

if TYPE_CHECKING:
    from gatewright.gates.comparing.comparison import Drift
    from gatewright.gates.differences import Difference
    from gatewright.gates.verdict import (
        CaseChange,
        Figures,
        Finding,
        GateResult,
        Inspection,
        Preflight,
        StoredDiagnostic,
    )

_MOST_IN_DETAIL = 10
_MOST_NAMED = 40
_IN_DETAIL = ("regressed", "failing", "worse", "unknown", "improved")
_EXAMINED = {"lint": "file", "contracts": "contract", "check": "gate"}
_UNITS: dict[Resource, str] = {
    "tokens": "{} tokens",
    "cost": "cost {}",
    "latency": "{} s",
    "steps": "{} steps",
}


def share(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"


def amount(resource: Resource, value: float) -> str:
    if resource == "latency" and value < 1:
        return f"{number(value * 1000)} ms"
    return _UNITS[resource].format(number(value)).replace("1 steps", "1 step" + "s" * (value != 1))


def number(value: float, sign: str = "") -> str:
    """Three digits, without an exponent."""
    if abs(value) >= 100 or value == 0:
        return f"{value:{sign},.0f}"
    return f"{Decimal(f'{value:.3g}'):{sign}f}"


def coverage(summary: Summary) -> str:
    """How much was scored: always shown, so that no figure hides its denominator."""
    text = f"{counted(summary.cases, 'case')}, {summary.trials - summary.unknown:,} of "
    text += f"{counted(summary.trials, 'trial')} scored, {summary.passes:,} passed"
    return text + (f", {counted(summary.errors, 'error')}" if summary.errors else "")


def usage(summary: Summary) -> str | None:
    known = [amount(name, value) for name, value in summary.usage.items() if value is not None]
    return f"{', '.join(known)} a trial" if known else None


def _paid(spent: Spent) -> str | None:
    money = "an unknown cost" if spent.cost is None else f"cost {number(spent.cost)}"
    paid = [f"{spent.tokens:,} tokens", money] if spent.tokens else [money] * bool(spent.cost)
    return ", ".join(paid) or None


def spending(
    spent: Spent, helpers: Mapping[str, Spent], reused: int, behaviour: Behaviour
) -> dict[str, str | None]:
    replies = ", ".join(f"{count:,} {what}" for what, count in behaviour.replies.items())
    return {
        "spent": _paid(spent),
        **{who: _paid(each) for who, each in helpers.items()},
        "reused": f"{counted(reused, 'trial')} of earlier runs" if reused else None,
        "replies": replies or None,
    }


def node_rows(behaviour: Behaviour) -> list[tuple[str, ...]]:
    """With a header. The figures are totals over all trials."""
    rows = [
        (
            id,
            f"{node.visits:,}",
            "-" if node.tokens is None else f"{node.tokens:,}",
            amount("latency", node.seconds),
            f"{node.failures:,}",
        )
        for id, node in behaviour.nodes.items()
    ]
    return [("node", "visits", "tokens", "time", "failures"), *rows[:_MOST_NAMED]]


def node_lines(behaviour: Behaviour) -> Iterator[Block]:
    if behaviour.nodes:
        yield from (table(node_rows(behaviour)))
        yield Blank()


def weakest(behaviour: Behaviour) -> str | None:
    if (id := behaviour.weakest_step) is None:
        return None
    every = sum(node.failures for node in behaviour.nodes.values())
    return f"{id}, with {behaviour.nodes[id].failures:,} of {counted(every, 'failure')}"


def metrics(summary: Summary) -> str | None:
    """Of the parts of a metric, only those that fall short."""
    shown = {name: value for name, value in summary.metrics.items() if "." not in name or value < 1}
    return ", ".join(f"{name} {value:.3f}" for name, value in shown.items()) or None


def score(summary: Summary) -> str:
    if summary.score_stddev is None:
        return share(summary.score)
    return f"{share(summary.score)}, varying by {summary.score_stddev:.3f} (sd) between runs"


def reliability(summary: Summary) -> dict[str, str | None]:
    def series(values: dict[int, float], meaning: str) -> str | None:
        shown = [f"{k}: {values[k]:.3f}" for k in values if k <= 5 or k == len(values)]
        return f"{', '.join(shown)} ({meaning})" if shown else None

    return {
        "pass@k": series(summary.pass_at_k, "any of k trials passes"),
        "pass^k": series(summary.pass_hat_k, "all k pass"),
    }


def score_change(before: Summary | None, after: Summary) -> str:
    return (f"{share(before.score)} → " if before else "") + share(after.score)


def interval(change: float, low: float | None, high: float | None, is_share: bool = True) -> str:
    def signed(value: float) -> str:
        return f"{value:+.3f}" if is_share else number(value, "+")

    ends = "" if low is None or high is None else f" ({signed(low)} to {signed(high)})"
    return signed(change) + ends


def change(each: Difference) -> str:
    if each.change is None:
        return "unknown"
    return interval(each.change, each.low, each.high, is_share=each.p_value is not None)


def difference(each: Difference) -> str:
    """Both sides, and the change with its 95% interval."""
    shown = share if each.p_value is not None else lambda v: "unknown" if v is None else number(v)
    return f"{shown(each.before)} → {shown(each.after)}, {change(each)}"


def drift(changed: Drift | None) -> str | None:
    if changed is None:
        return None
    parts = [f"{name} {what}" for what, names in changed for name in names]
    more = f", and {len(parts) - _MOST_NAMED} more" if len(parts) > _MOST_NAMED else ""
    return ", ".join(parts[:_MOST_NAMED]) + more or "unchanged"


def case_lines(cases: Sequence[CaseChange]) -> Iterator[Block]:
    """The first few in full, some more by name, and a count of the rest."""
    flaky = [case.id for case in cases if case.change == "flaky"]
    cases = [case for case in cases if case.change != "flaky"]
    unknown = [case for case in cases if case.change == "unknown"]
    if unknown[1:] and len({case.reason for case in unknown}) == 1:
        cases = [case for case in cases if case.change != "unknown"]
        yield line("  ", word("unknown"), f"   {listed((case.id for case in unknown), 8)}")
        yield from (facts([("reason", excerpt(unknown[0].reason or "") or None)], "    "))
        yield Blank()
    for place, case in enumerate(cases[:_MOST_NAMED]):
        moved, style = case.change, word(case.change).style
        sides = case.before, case.after
        is_once = case.change == "worse" and [s and s.trials > 1 for s in sides] == [True, False]
        doubt = " (one trial, so it may be noise)" * is_once
        yield line("  ", (f"{moved:<9} ", style), (case.id, "bold"), f"  {movement(case)}{doubt}")
        if place < _MOST_IN_DETAIL and case.change in _IN_DETAIL:
            texts = {"input": case.input, "output": case.output, "reason": case.reason}
            shown = ((k, excerpt(v) or "(empty)") for k, v in texts.items() if v is not None)
            yield from facts(shown, indent="    ")
    if rest := Counter(case.change for case in cases[_MOST_NAMED:]):
        counts = ", ".join(f"{count:,} {change}" for change, count in rest.items())
        yield line(f"  and {counts}; --json lists them all")
    if flaky:
        yield line("  ", word("flaky"), f"     {listed(flaky, 8)}")
    if cases or flaky:
        yield Blank()


def movement(case: CaseChange) -> str:
    return " → ".join(_figures(side) for side in (case.before, case.after) if side)


def case_facts(case: CaseChange) -> list[str]:
    texts = {"reason": case.reason, "input": case.input, "output": case.output}
    told = [f"{name}: {text}" for name, text in texts.items() if text is not None]
    return [f"{case.change}: {movement(case)}", *told]


def is_broken(case: CaseChange, result: GateResult) -> bool:
    """A case that is only worse is no proof alone, but is part of why its gate failed."""
    if case.change == "worse":
        return any((f.rule, f.verdict) == ("drop_to_catch", "fail") for f in result.findings)
    return case.change in ("regressed", "failing")


def label(finding: Finding) -> str:
    return {"pass": "note", "inconclusive": "warning"}.get(finding.verdict, finding.verdict)


def owed(standing: Preflight) -> str:
    refresh = f"run `gatewright baseline update {standing.id}` and commit the baseline"
    return f"{listed(standing.owed)} changed since its last live run; {refresh}"


def unrun(inspection: Inspection) -> str:
    return f"the prose of {listed(inspection.owed)} changed, and no live gate runs it"


def findings(inspection: Inspection) -> str:
    examined = counted(inspection.examined, _EXAMINED[inspection.id])
    found = counted(inspection.errors, "error"), counted(inspection.warnings, "warning")
    return ", ".join([examined, *found])


def problem(each: StoredDiagnostic) -> str:
    where = f"{each.position.file}:{each.position.line}: " if each.position else ""
    return f"{where}{each.message} [{each.code}]; {each.hint}"


def _figures(case: Figures) -> str:
    if case.score is None:
        return "unknown"
    passes = f"{case.passes}/{case.trials}"
    if case.trials == 1:
        passes = "pass" if case.passes else "fail"
    is_graded = abs(case.score - case.passes / case.trials) > 0.005
    return f"{passes} (score {case.score:.2f})" if is_graded else passes
