"""The report of a run."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pydantic import JsonValue

from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.output.text import excerpt, shown_path
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.tally import ExampleTrial
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.features.measuring.forecast import Forecast

_MOST_ROWS = 50
_WORST_FIRST = ("unknown", "error", "failed", "flaky", "passed")


def _state(case: CaseResult) -> str:
    if case.unknown:
        return "unknown"
    if case.passes:
        return "passed" if case.passes == case.trials else "flaky"
    return "error" if case.errors else "failed"


def case_table(
    cases: Mapping[str, CaseResult], samples: Mapping[str, ExampleTrial]
) -> Iterator[Block]:
    """The worst cases first."""
    ids = sorted(cases, key=lambda id: _WORST_FIRST.index(_state(cases[id])))
    rows = [("result", "case", "passes", "score", "reason" if samples else "")]
    for id in ids[:_MOST_ROWS]:
        case, sample = cases[id], samples.get(id)
        reason = excerpt(sample.reason, 120) if sample and sample.status != "passed" else ""
        score = "-" if case.unknown else f"{case.score:.2f}"
        rows.append((_state(case), id, f"{case.passes}/{case.trials}", score, reason))
    yield from table(rows)
    if len(ids) > _MOST_ROWS:
        yield line(f"  and {len(ids) - _MOST_ROWS:,} more, none worse; --json lists them all")
    yield Blank()


def run_lines(outcome: Outcome) -> Iterator[Block]:
    run, summary = outcome.run, outcome.run.summary
    smoke = " (a smoke run, for debugging only)" if run.smoke else ""
    if run.shard:
        smoke = f" (shard {run.shard}: --merge joins the shards and judges them)"
    yield (line((f"Run of {run.target} on {run.eval}", "bold"), smoke))
    yield Blank()
    yield from case_table(run.cases, outcome.samples)
    yield from figures.node_lines(run.behaviour)
    tools = ", ".join(f"{name} ({calls:,})" for name, calls in run.behaviour.tools.items())
    yield from facts(
        {
            "score": figures.score(summary),
            **figures.reliability(summary),
            "metrics": figures.metrics(summary),
            "measured": f"{figures.coverage(summary)} ({run.source})",
            "usage": figures.usage(summary),
            **figures.spending(run.spent, run.helpers_spent, run.reused, run.behaviour),
            "turns": f"{run.behaviour.turns:g} a case" if run.behaviour.turns > 1 else None,
            "weakest": figures.weakest(run.behaviour),
            "tools": excerpt(tools, 600) or None,
            "run": shown_path(outcome.folder),
        }.items()
    )
    for warning in outcome.warnings.values():
        yield Blank()
        yield (line("  ", word("warning"), ": ", warning))
    if reason := outcome.why_unknown():
        yield Blank()
        yield (line("  ", word("unknown"), ": ", excerpt(reason, 1000)))


def forecast_lines(plan: "Forecast") -> Iterator[Block]:
    title = f"gate {plan.gate}" if plan.gate else f"{plan.target} on {plan.eval}"
    trials = f"{plan.trials:,} on {counted(plan.cases, 'case')}"
    if plan.likely_trials > plan.trials:
        trials += f" at first, and about {plan.likely_trials:,} in all if nothing changed"
    if plan.reused:
        trials += f", beside {plan.reused:,} reused"
    likely = {
        name: "unknown" if value is None else f"about {figures.number(value)}"
        for name, value in (("tokens", plan.tokens), ("cost", plan.cost))
    }
    yield (line((f"Dry run of {title}", "bold")))
    yield Blank()
    yield from facts({"trials": trials, **likely, "from": f"{plan.basis} ({plan.source})"}.items())
    yield Blank()


def run_json(outcome: Outcome) -> dict[str, JsonValue]:
    cases: list[JsonValue] = [
        {
            "id": id,
            "passes": case.passes,
            "trials": case.trials,
            "errors": case.errors,
            "unknown": case.unknown,
            "score": None if case.unknown else round(case.score, PLACES),
            "metrics": {} if case.unknown else {**case.metrics},
            "output": outcome.samples[id].output,
            "reason": outcome.samples[id].reason,
        }
        for id, case in outcome.run.cases.items()
    ]
    run = outcome.run.model_dump(mode="json", exclude={"cases", "format", "planned"})
    return {**run, "folder": str(outcome.folder), "unknown": outcome.why_unknown(), "cases": cases}
