"""The terminal's reports of gates: which will run, and how they came out."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.features.gating.phrases import (
    describe_counts,
    describe_owed_eval,
    describe_problem,
    describe_ungated_prose,
)
from gatewright.features.measuring.facts import (
    describe_interpreters,
    describe_score_change,
    describe_spent,
    reliability_facts,
    spending_facts,
)
from gatewright.gates.verdict import (
    ControlResult,
    GateResult,
    Inspection,
    LoweredResults,
    Preflight,
    Verdict,
    Verdicts,
)
from gatewright.output import figures
from gatewright.output.blocks import (
    Blank,
    Block,
    Facts,
    Heading,
    Line,
    Span,
    Table,
    bold,
    colour_of,
    state,
)
from gatewright.output.cases import case_change_blocks, describe_passes
from gatewright.output.causes import cause_blocks
from gatewright.output.findings import finding_label
from gatewright.output.incremental import describe_source, replay_facts
from gatewright.output.nodes import describe_weakest_step, node_blocks
from gatewright.output.skills import describe_skills
from gatewright.output.text import excerpt, shown_path
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.results import Summary
from gatewright.spec.diagnostics import counted
from gatewright.spec.gate import Trigger

_MESSAGE_CHARACTERS = 1000
_HASH_CHARACTERS = 12
_MOST_BROKEN_CASES = 10
_WHY_IT_BLOCKS = "This blocks the merge, as the gate does not say `on_inconclusive: warn`."


class GatePlanDocument(Record):
    """The outcome of `gatewright plan`."""

    trigger: Trigger | None
    base: str | None
    gates: list[Preflight]


class GateReport(NamedTuple):
    """All that is said of a gate. The terminal and the HTML page only put it in other orders."""

    # What made it go wrong.
    cause: list[Block]
    cases: list[Block]
    # What a reviewer must not miss, whatever the verdict.
    review: list[Block]
    # The cases that an accepted baseline has given up.
    given_up: list[Block]
    figures: list[Block]
    findings: list[Block]


def gate_report(result: GateResult) -> GateReport:
    """Return the parts of a gate's report."""
    return GateReport(
        cause=list(_cause_blocks(result)),
        cases=list(case_change_blocks(result.cases)),
        review=list(_review_blocks(result)),
        given_up=list(case_change_blocks(result.given_up)),
        figures=list(_figure_blocks(result)),
        findings=list(_conclusion_blocks(result)),
    )


def gate_blocks(result: GateResult) -> Iterator[Block]:
    """Show a gate's verdict, with the cases, the figures and the findings behind it."""
    yield Heading(f"Gate {result.id}: ", _verdict_span(result.verdict))
    yield Blank()
    for part in gate_report(result):
        yield from part


def describe_change(result: GateResult) -> str | None:
    """Return the change in a gate's score with its interval, if the gate has tested one."""
    return _evidence_facts(result).get("change")


def unrun_blocks(verdicts: Verdicts) -> Iterator[Block]:
    """Show the gates that were skipped, and the inspections."""
    for preflight in verdicts.skipped:
        yield from _preflight_blocks(preflight, f"skipped, since {preflight.reason}")
    for inspection in verdicts.inspections:
        yield from inspection_blocks(inspection)


def closing_blocks(verdicts: Verdicts) -> Iterator[Block]:
    """Show the gates that did not run, the inspections, and a table if there are several gates."""
    for result in verdicts.gates:
        if not result.runs:
            yield from gate_blocks(result)
    yield from unrun_blocks(verdicts)
    rows = [(result.id, str(result.verdict), f"{result.trials:,}") for result in verdicts.gates]
    rows.extend((preflight.id, "skipped", "0") for preflight in verdicts.skipped)
    if len(rows) > 1:
        yield Table(("gate", "verdict", "trials"), rows, indent=0)


