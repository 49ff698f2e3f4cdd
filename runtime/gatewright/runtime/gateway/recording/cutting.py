"""Choose where a long text or list is cut into pieces.

A cut depends on the line before it, and not on any that follow. So two texts with the same start
share their first pieces, and an edit to one line seldom changes more than one piece.
"""

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

from gatewright.runtime.records.redaction.json_texts import any_of_pattern

_Item = TypeVar("_Item")

# A longer line is shown as its sentences, and a longer sentence as several rows.
_LONG_LINE = 200
_AFTER_LINE = re.compile(r"(?<=\n)")
# A tool's result may be JSON, in which a line ends with the two characters `\n`.
_AFTER_SENTENCE = re.compile(r"(?<=[.!?;] )|(?<=。)|(?<=\\n)|(?<=\},)")
_ROW = re.compile(r".{1000}\S*\s?|.+", re.DOTALL)
# Pieces have about this many characters, or this share of all that comes before them.
_USUAL_PIECE = 1000
_SHARE_OF_OFFSET = 1 / 8
# A case's text is known by its start. A shorter one may stand in a prompt by chance, so it counts
# only near the end.
_TELLING_LENGTH = 12
_START_LENGTH = 40
_END_LENGTH = 200
# A name such as `TextResourceContents` may count as a fresh id, but is the same in every trial.
_LONG_NAME = re.compile(r"[A-Za-z_-]{16,}")
# A text with more values of its trial is no prompt with a few blanks filled in.
_MOST_OWN_VALUES = 12


class OwnValues:
    """The values by which one trial's prompts differ from those of the others."""

    def __init__(self, fresh: Collection[str], case_texts: Iterable[str]) -> None:
        starts = {text.strip()[:_START_LENGTH] for text in case_texts} - {""}
        self._fresh = _pattern_of([text for text in fresh if not _LONG_NAME.fullmatch(text)])
        long_starts = {text for text in starts if len(text) >= _TELLING_LENGTH}
        self._long_texts = _pattern_of(long_starts)
        self._short_texts = _pattern_of(starts - long_starts, r"(?<!\w)(?:{})(?!\w)")

    def are_in(self, text: str) -> bool:
        """Return whether a text holds a fresh value, or a text of the case that is no accident."""
        return bool(self._fresh.search(text) or self._long_texts.search(text))

    def split(self, text: str) -> list[str]:
        """Return a text in parts, cut round each fresh value and before each text of the case."""
        fresh_spans = [found.span() for found in self._fresh.finditer(text)]
        case_starts: dict[str, int] = {}
        for found in self._long_texts.finditer(text):
            case_starts.setdefault(found[0], found.start())
        ending = self._short_texts.search(text, max(len(text) - _END_LENGTH, 0))
        cuts = {0, len(text), ending.start() if ending else 0}
        if len(fresh_spans) <= _MOST_OWN_VALUES:
            cuts.update(*fresh_spans)
        if len(case_starts) <= _MOST_OWN_VALUES:
            cuts.update(case_starts.values())
        return [text[start:end] for start, end in pairwise(sorted(cuts))]


def lines_of(text: str) -> list[str]:
    """Return the lines of a text, each with its end."""
    return [line for line in _AFTER_LINE.split(text) if line]


def rows_of(text: str) -> list[str]:
    """Return a text in rows that are short enough for a diff. An encoded file stays one row."""
    rows = []
    for line in lines_of(text):
        if len(line) <= _LONG_LINE:
            rows.append(line)
            continue
        for sentence in _AFTER_SENTENCE.split(line):
            rows += _ROW.findall(sentence)
    return rows


def in_chunks(items: Sequence[_Item], text_of: Callable[[_Item], str]) -> list[list[_Item]]:
    """Return the items in groups, each of which is to be a piece."""
    chunks: list[list[_Item]] = [[]]
    offset = 0
    size = 0
    for item in items:
        text = text_of(item)
        chunks[-1].append(item)
        offset += len(text)
        size += len(text)
        usual = max(_USUAL_PIECE, offset * _SHARE_OF_OFFSET)
        if _ends_piece(text, size, usual):
            chunks.append([])
            size = 0
    return [chunk for chunk in chunks if chunk]


def _ends_piece(item: str, size: int, usual_size: float) -> bool:
    """Return whether a piece of this size ends with this item."""
    if not item.strip():
        # The end of a paragraph is the best place, since no edit to a line moves it.
        return size >= usual_size / 2
    # The longer an item is, the likelier it ends a piece. Its checksum serves as a random draw.
    draw = zlib.crc32(item.encode(errors="replace")) / 2**32
    is_chosen = size >= usual_size and draw < len(item) / usual_size
    return is_chosen or size >= 4 * usual_size


def _pattern_of(texts: Collection[str], template: str = "{}") -> re.Pattern[str]:
    if not texts:
        return re.compile(r"\A(?!)")
    return re.compile(template.format(any_of_pattern(texts)))
