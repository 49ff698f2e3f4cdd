"""The few large figures at the top of the HTML page."""

from collections.abc import Iterator
from typing import NamedTuple

from gatewright.features.gating.report import describe_change
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import GateResult
from gatewright.output import figures

_SHARES = ("score", "pass_rate")


class Tile(NamedTuple):
    """One figure, with what it was before and how sure the change is."""

    label: str
    before: str | None
    after: str
    change: str | None


def page_tiles(stored: StoredRun) -> list[Tile]:
    """Return the tiles of a run. A gate's score is the one that its verdict rests on."""
    tiles = [tile for tile in _measured_tiles(stored) if tile]
    if stored.result is None:
        return _without_equal_pass_rate(tiles)
    shares = [_label(share) for share in _SHARES]
    # The gate's details have what it used, so only what has moved stands beside its verdict.
    moved = [
        tile for tile in tiles if tile.label not in shares and tile.before not in (None, tile.after)
    ]
    return _without_equal_pass_rate([*_gate_tiles(stored.result), *moved])


def _without_equal_pass_rate(tiles: list[Tile]) -> list[Tile]:
    """Leave out a pass rate that only repeats the score."""
    scores = [(tile.before, tile.after) for tile in tiles if tile.label == _label("score")]
    return [
        tile
        for tile in tiles
        if tile.label != _label("pass_rate") or (tile.before, tile.after) not in scores
    ]


def _gate_tiles(result: GateResult) -> Iterator[Tile]:
    """Yield the score as the terminal gives it, and the pass rate."""
    after = result.summary
    if after is None:
        return
    before = result.before
    # A run that is held to an accepted baseline has not tested the fall to that.
    change = None if result.lowered_results else describe_change(result)
    score = _tile("score", after.score, before.score if before else None, change)
    pass_rate = _tile("pass_rate", after.pass_rate, before.pass_rate if before else None)
    assert score and pass_rate, "an unknown share is shown"
    yield score
    yield pass_rate


def _measured_tiles(stored: StoredRun) -> Iterator[Tile | None]:
    """Yield the paired differences if there are any, and otherwise the run's own figures."""
    for paired in stored.paired_differences:
        change = figures.format_change(paired).replace("(", "(95%: ")
        yield _tile(paired.measure, paired.after, paired.before, change)
    if not stored.paired_differences:
        summary = stored.run.summary
        yield _tile("score", summary.score)
        yield _tile("pass_rate", summary.pass_rate)
        yield from (_tile(resource, amount) for resource, amount in summary.usage.items())


def _tile(
    measure: str, after: float | None, before: float | None = None, change: str | None = None
) -> Tile | None:
    """Return a tile, or None for a resource that was not reported. An unknown share is shown."""
    if after is None and measure not in _SHARES:
        return None
    label = _label(measure)
    if before is None:
        return Tile(label, before=None, after=_figure_text(measure, after), change=None)
    return Tile(label, _figure_text(measure, before), _figure_text(measure, after), change)


def _label(measure: str) -> str:
    return "latency (s)" if measure == "latency" else measure.replace("_", " ")


def _figure_text(measure: str, value: float | None) -> str:
    if measure in _SHARES or value is None:
        return figures.format_share(value)
    return figures.format_number(value)
