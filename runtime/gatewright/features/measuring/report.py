"""The reports of a run, and of a dry run."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import TYPE_CHECKING

from pydantic import JsonValue

from gatewright.compiler.plan import Eval, Target
from gatewright.compiler.plan.triggers import has_triggers, skill_under_test
from gatewright.features.measuring.facts import (
    describe_interpreters,
    describe_metrics,
    reliability_facts,
    spending_facts,
)
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block, Facts, Heading, Line, Span, Table, state
from gatewright.output.hiding import hidden
from gatewright.output.nodes import describe_weakest_step, node_blocks
from gatewright.output.skills import describe_skills
from gatewright.output.text import excerpt, shown_path
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.examples import ExampleTrial
from gatewright.runtime.records.failure_details import LINE_CHARACTERS, Detail
from gatewright.runtime.records.log_tails import both_ends
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.scoring.quoting import quote
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.features.measuring.forecast import Forecast, Outlook

_MOST_ROWS = 50
_MOST_CASES_IN_DETAIL = 10
_OUTPUT_CHARACTERS = 80
_MINUTE = 60
_HOUR = 3600
_TOOLS_CHARACTERS = 600
_MESSAGE_CHARACTERS = 1000
_WORST_FIRST = ("unknown", "error", "failed", "flaky", "passed")


def run_blocks(outcome: Outcome) -> Iterator[Block]:
    """Show a run: its cases, its figures, and any reason to doubt them."""
    run = outcome.run
    yield Heading(f"Run of {run.target} on {run.eval}", Span(_partial_run_note(run)))
    yield Blank()
    yield from case_table_blocks(run.cases, outcome.samples)
    yield from node_blocks(run.behaviour)
    yield _run_facts(outcome)
    for warning in outcome.warnings.values():
        yield Blank()
        yield Line(state("warning"), ": ", warning, indent=2)
    why_unknown = outcome.why_unknown()
    if why_unknown:
        yield Blank()
        yield Line(state("unknown"), ": ", excerpt(why_unknown, _MESSAGE_CHARACTERS), indent=2)


def ablation_hint(target: Target, eval: Eval) -> Iterator[Block]:
    """Show how to run a skill's tasks without it too."""
    skill = skill_under_test(target, eval)
    if skill and not has_triggers(eval):
        command = f"gatewright ablate {target.id} {eval.id}"
        yield Blank()
        yield Line(f"To compare it with and without the skill {skill.name}: {command}", indent=2)


def run_document(outcome: Outcome) -> dict[str, JsonValue]:
    """Return a run as `--json` prints it: the stored record, with its cases as a list."""
    document = outcome.run.model_dump(mode="json", exclude={"cases", "format", "planned"})
    document["folder"] = str(outcome.folder)
    document["unknown"] = outcome.why_unknown()
    document["cases"] = [
        _case_document(case_id, case, outcome.samples[case_id])
        for case_id, case in outcome.run.cases.items()
    ]
    return document


def case_table_blocks(
    cases: Mapping[str, CaseResult], examples: Mapping[str, ExampleTrial]
) -> Iterator[Block]:
    """Show a table of cases, the worst first. `examples` gives the reasons, and may be empty."""
    case_ids = sorted(cases, key=lambda case_id: _WORST_FIRST.index(_case_state(cases[case_id])))
    header = ("result", "case", "passes", "score", "reason" if examples else "")
    yield Table(header, list(_case_rows(case_ids[:_MOST_ROWS], cases, examples)))
    left_out = len(case_ids) - _MOST_ROWS
    if left_out > 0:
        yield Line(f"and {left_out:,} more, none worse; --json lists them all", indent=2)
    yield Blank()


def forecast_blocks(forecast: "Forecast") -> Iterator[Block]:
    """Show what a dry run expects."""
    if forecast.gate:
        yield Heading(f"Dry run of gate {forecast.gate}")
    else:
        yield Heading(f"Dry run of {forecast.target} on {forecast.eval}")
    yield Blank()
    facts: dict[str, str | list[str] | None] = {"trials": _describe_planned_trials(forecast)}
    if forecast.outlooks:
        yield _outlook_table(forecast.outlooks)
        yield Blank()
    else:
        facts["tokens"] = _describe_estimate(forecast.tokens)
        facts["cost"] = _describe_estimate(forecast.cost)
        facts["time"] = f"about {_format_time(forecast.seconds)}" if forecast.seconds else None
    yield Facts(facts | {"from": f"{forecast.basis} ({forecast.source})", "note": forecast.notes})
    yield Blank()


def _partial_run_note(run: Run) -> str:
    if run.shard:
        return f" (shard {run.shard}: --merge joins the shards and judges them)"
    if run.smoke:
        return " (a smoke run, for debugging only)"
    return ""


