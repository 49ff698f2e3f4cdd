"""The reports of a baseline, and of how one changed."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from gatewright.features.measuring.facts import (
    describe_interpreters,
    describe_metrics,
    describe_score_change,
    reliability_facts,
)
from gatewright.features.measuring.report import case_table_blocks
from gatewright.gates.baselines.baseline import Baseline, missing_baseline_message
from gatewright.gates.evaluation.held_results import describe_held
from gatewright.gates.refreshing.diff import BaselineDiff, KeptRecordings
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block, Facts, Heading, Line, Span, state
from gatewright.output.cases import case_change_blocks
from gatewright.output.text import excerpt, shown_path
from gatewright.runtime.records.results import Summary, summarise
from gatewright.spec.diagnostics import counted

# With fewer cases than this, trials that vary may hide a large drop.
_FEW_CASES = 20
_MESSAGE_CHARACTERS = 1000


def baseline_diff_blocks(diff: BaselineDiff) -> Iterator[Block]:
    """Show how a new baseline differs from the old one, or why there is no new one."""
    title = f"Baseline {diff.id}: "
    if diff.after is None:
        consequence = ", so nothing was written" if diff.trials else ""
        yield Heading(title, state("unknown"), Span(consequence))
        yield Facts({"python": describe_interpreters(diff.interpreters)})
        yield Line(excerpt(diff.unknown or "", _MESSAGE_CHARACTERS), indent=2)
    else:
        yield Heading(title, Span(_describe_outcome(diff)))
        yield Blank()
        yield from case_change_blocks(diff.cases)
        yield _diff_facts(diff, diff.after)
        yield from _advice_blocks(diff, diff.after)
    yield Blank()


def accepted_removal_blocks(gate_id: str, file: Path) -> Iterator[Block]:
    """Show that a file accepts the removal of a gate."""
    path = shown_path(file)
    yield Line(f"Gate {gate_id}: its removal is accepted in {path}; review and commit it")
    yield Blank()


def baselines_report(baselines: Mapping[str, Baseline | None]) -> Iterator[Block]:
    """Show the baseline of each gate, by its id, or say that it has none."""
    for gate_id, baseline in baselines.items():
        if baseline:
            yield from _baseline_blocks(baseline)
        else:
            yield Line(f"Baseline {gate_id}: {missing_baseline_message(gate_id)}")


def _describe_outcome(diff: BaselineDiff) -> str:
    if not diff.changed:
        return "unchanged"
    if diff.written:
        return f"wrote {shown_path(diff.file)}; review and commit it"
    return "differs" if diff.before else "is new"


def _diff_facts(diff: BaselineDiff, after: Summary) -> Facts:
    return Facts(
        {
            "accepted": diff.accepted,
            "held": diff.held,
            "surfaces": figures.describe_drift(diff.surfaces),
            "scorers": figures.describe_drift(diff.scorers) if diff.scorers else None,
            "score": describe_score_change(diff.before, after),
            **reliability_facts(after),
            "measured": f"{figures.describe_coverage(after)} ({diff.source})",
            "usage": figures.describe_usage(after),
            "python": describe_interpreters(diff.interpreters),
            "recorded": _describe_recordings(diff.recordings),
        }
    )


def _describe_recordings(kept: KeptRecordings | None) -> str | None:
    if kept is None or kept.folder is None:
        return None
    trials = f"{counted(kept.trials, 'trial')} of {counted(kept.cases, 'case')}"
    advice = "commit that folder with the baseline" if kept.changed else "unchanged"
    return f"{trials} in {shown_path(kept.folder)}; {advice}"


def _advice_blocks(diff: BaselineDiff, after: Summary) -> Iterator[Block]:
    if diff.warning:
        yield Line(state("warning"), ": ", diff.warning, indent=2)
    if diff.recordings and diff.recordings.warning:
        yield Line(state("warning"), ": ", diff.recordings.warning, indent=2)
    if diff.held and diff.written:
        command = f'`gatewright baseline update {diff.id} --new-cases --accept "WHY"`'
        advice = (
            f"If the change is intended, or the provider has drifted, {command} resets the bar."
        )
        yield Line(advice, indent=2)
    if not (after.passes or diff.warning):
        yield Line(state("warning"), ": no case passes, so this baseline guards little", indent=2)
    elif diff.before is None and after.score_stddev and after.cases < _FEW_CASES:
        advice = f"`gatewright power {diff.id}` says what checks will cost"
        yield Line(f"The cases are few and their trials vary: {advice}.", indent=2)


def _baseline_blocks(baseline: Baseline) -> Iterator[Block]:
    summary = summarise(baseline.cases)
    yield Heading(f"Baseline {baseline.gate}: ", Span(f"{baseline.target} on {baseline.eval}"))
    yield Blank()
    yield from case_table_blocks(baseline.cases, examples={})
    yield Facts(
        {
            "score": figures.describe_score(summary),
            **reliability_facts(summary),
            "metrics": describe_metrics(summary),
            "measured": f"{figures.describe_coverage(summary)} ({baseline.source})",
            "usage": figures.describe_usage(summary),
            "surfaces": ", ".join(baseline.surfaces),
            "accepted": baseline.acceptance.reason if baseline.acceptance else None,
            "held": describe_held(baseline),
        }
    )
    yield Blank()
