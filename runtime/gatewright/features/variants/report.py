"""The report of an agent's variants. It gives costs and gains, and ranks nothing."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gatewright.features.variants.benchmark import METRICS, LiveRow, LiveTier, Metric
from gatewright.features.variants.family import Variant
from gatewright.features.variants.program import OWN_LOOP
from gatewright.features.variants.static import (
    CACHE_READ_PRICE,
    CACHE_WRITE_PRICE,
    StaticDelta,
    StaticRow,
    StaticTier,
)
from gatewright.output.blocks import Blank, Block, Bullets, Heading, Line, Table, code, trusted
from gatewright.output.text import excerpt
from gatewright.runtime.records.base import Record
from gatewright.spec.diagnostics import counted

_SIZE_COLUMNS = ("prefix", "injected", "tools", "files", "bytes")
_METRIC_COLUMNS = ("pass rate", "seconds", "tokens")
_METRIC_FORMATS: dict[Metric, str] = {"pass_rate": ".3f", "time_seconds": ",.2f", "tokens": ",.0f"}
_MOST_REASONS = 10
_OWN_LOOP_NOTE = (
    "The trials ran in the loop of a `provider` agent, which has no shell. "
    "For the figures of a coding agent, add --program claude-code or --program codex."
)
_NOTE_CHARACTERS = 600


class VariantsDocument(Record):
    """What `variants --json` prints."""

    original: str
    variants: list[Variant]
    written: list[str]
    tier1: StaticTier
    tier2: LiveTier | None


class _ReportPart(NamedTuple):
    """A table under a title, with notes. The terminal and the Markdown file have the same parts."""

    title: str
    table: Table
    notes: Sequence[str]


def terminal_report(name: str, document: VariantsDocument) -> Iterator[Block]:
    """Yield the report for a terminal, which ends with the files that were written."""
    yield Heading(f"Variants of {name}")
    yield Blank()
    for part in _parts(document.tier1, document.tier2):
        yield Heading(part.title)
        yield part.table
        for note in part.notes:
            yield Line(excerpt(note, _NOTE_CHARACTERS), indent=2)
        yield Blank()
    for file in document.written:
        yield Line(f"wrote {file}")


def markdown_report(name: str, static: StaticTier, live: LiveTier | None) -> Iterator[Block]:
    """Yield the report for a Markdown file, in which the parts are numbered."""
    yield Heading("Variants of ", code(name), level=1)
    for number, part in enumerate(_parts(static, live), start=1):
        yield Heading(trusted(f"{number}. {part.title}"))
        yield part.table
        yield Bullets(part.notes)


def _parts(static: StaticTier, live: LiveTier | None) -> Iterator[_ReportPart]:
    yield _size_part(static)
    if any(row.evaluated for row in static.rows):
        yield _cost_part(static)
    if static.delta:
        yield _static_delta_part(static)
    if live:
        yield _measured_part(live)
    if live and live.delta:
        yield _live_delta_part(live)


def _table(columns: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    """Return a table whose rows start with a variant and a tier, and hold only our own words."""
    cells = [[trusted(cell) for cell in row] for row in rows]
    return Table(["variant", "tier", *columns], cells)


def _size_part(static: StaticTier) -> _ReportPart:
    notes = []
    for row in static.rows:
        if row.reason:
            notes.append(f"{row.variant}: {row.reason}")
        notes.extend(f"{row.variant}: {note}" for note in row.notes)
    table = _table([*_SIZE_COLUMNS, "ready"], [_size_cells(row) for row in static.rows])
    return _ReportPart(f"Size, in tokens counted by {static.token_method}", table, notes)


def _size_cells(row: StaticRow) -> list[str]:
    if not row.evaluated:
        empty_cells = ["" for _ in _SIZE_COLUMNS]
        return [row.variant, row.tier, row.status, *empty_cells]
    tools = row.tool_schema_surface
    return [
        row.variant,
        row.tier,
        f"{row.cached_prefix_tokens:,}",
        f"{row.per_invocation_injected_tokens:,}",
        tools if isinstance(tools, str) else f"{tools:,}",
        f"{row.closure_file_count:,}",
        f"{row.closure_bytes:,}",
        "turn 1" if row.turn1_ready else "later",
    ]


def _cost_part(static: StaticTier) -> _ReportPart:
    rows = []
    for row in static.rows:
        if row.evaluated:
            costs = [f"{cost:,.0f}" for cost in row.projected_turn_cost.values()]
            rows.append([row.variant, row.tier, *costs])
    table = _table([counted(turns, "turn") for turns in static.turns], rows)
    method = (
        f"In input tokens: the first turn at {CACHE_WRITE_PRICE:g}, "
        f"each later one at {CACHE_READ_PRICE:g}."
    )
    return _ReportPart("Projected cost of the prefix", table, [method])


def _static_delta_part(static: StaticTier) -> _ReportPart:
    most_turns = static.turns[-1]
    rows = [_static_delta_cells(delta, most_turns) for delta in static.delta]
    table = _table([*_SIZE_COLUMNS, counted(most_turns, "turn")], rows)
    notes = [
        f"{delta.variant}: not like for like; see the notes above"
        for delta in static.delta
        if not delta.like_for_like
    ]
    return _ReportPart("Difference from the original", table, notes)


def _static_delta_cells(delta: StaticDelta, turns: int) -> list[str]:
    return [
        delta.variant,
        delta.tier,
        f"{delta.cached_prefix_tokens:+,}",
        f"{delta.per_invocation_injected_tokens:+,}",
        "-" if delta.tool_schema_surface is None else f"{delta.tool_schema_surface:+,}",
        f"{delta.closure_file_count:+,}",
        f"{delta.closure_bytes:+,}",
        f"{delta.projected_turn_cost[turns]:+,.0f}",
    ]


def _measured_part(live: LiveTier) -> _ReportPart:
    rows = []
    notes: list[str] = []
    for row in live.rows:
        summaries = [_summary_cell(live, row, metric) for metric in METRICS]
        rows.append([row.variant, row.tier, f"{row.trial_count:,}", *summaries])
        notes.extend(f"{row.variant}: {reason}" for reason in row.reasons[:_MOST_REASONS])
    if live.program == OWN_LOOP:
        notes.append(_OWN_LOOP_NOTE)
    elif live.program:
        notes.append(f"The trials ran in {live.program}.")
    title = "Measured: means a trial, ± the standard deviation where tasks were repeated"
    return _ReportPart(title, _table(["trials", *_METRIC_COLUMNS], rows), notes)


def _summary_cell(live: LiveTier, row: LiveRow, metric: Metric) -> str:
    if row.variant not in live.run_summary:
        return "UNKNOWN"
    summary = live.run_summary[row.variant][metric]
    return " ± ".join(format(figure, _METRIC_FORMATS[metric]) for figure in summary.values())


def _live_delta_part(live: LiveTier) -> _ReportPart:
    rows = []
    for row in live.rows:
        if row.variant in live.delta:
            deltas = [_live_delta_cell(live, row, metric) for metric in METRICS]
            rows.append([row.variant, row.tier, *deltas])
    title = "What each buys and costs against the original, with any 95% interval"
    return _ReportPart(title, _table(_METRIC_COLUMNS, rows), ["Each task weighs the same."])


def _live_delta_cell(live: LiveTier, row: LiveRow, metric: Metric) -> str:
    signed = f"+{_METRIC_FORMATS[metric]}"
    delta = format(live.delta[row.variant][metric], signed)
    if metric not in row.intervals:
        return delta
    low, high = row.intervals[metric]
    return f"{delta} ({low:{signed}} to {high:{signed}})"
