"""The report of an agent's variants. It gives costs and gains, and ranks nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gatewright.features.variants.benchmark import LiveRow, LiveTier, Metric
from gatewright.features.variants.static import CACHE_READ, CACHE_WRITE, StaticRow, StaticTier
from gatewright.output import lines
from gatewright.output import markdown_text as markdown
from gatewright.output.blocks import Blank, Block
from gatewright.output.text import excerpt

_METRICS: dict[Metric, tuple[str, str]] = {
    "pass_rate": ("pass rate", ".3f"),
    "time_seconds": ("seconds", ",.2f"),
    "tokens": ("tokens", ",.0f"),
}
_MOST_REASONS = 10


class _ReportPart(NamedTuple):
    title: str
    # Under a header. Its cells are our own words and figures.
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def variant_lines(name: str, static: StaticTier, live: LiveTier | None) -> Iterator[Block]:
    yield (lines.line((f"Variants of {name}", "bold")))
    yield Blank()
    for title, rows, notes in _sections(static, live):
        yield lines.line((title, "bold"))
        yield from lines.table(rows)
        yield from (lines.line("  ", excerpt(note, 600)) for note in notes)
        yield Blank()


def variant_report(name: str, static: StaticTier, live: LiveTier | None) -> str:
    blocks = [f"# Variants of {markdown.code(name)}"]
    for number, (title, (header, *rows), notes) in enumerate(_sections(static, live), 1):
        blocks += [f"## {number}. {title}", markdown.table(header, rows)]
        blocks.append(markdown.bullets([*map(markdown.prose, notes)]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _sections(static: StaticTier, live: LiveTier | None) -> Iterator[_ReportPart]:
    header = "variant", "tier", "prefix", "injected", "tools", "files", "bytes", "ready"
    notes = [
        f"{row.variant}: {note}"
        for row in static.rows
        for note in row.notes or [row.reason or ""]
        if note
    ]
    title = f"Size, in tokens counted by {static.token_method}"
    yield _ReportPart(title, [header, *map(_size, static.rows)], notes)

    priced = [row for row in static.rows if row.evaluated]
    turns = [f"{n:,} turn{'s' * (n > 1)}" for n in static.turns]
    costs = [
        (r.variant, r.tier, *(f"{c:,.0f}" for c in r.projected_turn_cost.values())) for r in priced
    ]
    method = (
        f"In input tokens: the first turn at {CACHE_WRITE:g}, each later one at {CACHE_READ:g}."
    )
    if costs:
        yield _ReportPart(
            "Projected cost of the prefix", [("variant", "tier", *turns), *costs], [method]
        )
    if static.delta:
        rows = [
            (
                each.variant,
                each.tier,
                f"{each.cached_prefix_tokens:+,}",
                f"{each.per_invocation_injected_tokens:+,}",
                "-" if each.tool_schema_surface is None else f"{each.tool_schema_surface:+,}",
                f"{each.closure_file_count:+,}",
                f"{each.closure_bytes:+,}",
                f"{each.projected_turn_cost[static.turns[-1]]:+,.0f}",
            )
            for each in static.delta
        ]
        unlike = [each.variant for each in static.delta if not each.like_for_like]
        notes = [f"{each}: not like for like; see the notes above" for each in unlike]
        yield _ReportPart("Difference from the original", [(*header[:-1], turns[-1]), *rows], notes)
    if live:
        yield from _live_sections(live)


def _size(row: StaticRow) -> Sequence[str]:
    if not row.evaluated:
        return row.variant, row.tier, row.status, *[""] * 5
    tokens = row.cached_prefix_tokens, row.per_invocation_injected_tokens
    figures = *tokens, row.tool_schema_surface, row.closure_file_count, row.closure_bytes
    shown = (f"{each:,}" if isinstance(each, int) else str(each) for each in figures)
    return row.variant, row.tier, *shown, "turn 1" if row.turn1_ready else "later"


def _live_sections(live: LiveTier) -> Iterator[_ReportPart]:
    def measured(row: LiveRow, metric: Metric) -> str:
        if row.variant not in live.run_summary:
            return "UNKNOWN"
        figures = live.run_summary[row.variant][metric].values()
        return " ± ".join(format(each, _METRICS[metric][1]) for each in figures)

    def changed(row: LiveRow, metric: Metric) -> str:
        form = f"+{_METRICS[metric][1]}"
        ends = " to ".join(format(end, form) for end in row.intervals.get(metric, ()))
        return format(live.delta[row.variant][metric], form) + (ends and f" ({ends})")

    names = [name for name, _ in _METRICS.values()]
    rows = [
        (row.variant, row.tier, f"{row.trial_count:,}", *(measured(row, m) for m in _METRICS))
        for row in live.rows
    ]
    notes = [f"{row.variant}: {why}" for row in live.rows for why in row.reasons[:_MOST_REASONS]]
    title = "Measured: means a trial, ± the standard deviation where tasks were repeated"
    yield _ReportPart(title, [("variant", "tier", "trials", *names), *rows], notes)
    if live.delta:
        compared = (row for row in live.rows if row.variant in live.delta)
        rows = [(row.variant, row.tier, *(changed(row, m) for m in _METRICS)) for row in compared]
        title = "What each buys and costs against the original, with any 95% interval"
        yield _ReportPart(
            title, [("variant", "tier", *names), *rows], ["Each task weighs the same."]
        )
