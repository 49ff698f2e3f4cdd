"""Numbers, and the figures of a run, as the phrases that several reports share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from gatewright.output.blocks import Blank, Block, Facts, Line, Span, Table, bold, colour_of, state
from gatewright.output.text import excerpt
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.results import Summary
from gatewright.spec.diagnostics import counted, listed

if TYPE_CHECKING:
    from gatewright.gates.comparing.comparison import Drift
    from gatewright.gates.differences import Difference
    from gatewright.gates.verdict import CaseChange, Figures, Finding

_MOST_DRIFTED_NAMES = 40
_TEMPLATES_BY_RESOURCE: dict[Resource, str] = {
    "tokens": "{} tokens",
    "cost": "cost {}",
    "latency": "{} s",
    "steps": "{} steps",
}

_MOST_NODES = 40

_MOST_CASES_IN_DETAIL = 10
_MOST_CASE_LINES = 40
_MOST_IDS_ON_A_LINE = 8
_CHANGES_SHOWN_IN_DETAIL = ("regressed", "failing", "worse", "unknown", "improved")
_CHANGE_COLUMN_WIDTH = 9
# A score that is closer than this to the pass rate would look the same with two decimals.
_LEAST_VISIBLE_GAP = 0.005

_LABELS_BY_VERDICT = {"pass": "note", "inconclusive": "warning"}


def share(value: float | None) -> str:
    """Return a score or a rate with three decimals, or `unknown` for None."""
    return "unknown" if value is None else f"{value:.3f}"


def number(value: float, sign: str = "") -> str:
    """Return a number with three digits, or all its whole ones, and never with an exponent.

    With `+` as the `sign`, a positive number shows its sign too.
    """
    if abs(value) >= 100 or value == 0:
        return f"{value:{sign},.0f}"
    rounded = Decimal(f"{value:.3g}")
    return f"{rounded:{sign}f}"


def format_amount(resource: Resource, value: float) -> str:
    """Return an amount of a resource with its unit, such as `12 tokens` or `250 ms`."""
    if resource == "latency" and value < 1:
        return f"{number(value * 1000)} ms"
    if resource == "steps" and value == 1:
        return "1 step"
    return _TEMPLATES_BY_RESOURCE[resource].format(number(value))


def interval(estimate: float, low: float | None, high: float | None, is_share: bool = True) -> str:
    """Return a signed change, followed by the ends of its interval if both are known."""
    text = _format_signed(estimate, is_share)
    if low is None or high is None:
        return text
    return f"{text} ({_format_signed(low, is_share)} to {_format_signed(high, is_share)})"


def change(paired: "Difference") -> str:
    """Return the change in a measure with its 95% interval, or `unknown`."""
    if paired.change is None:
        return "unknown"
    return interval(paired.change, paired.low, paired.high, is_share=_is_share(paired))


def difference(paired: "Difference") -> str:
    """Return a measure before and after, and the change with its 95% interval."""
    before = _format_mean(paired.before, _is_share(paired))
    after = _format_mean(paired.after, _is_share(paired))
    return f"{before} → {after}, {change(paired)}"


def score(summary: Summary) -> str:
    """Return the mean score, with how much it varies between runs if that is known."""
    mean = share(summary.score)
    if summary.score_stddev is None:
        return mean
    return f"{mean}, varying by {summary.score_stddev:.3f} (sd) between runs"


def coverage(summary: Summary) -> str:
    """Return how much was scored. Every report shows it, so no figure hides its denominator."""
    scored = summary.trials - summary.unknown
    parts = [
        counted(summary.cases, "case"),
        f"{scored:,} of {counted(summary.trials, 'trial')} scored",
        f"{summary.passes:,} passed",
    ]
    if summary.errors:
        parts.append(counted(summary.errors, "error"))
    return ", ".join(parts)


def usage(summary: Summary) -> str | None:
    """Return what a trial used on average, or None if nothing is known of that."""
    amounts = [
        format_amount(resource, value)
        for resource, value in summary.usage.items()
        if value is not None
    ]
    return f"{', '.join(amounts)} a trial" if amounts else None


def drift(changed: "Drift | None") -> str | None:
    """Return the names that were added, removed or edited, or None if nothing was compared."""
    if changed is None:
        return None
    if not changed:
        return "unchanged"
    parts: list[str] = []
    for kind, names in changed:
        parts.extend(f"{name} {kind}" for name in names)
    text = ", ".join(parts[:_MOST_DRIFTED_NAMES])
    if len(parts) > _MOST_DRIFTED_NAMES:
        text += f", and {len(parts) - _MOST_DRIFTED_NAMES} more"
    return text


def _is_share(paired: "Difference") -> bool:
    """Return whether the measure is a score or a rate. Only those have a p-value."""
    return paired.p_value is not None


def _format_signed(value: float, is_share: bool) -> str:
    return f"{value:+.3f}" if is_share else number(value, "+")


def _format_mean(value: float | None, is_share: bool) -> str:
    if value is None:
        return "unknown"
    return share(value) if is_share else number(value)


def node_blocks(behaviour: Behaviour) -> Iterator[Block]:
    """Show the table of a workload's nodes, or nothing for a target that has none."""
    if behaviour.nodes:
        header, *rows = node_rows(behaviour)
        yield Table(header, rows)
        yield Blank()


def node_rows(behaviour: Behaviour) -> list[tuple[str, ...]]:
    """Return a header, and a row for each of the first nodes with its totals over all trials."""
    header = ("node", "visits", "tokens", "time", "failures")
    rows = [
        (
            node_id,
            f"{node.visits:,}",
            "-" if node.tokens is None else f"{node.tokens:,}",
            format_amount("latency", node.seconds),
            f"{node.failures:,}",
        )
        for node_id, node in behaviour.nodes.items()
    ]
    return [header, *rows[:_MOST_NODES]]


def weakest(behaviour: Behaviour) -> str | None:
    """Return the node with the most failures and its part of them, or None if none has any."""
    node_id = behaviour.weakest_step
    if node_id is None:
        return None
    failures = behaviour.nodes[node_id].failures
    all_failures = sum(node.failures for node in behaviour.nodes.values())
    return f"{node_id}, with {failures:,} of {counted(all_failures, 'failure')}"


def case_lines(cases: "Sequence[CaseChange]") -> Iterator[Block]:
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
    yield Blank()


def _group_line(kind: str, case_ids: Sequence[str]) -> Line:
    padding = " " * (_CHANGE_COLUMN_WIDTH - len(kind))
    return Line(state(kind), f"{padding} {listed(case_ids, _MOST_IDS_ON_A_LINE)}", indent=2)


def _single_case_blocks(cases: "Sequence[CaseChange]") -> Iterator[Block]:
    for index, case in enumerate(cases[:_MOST_CASE_LINES]):
        yield _case_line(case)
        if index < _MOST_CASES_IN_DETAIL and case.change in _CHANGES_SHOWN_IN_DETAIL:
            yield _case_details(case)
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


def _case_details(case: "CaseChange") -> Facts:
    texts = {"input": case.input, "output": case.output, "reason": case.reason}
    shown = {name: excerpt(text) or "(empty)" for name, text in texts.items() if text is not None}
    return Facts(shown, indent=4)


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


def label(finding: "Finding") -> str:
    """Return the word that stands before a finding: `fail`, `unknown`, `warning` or `note`."""
    return _LABELS_BY_VERDICT.get(finding.verdict, finding.verdict)
