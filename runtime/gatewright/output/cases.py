"""The cases that changed between two measurements, as reports show them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gatewright.output.blocks import Blank, Block, Facts, Line, Span, bold, colour_of, dim, state
from gatewright.output.earlier_answers import (
    answer_facts,
    describe_earlier_runs,
    pair_remarks,
    step_lines,
)
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import listed

if TYPE_CHECKING:
    from gatewright.gates.verdict import CaseChange, Figures


_MOST_CASES_IN_DETAIL = 10

_MOST_CASE_LINES = 40

_MOST_CRASHES_IN_DETAIL = 3

_MOST_IDS_ON_A_LINE = 8

_CHANGES_SHOWN_IN_DETAIL = ("regressed", "failing", "worse", "unknown", "improved")

_CHANGE_COLUMN_WIDTH = 9

# A score that is closer than this to the pass rate would look the same with two decimals.
_LEAST_VISIBLE_GAP = 0.005


def case_change_blocks(cases: "Sequence[CaseChange]") -> Iterator[Block]:
    """Show the first few cases in full, some more by name, and a count of the rest.

    The flaky cases share one line. So do the unknown ones, if they have the same reason.
    """
    grouped_changes = {"flaky"}
    unknown = [case for case in cases if case.change == "unknown"]
    if _have_common_reason(unknown):
        grouped_changes.add("unknown")
        yield from _common_reason_blocks(unknown)
    single_cases = [case for case in cases if case.change not in grouped_changes]
    yield from _single_case_blocks(single_cases)
    flaky_ids = [case.id for case in cases if case.change == "flaky"]
    if flaky_ids:
        yield _group_line("flaky", flaky_ids)
    if single_cases or flaky_ids:
        yield Blank()
    sources = describe_earlier_runs(cases)
    if sources:
        yield from (Line(dim(source), indent=2) for source in sources)
        yield Blank()


def describe_passes(case: "CaseChange") -> str:
    """Return how a case did before and after, such as `3/3 → 1/3` or `pass → fail`."""
    sides = [_describe_side(side) for side in (case.before, case.after) if side]
    return " → ".join(sides)


def _have_common_reason(cases: "Sequence[CaseChange]") -> bool:
    reasons = {case.reason for case in cases}
    return len(cases) > 1 and len(reasons) == 1


def _common_reason_blocks(unknown: "Sequence[CaseChange]") -> Iterator[Block]:
    yield _group_line("unknown", [case.id for case in unknown])
    reason = unknown[0].reason
    if reason:
        yield Facts({"reason": excerpt(reason)}, indent=4)
    for case in unknown[:_MOST_CRASHES_IN_DETAIL]:
        if case.earlier:
            yield _case_line(case)
            yield from _case_details(replace(case, reason=None))
    yield Blank()


def _group_line(kind: str, case_ids: Sequence[str]) -> Line:
    padding = " " * (_CHANGE_COLUMN_WIDTH - len(kind))
    return Line(state(kind), f"{padding} {listed(case_ids, _MOST_IDS_ON_A_LINE)}", indent=2)


def _single_case_blocks(cases: "Sequence[CaseChange]") -> Iterator[Block]:
    for index, case in enumerate(cases[:_MOST_CASE_LINES]):
        yield _case_line(case)
        has_details = case.change in _CHANGES_SHOWN_IN_DETAIL or case.earlier
        if index < _MOST_CASES_IN_DETAIL and has_details:
            yield from _case_details(case)
    left_out = Counter(case.change for case in cases[_MOST_CASE_LINES:])
    if left_out:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in left_out.items())
        yield Line(f"and {counts}; --json lists them all", indent=2)


def _case_line(case: "CaseChange") -> Line:
    kind = Span(f"{case.change:<{_CHANGE_COLUMN_WIDTH}} ", colour_of(case.change))
    passes = describe_passes(case)
    if _is_worse_on_one_trial(case):
        passes += " (one trial, so it may be noise)"
    return Line(kind, bold(case.id), f"  {passes}", indent=2)


def _is_worse_on_one_trial(case: "CaseChange") -> bool:
    if case.change != "worse" or case.before is None or case.after is None:
        return False
    return case.before.trials > 1 and case.after.trials <= 1


def _case_details(case: "CaseChange") -> Iterator[Facts]:
    earlier = case.earlier
    files = case.files
    if earlier and earlier.files and earlier.files != files:
        files = f"{earlier.files} → {files}"
    facts = {
        **_excerpts({"input": case.input, **answer_facts(case)}),
        "steps": step_lines(earlier) if earlier else None,
        **_excerpts({"files": files, "reason": None if case.details else case.reason}),
    }
    yield Facts(facts, indent=4)
    # A label may recur, so each line is a block of its own.
    yield from (Facts({label: text}, indent=4) for label, text in case.details or ())
    yield Facts({"note": pair_remarks(case)}, indent=4)


def _excerpts(texts: Mapping[str, str | None]) -> dict[str, str]:
    return {name: excerpt(text) or "(empty)" for name, text in texts.items() if text is not None}


def _describe_side(side: "Figures") -> str:
    if side.score is None:
        return "unknown"
    if side.trials == 1:
        passes = "pass" if side.passes else "fail"
    else:
        passes = f"{side.passes}/{side.trials}"
    pass_rate = side.passes / side.trials
    if abs(side.score - pass_rate) > _LEAST_VISIBLE_GAP:
        return f"{passes} (score {side.score:.2f})"
    return passes
