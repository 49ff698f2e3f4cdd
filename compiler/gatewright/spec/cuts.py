"""Shorten a text, and say in it how much is left out.

A text may be cut twice, as for storing and then for a page. The second mark then counts both.
"""

from collections.abc import Iterable

from gatewright.spec.patterns import lazy_regex

MARK_PATTERN = r"\[… ([0-9,]{1,20}) characters? left out …\]"
_MARK = lazy_regex(MARK_PATTERN)
# A cut that saves less than its own mark takes is not made.
_LONGEST_MARK = 50


def cut_mark(left_out: int) -> str:
    """Return the words that stand in the place of so many characters."""
    unit = "character" if left_out == 1 else "characters"
    return f"[… {left_out:,} {unit} left out …]"


def keep_start(text: str, most: int) -> str:
    """Return the first `most` characters of a text, and a mark if there are more."""
    return _without(text, most, len(text))


def keep_end(text: str, most: int) -> str:
    """Return the last `most` characters of a text, after a mark if there are more."""
    return _without(text, 0, len(text) - most)


def keep_both_ends(text: str, most: int) -> str:
    """Return `most` characters of a text: its start and its end, with a mark between them."""
    tail = most // 3
    return _without(text, most - tail, len(text) - tail)


def fair_length(texts: Iterable[str], room: int) -> int:
    """Return the characters that each text may keep, if short ones leave theirs to the rest."""
    lengths = sorted(map(len, texts))
    for index, length in enumerate(lengths):
        share = room // (len(lengths) - index)
        if length > share:
            return share
        room -= length
    return lengths[-1] if lengths else room


def _without(text: str, start: int, end: int) -> str:
    """Put one mark in the place of a stretch, and of the earlier marks that it touches."""
    if end - start <= _LONGEST_MARK:
        return text
    hidden_by_marks = 0
    for mark in _MARK.finditer(text, max(start - _LONGEST_MARK, 0), end + _LONGEST_MARK):
        if mark.end() >= start and mark.start() <= end:
            start = min(start, mark.start())
            end = max(end, mark.end())
            hidden_by_marks += int("0" + mark[1].replace(",", "")) - len(mark[0])
    return text[:start] + cut_mark(end - start + hidden_by_marks) + text[end:]
