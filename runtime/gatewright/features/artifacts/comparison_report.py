"""The terminal's report of how one run or baseline differs from another."""

from collections.abc import Iterator

from gatewright.gates.differences import Difference, Differences, Side
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block, Facts, Heading, Line, Table, state
from gatewright.output.cases import case_change_blocks
from gatewright.spec.diagnostics import counted


def comparison_report(differences: Differences, is_against_best: bool) -> Iterator[Block]:
    """Yield the two sides, the cases that changed, and the change in each figure."""
    yield from _side_blocks("A", differences.before)
    yield from _side_blocks("B", differences.after)
    yield Blank()
    yield from case_change_blocks(differences.cases)

    rows = [
        _difference_cells(difference)
        for difference in differences.differences
        if difference.before is not None or difference.after is not None
    ]
    if rows:
        yield Table(["", "A", "B", "B - A", "95% interval", "p"], rows)
        yield Blank()

    yield Facts(
        {
            "paired": counted(differences.paired_cases, "case"),
            "surfaces": figures.describe_drift(differences.surfaces),
            "scorers": figures.describe_drift(differences.scorers) if differences.scorers else None,
        }
    )
    if is_against_best:
        note = "note: the best of several runs is partly the luckiest, which flatters A"
        yield Line(note, indent=2)
    if differences.unknown:
        yield Line(state("unknown"), f": {differences.unknown}", indent=2)


def _side_blocks(letter: str, side: Side) -> Iterator[Block]:
    yield Heading(f"{letter}: {side.name}")
    yield Line(
        f"{side.target}, {figures.describe_coverage(side.summary)} ({side.source})", indent=3
    )


def _difference_cells(difference: Difference) -> list[str]:
    # Only the score and the pass rate are tested, so only those shares have a p-value.
    is_share = difference.p_value is not None

    interval = "-"
    if difference.low is not None:
        low = _figure_text(difference.low, is_share, sign="+")
        high = _figure_text(difference.high, is_share, sign="+")
        interval = f"{low} to {high}"
    return [
        "latency (s)" if difference.measure == "latency" else difference.measure,
        _figure_text(difference.before, is_share),
        _figure_text(difference.after, is_share),
        _figure_text(difference.change, is_share, sign="+"),
        interval,
        f"{difference.p_value:.2g}" if is_share and difference.change else "",
    ]


def _figure_text(value: float | None, is_share: bool, sign: str = "") -> str:
    if value is None:
        return "unknown"
    if is_share:
        return f"{value:{sign}.3f}"
    return figures.format_number(value, sign)
