"""Reports of a baseline, and of how one changed."""

from collections.abc import Iterator

from gatewright.features.measuring.report import case_table
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.refreshing.diff import BaselineDiff
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, word
from gatewright.output.text import excerpt, shown_path
from gatewright.runtime.records.results import summarise

_FEW_CASES = 20


def diff_lines(diff: BaselineDiff) -> Iterator[Block]:
    title = f"Baseline {diff.id}: ", "bold"
    if diff.after is None:
        yield line(title, word("unknown"), ", so nothing was written" if diff.trials else "")
        yield (line("  ", excerpt(diff.unknown or "", 1000)))
        yield Blank()
        return

    state = "differs" if diff.before else "is new"
    if diff.written:
        state = f"wrote {shown_path(diff.file)}; review and commit it"
    yield (line(title, state if diff.changed else "unchanged"))
    yield Blank()
    yield from figures.case_lines(diff.cases)
    yield from facts(
        {
            "accepted": diff.accepted,
            "surfaces": figures.drift(diff.surfaces),
            "scorers": figures.drift(diff.scorers or None),
            "score": figures.score_change(diff.before, diff.after),
            **figures.reliability(diff.after),
            "measured": f"{figures.coverage(diff.after)} ({diff.source})",
            "usage": figures.usage(diff.after),
        }.items()
    )
    if diff.warning:
        yield line("  ", word("warning"), ": ", diff.warning)
    if not diff.after.passes:
        yield line("  ", word("warning"), ": no case passes, so this baseline guards little")
    elif not diff.before and diff.after.score_stddev and diff.after.cases < _FEW_CASES:
        advice = f"`gatewright power {diff.id}` says what drop they can show"
        yield line(f"  The cases are few and their trials vary: {advice}.")
    yield Blank()


def baseline_lines(baseline: Baseline) -> Iterator[Block]:
    summary = summarise(baseline.cases)
    yield line((f"Baseline {baseline.gate}: ", "bold"), f"{baseline.target} on {baseline.eval}")
    yield Blank()
    yield from case_table(baseline.cases, {})
    yield from facts(
        {
            "score": figures.score(summary),
            **figures.reliability(summary),
            "metrics": figures.metrics(summary),
            "measured": f"{figures.coverage(summary)} ({baseline.source})",
            "usage": figures.usage(summary),
            "surfaces": ", ".join(baseline.surfaces),
            "accepted": baseline.acceptance.reason if baseline.acceptance else None,
        }.items()
    )
    yield Blank()