def report_hint(runs_dir: Path | None) -> Line:
    """Say how to get the HTML page of the check that has just ended."""
    if "GATEWRIGHT_TASKS" in os.environ:
        # This is a job of the generated workflow, whose files the reader does not have.
        return Line("This run's artifact `gatewright-report` shows the whole check in a browser.")
    words = ["gatewright", "report"]
    if runs_dir:
        words += ["--runs-dir", str(runs_dir)]
    return Line(f"To see the whole check in a browser, run `{shlex.join(words)}`.")


def inspection_blocks(inspection: Inspection) -> Iterator[Block]:
    """Show an inspection's verdict and its problems."""
    counts = Span(f" ({describe_counts(inspection)})")
    yield Heading(f"{inspection.id.title()}: ", _verdict_span(inspection.verdict), counts)
    for problem in inspection.problems:
        yield Line(state(problem.severity), ": ", _shortened(describe_problem(problem)), indent=2)
    if inspection.owed:
        yield _owed_eval_line(describe_ungated_prose(inspection))
    yield Blank()


def gate_plan_blocks(preflights: Sequence[Preflight]) -> Iterator[Block]:
    """Show which gates are due and why, and then what the files alone say of them."""
    rows = [
        (preflight.id, "run" if preflight.runs else "skip", preflight.mode or "", preflight.reason)
        for preflight in preflights
    ]
    yield Table(("gate", "plan", "mode", "why"), rows, indent=0)
    yield Blank()
    for preflight in preflights:
        if preflight.findings or preflight.owed or _review_facts(preflight):
            yield from _preflight_blocks(preflight, "from the files alone")


def _cause_blocks(result: GateResult) -> Iterator[Block]:
    blocks = list(cause_blocks(result))
    if blocks:
        yield from [*blocks, Blank()]


def _review_blocks(result: GateResult) -> Iterator[Block]:
    yield from _paragraph_of(Facts(_review_facts(result)))


def _figure_blocks(result: GateResult) -> Iterator[Block]:
    facts = _measurement_facts(result)
    if facts and result.behaviour:
        yield from node_blocks(result.behaviour)
    yield from _paragraph_of(Facts(facts))


def _conclusion_blocks(result: GateResult) -> Iterator[Block]:
    yield from _finding_blocks(result, result.blocks)
    if result.verdict == "inconclusive" and result.blocks:
        yield Line(_WHY_IT_BLOCKS, indent=2)
    if result.control_to_report:
        yield Line(bold("control: "), _shortened(result.control_to_report.message), indent=2)
    if result.findings or result.owed:
        yield Blank()


def _paragraph_of(facts: Facts) -> Iterator[Block]:
    if facts.rows():
        yield facts
        yield Blank()


def _preflight_blocks(preflight: Preflight, title: str) -> Iterator[Block]:
    yield Heading(f"Gate {preflight.id}: ", Span(title))
    yield Facts(_review_facts(preflight))
    yield from _finding_blocks(preflight, blocks=True)
    yield Blank()


def _review_facts(preflight: Preflight) -> dict[str, str | list[str] | None]:
    """Return what a reviewer must not miss: an accepted lower bar, recordings and bumps."""
    facts: dict[str, str | list[str] | None] = {}
    if preflight.accepted:
        facts["accepted"] = _shortened(preflight.accepted)
        if preflight.lowered:
            facts["lowered"] = _shortened("; ".join(preflight.lowered))
    if preflight.lowered_results:
        facts["broken"] = _describe_broken(preflight.lowered_results)
    if preflight.recordings:
        facts["changed"] = "; ".join(preflight.recordings.describe("recording"))
    if preflight.locks_to_report:
        facts["bumps"] = figures.describe_drift(preflight.locks_to_report)
    return facts


def _describe_broken(lowered: LoweredResults) -> list[str]:
    """Return a line for each of the first cases that an accepted baseline has given up."""
    shown = lowered.cases[:_MOST_BROKEN_CASES]
    lines = [f"`{case.id}`  {describe_passes(case)}" for case in shown]
    if lowered.broken > len(shown):
        lines.append(f"and {lowered.broken - len(shown):,} more")
    return lines


