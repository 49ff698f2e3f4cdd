"""Reports of gates: which will run, and how they came out."""

from collections.abc import Iterator, Sequence

from gatewright.gates.verdict import Evidence, GateResult, Inspection, Preflight, Verdicts
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import STYLES, facts, line, table, word
from gatewright.output.text import excerpt, shown_path


def gate_lines(result: GateResult) -> Iterator[Block]:
    verdict = result.verdict.upper(), f"bold {STYLES[result.verdict]}"
    yield line((f"Gate {result.id}: ", "bold"), verdict)
    yield Blank()
    yield from figures.case_lines(result.cases)
    shown = _review_facts(result)
    if (summary := result.summary) and result.spent and result.behaviour:
        yield from figures.node_lines(result.behaviour)
        shown |= {
            "surfaces": figures.drift(result.surfaces),
            "score": figures.score_change(result.baseline, summary),
            **_evidence(result.evidence),
            **figures.reliability(summary),
            "measured": f"{figures.coverage(summary)} ({result.source})",
            "prefix": str(result.prefix) if result.prefix else None,
            "usage": figures.usage(summary),
            **figures.spending(result.spent, result.helpers_spent, result.reused, result.behaviour),
            "weakest": figures.weakest(result.behaviour),
            "base": result.base and result.base[:12],
            "run": result.run and shown_path(result.run),
        }
    if lines := list(facts(shown.items())):
        yield from (lines)
        yield Blank()
    yield from _finding_lines(result)
    if control := result.control:
        yield line("  ", ("control: ", "bold"), excerpt(control.message, 1000))
    if result.findings or result.owed:
        yield Blank()


def _review_facts(standing: Preflight) -> dict[str, str | None]:
    """What a reviewer must not miss."""
    changed = standing.recordings.describe("recording") if standing.recordings else []
    return {
        "accepted": standing.accepted and excerpt(standing.accepted, 1000),
        "lowered": standing.accepted and excerpt("; ".join(standing.lowered), 1000) or None,
        "changed": "; ".join(changed) or None,
    }


def _finding_lines(standing: Preflight) -> Iterator[Block]:
    for each in standing.findings:
        label = figures.label(each)
        yield line("  ", (f"{label}: ", STYLES.get(label, "dim")), excerpt(each.message, 1000))
    if standing.owed:
        yield line("  ", word("warning"), ": a live eval is owed: ", figures.owed(standing))


def _standing_lines(standing: Preflight, title: str) -> Iterator[Block]:
    lines = [*facts(_review_facts(standing).items()), *_finding_lines(standing)]
    yield (line((f"Gate {standing.id}: ", "bold"), title))
    yield from (lines)
    yield Blank()


def _evidence(evidence: Evidence | None) -> dict[str, str | None]:
    if evidence is None:
        return {}
    change = f"{evidence.change:+.3f} (95%: {evidence.low:+.3f} to {evidence.high:+.3f})"
    if evidence.change < 0:
        change += f"; chance alone gives such a fall with p = {evidence.p_value:.2g}"
    sight = f"a drop of {evidence.smallest_visible_drop:.3f} or more in the mean score"
    return {"change": change, "can see": sight if evidence.smallest_visible_drop else None}


def closing_lines(verdicts: Verdicts) -> Iterator[Block]:
    """The gates that did not run, and a table of all if there are several."""
    for result in verdicts.gates:
        if not result.runs:
            yield from gate_lines(result)
    for each in verdicts.skipped:
        yield from _standing_lines(each, f"skipped, since {each.reason}")
    for inspection in verdicts.inspections:
        yield from inspection_lines(inspection)
    rows = [[result.id, result.verdict, f"{result.trials:,}"] for result in verdicts.gates]
    rows += [[each.id, "skipped", "0"] for each in verdicts.skipped]
    if len(rows) > 1:
        yield from table([("gate", "verdict", "trials"), *rows], indent="")


def inspection_lines(inspection: Inspection) -> Iterator[Block]:
    verdict = inspection.verdict.upper(), f"bold {STYLES[inspection.verdict]}"
    yield line(
        (f"{inspection.id.title()}: ", "bold"), verdict, f" ({figures.findings(inspection)})"
    )
    for each in inspection.problems:
        yield line("  ", word(each.severity), ": ", excerpt(figures.problem(each), 1000))
    if inspection.owed:
        yield line("  ", word("warning"), ": a live eval is owed: ", figures.unrun(inspection))
    yield Blank()


def agenda_lines(standings: Sequence[Preflight]) -> Iterator[Block]:
    rows = [(s.id, "run" if s.runs else "skip", s.mode or "", s.reason) for s in standings]
    yield from (table([("gate", "plan", "mode", "why"), *rows], indent=""))
    yield Blank()
    for each in standings:
        if each.findings or each.owed or any(_review_facts(each).values()):
            yield from _standing_lines(each, "from the files alone")