def _run_facts(outcome: Outcome) -> Facts:
    run = outcome.run
    summary = run.summary
    behaviour = run.behaviour
    tools = ", ".join(f"{name} ({calls:,})" for name, calls in behaviour.tools.items())
    return Facts(
        {
            "score": figures.describe_score(summary),
            **reliability_facts(summary),
            "metrics": describe_metrics(summary),
            "skills": describe_skills(behaviour),
            "measured": f"{figures.describe_coverage(summary)} ({run.source})",
            "usage": figures.describe_usage(summary),
            **spending_facts(run.spent, run.helpers_spent, run.reused, behaviour),
            "turns": f"{behaviour.turns:g} a case" if behaviour.turns > 1 else None,
            "weakest": describe_weakest_step(behaviour),
            "tools": excerpt(tools, _TOOLS_CHARACTERS) or None,
            "python": describe_interpreters(run.interpreters),
            "run": shown_path(outcome.folder),
        }
    )


def _case_document(case_id: str, case: CaseResult, example: ExampleTrial) -> dict[str, JsonValue]:
    return {
        "id": case_id,
        "passes": case.passes,
        "trials": case.trials,
        "errors": case.errors,
        "unknown": case.unknown,
        "score": None if case.unknown else round(case.score, PLACES),
        "metrics": {} if case.unknown else dict(case.metrics),
        "output": example.output,
        "reason": example.reason,
    }


def _case_rows(
    case_ids: Sequence[str], cases: Mapping[str, CaseResult], examples: Mapping[str, ExampleTrial]
) -> Iterator[list[str]]:
    """Yield a row for each case. The first few with details that are new get further rows."""
    shown_details: list[Sequence[Detail]] = []
    for case_id in case_ids:
        case = cases[case_id]
        example = examples.get(case_id)
        details = example.details if example else None
        if details in shown_details or len(shown_details) == _MOST_CASES_IN_DETAIL:
            details = None
        elif details:
            shown_details.append(details)
        first, *further = _reason_lines(example, details)
        mean_score = "-" if case.unknown else f"{case.score:.2f}"
        yield [_case_state(case), case_id, f"{case.passes}/{case.trials}", mean_score, first]
        yield from (["", "", "", "", line] for line in further)


def _reason_lines(example: ExampleTrial | None, details: Sequence[Detail] | None) -> list[str]:
    """Say why a trial did not pass. The table has no column for the output, so it is added here."""
    if example is None or example.status == "passed":
        return [""]
    if details:
        lines = [text if label == "reason" else f"{label:<9} {text}" for label, text in details]
    else:
        lines = [both_ends(hidden(example.reason), LINE_CHARACTERS)]
    if not example.needs_output:
        return lines
    output = hidden(example.output or "")
    quoted = quote(output[:_OUTPUT_CHARACTERS])
    if len(output) > _OUTPUT_CHARACTERS:
        quoted = quoted.removesuffix('"') + "…"
    return [*lines, f"{'output':<9} {quoted}"] if details else [f"{lines[0]}; got {quoted}"]


def _case_state(case: CaseResult) -> str:
    if case.unknown:
        return "unknown"
    if case.passes:
        return "passed" if case.passes == case.trials else "flaky"
    return "error" if case.errors else "failed"


def _describe_planned_trials(forecast: "Forecast") -> str:
    cases = counted(forecast.cases, "case")
    if forecast.replayed_trials:
        return f"{forecast.replayed_trials:,} replayed on {cases}, and live ones for those touched"
    text = f"{forecast.trials:,} on {cases}"
    if forecast.likely_trials > forecast.trials:
        text += f" at first, and about {forecast.likely_trials:,} in all"
    if forecast.reused:
        text += f", beside {forecast.reused:,} reused"
    return text


def _outlook_table(outlooks: Sequence["Outlook"]) -> Table:
    rows = [
        [
            outlook.name,
            f"{outlook.trials:,}",
            "unknown" if outlook.tokens is None else figures.format_number(outlook.tokens),
            "unknown" if outlook.cost is None else figures.format_number(outlook.cost),
            "unknown" if outlook.seconds is None else _format_time(outlook.seconds),
        ]
        for outlook in outlooks
    ]
    return Table(("", "trials", "tokens", "cost", "time"), rows)


def _format_time(seconds: float) -> str:
    if seconds < 2 * _MINUTE:
        return f"{ceil(seconds)} s"
    if seconds < 2 * _HOUR:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds / _HOUR:,.1f} h"


def _describe_estimate(value: float | None) -> str:
    return "unknown" if value is None else f"about {figures.format_number(value)}"