def _measurement_facts(result: GateResult) -> dict[str, str | list[str] | None]:
    """Return the figures of a gate's run, or nothing if it made none."""
    summary = result.summary
    if not (summary and result.spent and result.behaviour):
        return {}
    return {
        "surfaces": figures.describe_drift(result.surfaces),
        "score": _describe_score(result, summary),
        **_evidence_facts(result),
        **reliability_facts(summary),
        "skills": describe_skills(result.behaviour),
        "measured": f"{figures.describe_coverage(summary)} ({describe_source(result)})",
        **replay_facts(result),
        "prefix": str(result.prefix) if result.prefix else None,
        "usage": figures.describe_usage(summary),
        **spending_facts(result.spent, result.helpers_spent, result.reused, result.behaviour),
        "old agent": _describe_old_agent(result.control, result.behaviour),
        "weakest": describe_weakest_step(result.behaviour),
        "python": describe_interpreters(result.interpreters),
        "base": result.base[:_HASH_CHARACTERS] if result.base else None,
        "run": shown_path(result.run) if result.run else None,
    }


def _describe_score(result: GateResult, summary: Summary) -> str:
    change = describe_score_change(result.before, summary)
    if result.lowered_results:
        accepted = figures.format_share(result.lowered_results.after.score)
        return f"{change} (from the base commit's baseline; the accepted one has {accepted})"
    if not (result.paired_baseline and result.baseline):
        return change
    recorded = figures.format_share(result.baseline.score)
    return f"{change} (from the old agent as it runs now; its baseline has {recorded})"


def _describe_old_agent(control: ControlResult | None, behaviour: Behaviour) -> str | None:
    if not (control and control.commit and control.spent):
        return None
    spent = describe_spent(control.spent, calls_a_model=behaviour.model_calls > 0)
    parts = [counted(control.trials, "trial"), spent]
    return ", ".join(filter(None, parts))


def _evidence_facts(result: GateResult) -> dict[str, str]:
    evidence = result.evidence
    if evidence is None:
        return {}
    if result.incremental and not result.incremental.live_trials and evidence.low == evidence.high:
        return {"change": f"{evidence.change:+.3f} exactly, with the same answers from the model"}
    facts = {"change": f"{evidence.change:+.3f} (95%: {evidence.low:+.3f} to {evidence.high:+.3f})"}
    if result.lowered_results:
        facts["change"] += " from the accepted baseline"
    elif result.paired_baseline:
        # This is then not the difference of the two scores, which cover other trials too.
        facts["change"] += " in the pairs alone" if evidence.is_paired else " since the baseline"
    if evidence.change < 0:
        facts["change"] += f"; chance alone gives such a fall with p = {evidence.p_value:.2g}"
    drop = evidence.smallest_visible_drop
    # A pass states the drop that it ruled out.
    if drop and result.verdict != "pass":
        facts["can see"] = f"a drop of {drop:.3f} or more in the mean score"
    return facts


def _finding_blocks(preflight: Preflight, blocks: bool) -> Iterator[Block]:
    for finding in preflight.findings:
        word = finding_label(finding, blocks)
        style = colour_of(word) or "dim"
        yield Line(Span(f"{word}: ", style), _shortened(finding.message), indent=2)
    if preflight.owed:
        yield _owed_eval_line(describe_owed_eval(preflight))


def _owed_eval_line(reason: str) -> Line:
    return Line(state("warning"), ": a live eval is owed: ", reason, indent=2)


def _verdict_span(verdict: Verdict) -> Span:
    return Span(verdict.upper(), f"bold {colour_of(verdict)}")


def _shortened(message: str) -> str:
    return excerpt(message, _MESSAGE_CHARACTERS)
