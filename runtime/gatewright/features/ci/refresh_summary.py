"""The text of a baseline refresh, which is its step summary and the body of its pull request."""

from collections.abc import Iterator, Sequence

from gatewright.features.gating.summary_parts import (
    MOST_GATE_ROWS,
    acceptance_alert,
    changed_case_blocks,
    drift_spans,
    format_score_difference,
    gate_point,
    message_span,
    reason_span,
)
from gatewright.features.measuring.facts import describe_score_change
from gatewright.gates.refreshing.diff import BaselineDiff
from gatewright.output.blocks import (
    Alert,
    Block,
    Heading,
    Inline,
    Line,
    Section,
    Table,
    code,
    trusted,
)
from gatewright.output.markdown import SizeLimit, render
from gatewright.spec.diagnostics import counted

_WHERE_THE_REST_IS = "More did not fit. The changed files have it all."
_NOTE_ON_THE_CHECK = (
    "The check of a pull request that a workflow opened waits for a writer's approval. "
    "It fails if a baseline is worse and no reason was given."
)


def render_refresh_summary(diffs: Sequence[BaselineDiff], most_bytes: int) -> str:
    """Return the text as Markdown of at most that size."""
    return render(_refresh_blocks(diffs), SizeLimit(most_bytes, _WHERE_THE_REST_IS))


def _refresh_blocks(diffs: Sequence[BaselineDiff]) -> Iterator[Block]:
    changed = [diff for diff in diffs if diff.changed]
    title = f"Baseline refresh: {len(changed):,} of {counted(len(diffs), 'baseline')} changed"
    yield Heading(trusted(title))
    yield acceptance_alert(
        [gate_point(diff.id, reason_span(diff.accepted)) for diff in changed if diff.accepted]
    )
    yield _recordings_alert(diffs)
    yield _overview_table(diffs)
    if changed:
        yield Line(trusted(_NOTE_ON_THE_CHECK))
    for diff in changed:
        if diff.cases:
            yield Section([Heading(code(diff.id), level=3), *changed_case_blocks(diff.cases)])


def _recordings_alert(diffs: Sequence[BaselineDiff]) -> Alert:
    points = [
        gate_point(diff.id, message_span(diff.recordings.warning))
        for diff in diffs
        if diff.recordings and diff.recordings.warning
    ]
    return Alert("WARNING", "An incremental gate lacks recordings", points)


def _overview_table(diffs: Sequence[BaselineDiff]) -> Table:
    changed_first = sorted(diffs, key=lambda diff: not diff.changed)
    header = ("Gate", "Score", "Change", "Trials", "Source", "Surfaces")
    return Table(header, [_overview_row(diff) for diff in changed_first[:MOST_GATE_ROWS]])


def _overview_row(diff: BaselineDiff) -> list[Inline]:
    scores = describe_score_change(diff.before, diff.after) if diff.after else "unknown"
    change = format_score_difference(diff.before, diff.after) if diff.changed else "unchanged"
    surfaces = [] if diff.surfaces is None else drift_spans(diff.surfaces)
    return [
        code(diff.id),
        trusted(scores),
        trusted(change),
        trusted(f"{diff.trials:,}"),
        trusted(diff.source or ""),
        Line(*surfaces),
    ]
