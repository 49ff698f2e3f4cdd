"""The report of a gate."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from gatewright.gates.verdict import Evidence, GateResult
from gatewright.reports import figures
from gatewright.reports.lines import STYLES, excerpt, facts, line, shown_path, table

# GitHub drops a step summary of more than 1 MiB.
_MOST_SUMMARY_CHARACTERS = 200_000
_LABELS = {"pass": "note", "inconclusive": "warning"}


def gate_lines(result: GateResult) -> Iterator[Text]:
    verdict = result.verdict.upper(), f"bold {STYLES[result.verdict]}"
    yield line((f"Gate {result.id}: ", "bold"), verdict)
    yield Text()
    yield from figures.case_lines(result.cases)
    shown = {"accepted": result.accepted and excerpt(result.accepted)}
    if (summary := result.summary) and result.spent and result.behaviour:
        shown |= {
            "surfaces": figures.drift(result.surfaces),
            "score": figures.score_change(result.baseline, summary),
            **_evidence(result.evidence),
            **figures.reliability(summary),
            "measured": f"{figures.coverage(summary)} ({result.source})",
            "usage": figures.usage(summary),
            **figures.spending(result.spent, result.reused, result.behaviour),
            "base": result.base and result.base[:12],
            "run": result.run and shown_path(result.run),
        }
    if lines := list(facts(shown.items())):
        yield from [*lines, Text()]
    for each in result.findings:
        label = _LABELS.get(each.verdict, each.verdict)
        yield line("  ", (f"{label}: ", STYLES.get(label, "dim")), excerpt(each.message, 1000))
    if result.findings:
        yield Text()


def _evidence(evidence: Evidence | None) -> dict[str, str | None]:
    if evidence is None:
        return {}
    change = f"{evidence.change:+.3f} (95%: {evidence.low:+.3f} to {evidence.high:+.3f})"
    if evidence.change < 0:
        change += f"; chance alone gives such a fall with p = {evidence.p_value:.2g}"
    sight = f"a drop of {evidence.smallest_visible_drop:.3f} or more in the mean score"
    return {"change": change, "can see": sight if evidence.smallest_visible_drop else None}


def overview_lines(results: Sequence[GateResult]) -> Iterator[Text]:
    rows = [(result.id, result.verdict, f"{result.trials:,}") for result in results]
    yield from table([("gate", "verdict", "trials"), *rows], indent="")


def markdown(lines: Iterable[Text]) -> str:
    """A report inside a fence that nothing in it can close, so all of it stays text."""
    text = "\n".join(each.plain for each in lines).strip()[:_MOST_SUMMARY_CHARACTERS]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}\n"
