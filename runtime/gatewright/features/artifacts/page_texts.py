"""The difference between two texts, as the HTML page gets it. `script/diff.js` shows it.

The whole texts are compared, and only then cut, so that a cut never makes or hides a difference.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gatewright.output.word_diff import Stretch, word_diff
from gatewright.spec.cuts import fair_length

# A stretch of this length is never cut.
_LEAST_STRETCH_CHARACTERS = 80


class _Piece(NamedTuple):
    """A stretch of text, the number of its characters that are left out, or of further changes."""

    kind: Literal["same", "removed", "added", "more"]
    content: str | int


PageDiff = list[_Piece]


def page_diff(before: str, after: str, room: int) -> PageDiff:
    """Return what `markDifferences` shows, with about `room` characters for each text.

    The longest stretches lose their middles first. If that is not enough, the later changes go.
    """
    stretches = word_diff(before, after)
    if max(len(before), len(after)) <= room:
        return [_Piece(*stretch) for stretch in stretches]
    most = max(
        fair_length((stretch.text for stretch in stretches), room), _LEAST_STRETCH_CHARACTERS
    )
    pieces: PageDiff = []
    shown = 0
    for index, stretch in enumerate(stretches):
        pieces += _without_middle(stretch, most)
        shown += min(len(stretch.text), most)
        is_last = index == len(stretches) - 1
        if shown > 2 * room and stretch.kind == "same" and index and not is_last:
            return [*pieces, _Piece("more", _count_changes(stretches[index:]))]
    return pieces


def _without_middle(stretch: Stretch, most: int) -> Iterator[_Piece]:
    kind, text = stretch
    if len(text) <= most:
        yield _Piece(kind, text)
        return
    half = most // 2
    yield _Piece(kind, text[:half])
    yield _Piece(kind, len(text) - 2 * half)
    yield _Piece(kind, text[-half:])


def _count_changes(stretches: Sequence[Stretch]) -> int:
    """Return the changes in stretches that start with an equal one. Each follows such a one."""
    return sum(stretch.kind == "same" for stretch in stretches[:-1])
