"""The parts that the summary of a check and the text of a baseline refresh have in common.

Here a plain `str` would be written as a message, with its figures and signs turned into code. So
our own words and figures are `trusted`, and all else is `code` or `message_span`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.verdict import CaseChange
from gatewright.output import figures
from gatewright.output.blocks import (
    Alert,
    Block,
    Bullets,
    CodeBlock,
    Inline,
    Line,
    Span,
    Table,
    code,
    trusted,
)
from gatewright.output.cases import describe_passes
from gatewright.output.earlier_answers import (
    answer_facts,
    describe_earlier_runs,
    pair_remarks,
    step_lines,
)
from gatewright.output.hiding import hidden
from gatewright.runtime.records.log_tails import both_ends
from gatewright.runtime.records.results import Summary

MOST_GATE_ROWS = 150
_MOST_CASE_ROWS = 20
_MOST_DRIFTED_NAMES = 20
_REASON_CHARACTERS = 600
# Of a case whose details follow the table.
_BRIEF_REASON_CHARACTERS = 120
_DETAIL_BYTES = 12_000


def message_span(message: str) -> Span:
    """Return one of our messages, which may quote text from outside, without its outer spaces."""
    return Span(message.strip(" "))


def gate_point(gate_id: str, *parts: str | Span) -> Line:
    """Return an item of a list that says something about one gate."""
    return Line(code(gate_id), trusted(": "), *parts)


def reason_span(reason: str) -> Span:
    """Return the reason that a change gives for a lower bar."""
    return code(reason, _REASON_CHARACTERS)


def acceptance_alert(points: Sequence[Inline]) -> Alert:
    """Return the alert that lists the gates whose lower bar is accepted."""
    return Alert("WARNING", "This change accepts a lower bar. Review the reason", points)


def format_score_difference(before: Summary | None, after: Summary | None) -> str:
    """Return the signed change in the score, or an empty text unless both scores are known."""
    if before is None or before.score is None:
        return ""
    if after is None or after.score is None:
        return ""
    return f"{after.score - before.score:+.3f}"


def drift_spans(drift: Drift) -> list[Span]:
    """Return the first names that were added, removed or edited, and a count of the rest."""
    if drift.not_compared:
        others = _change_spans(drift) if drift else [trusted("no other has changed")]
        reason = trusted(f" {figures.why_not_compared(drift)}; ")
        return [code(", ".join(drift.not_compared)), reason, *others]
    return _change_spans(drift) if drift else [trusted("unchanged")]


def _change_spans(drift: Drift) -> list[Span]:
    changes: list[tuple[str, str]] = []
    for kind, names in drift.by_change.items():
        changes.extend((name, kind) for name in names)

    spans: list[Span] = []
    for name, change in changes[:_MOST_DRIFTED_NAMES]:
        if spans:
            spans.append(trusted(", "))
        spans += [code(name), trusted(f" {change}")]
    if len(changes) > _MOST_DRIFTED_NAMES:
        spans.append(trusted(f", and {len(changes) - _MOST_DRIFTED_NAMES:,} more"))
    for index, package in enumerate(drift.first_packages):
        spans += [trusted(", " if index else "; "), code(str(package))]
    unnamed = len(drift.packages) - len(drift.first_packages)
    if unnamed:
        spans.append(trusted(f", and {unnamed:,} more"))
    return spans


def changed_case_blocks(cases: Sequence[CaseChange]) -> Iterator[Block]:
    """Show a table of the first cases that changed, and count the rest."""
    shown = cases[:_MOST_CASE_ROWS]
    sources = describe_earlier_runs(shown)
    new_answer = "After" if sources else "Output"
    header = ("Case", "Change", "Passes", "Input", "Before", new_answer, "Reason")
    yield Table(header, [_case_row(case) for case in shown])
    yield from further_rows_blocks("cases", [case.change for case in cases[_MOST_CASE_ROWS:]])
    points = [point for case in shown for point in _pair_points(case)]
    yield Bullets([*map(message_span, sources), *points])
    yield from _detail_blocks(shown)


def further_rows_blocks(noun: str, states: Iterable[str]) -> Iterator[Block]:
    """Count the rows that a table leaves out, given the verdict or the change of each."""
    counts = [f"{count:,} {state}" for state, count in Counter(states).items()]
    if counts:
        yield Line(trusted(f"Further {noun}: {', '.join(counts)}."))


def _case_row(case: CaseChange) -> list[Inline]:
    row: list[Inline] = [code(case.id), trusted(case.change), trusted(describe_passes(case))]
    answers = answer_facts(case)
    new_answer = answers.get("after", case.output)
    reason = case.reason
    if reason and case.details:
        reason = both_ends(hidden(reason), _BRIEF_REASON_CHARACTERS)
    for text in (case.input, answers.get("before"), new_answer, reason):
        row.append("" if text is None else code(text))
    return row


def _detail_blocks(cases: Sequence[CaseChange]) -> Iterator[Block]:
    """Show the values and the logs that do not fit a cell, once for all cases that share them."""
    ids_by_text: dict[str, list[str]] = {}
    for case in cases:
        if case.details:
            text = "\n".join(f"{label:<9} {line}" for label, line in case.details)
            ids_by_text.setdefault(text, []).append(case.id)
    room = _DETAIL_BYTES
    left_out = []
    for text, ids in ids_by_text.items():
        size = len(text.encode())
        if size <= room:
            room -= size
            yield Line(code(", ".join(ids)))
            yield CodeBlock(text, "text")
        else:
            left_out += ids
    if left_out:
        yield Line(trusted("The report has the details of "), code(", ".join(left_out)))


def _pair_points(case: CaseChange) -> Iterator[Inline | Bullets]:
    """Yield the remarks on a case's two trials, and their tool calls if any differs."""
    if case.earlier is None:
        return
    points: list[Inline] = [message_span(remark) for remark in pair_remarks(case)]
    if any(call.change != "same" for call in case.earlier.steps):
        points += [code(line) for line in step_lines(case.earlier)]
    if points:
        yield code(case.id)
        yield Bullets(points)
