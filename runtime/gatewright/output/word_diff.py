"""The words in which two texts differ."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from gatewright.runtime.matching.words import UNSPACED_SCRIPTS

if TYPE_CHECKING:
    import regex

# A longer word, such as an encoded file, is compared by character. So are unspaced scripts.
_LONGEST_WORD = 40
# The best alignment takes a bit of memory for each pair of words. Past this, a leaner one is used.
_MOST_PAIRS_OF_WORDS = 200_000_000
# Where that would take more edits than this, all from the first to the last is one change.
_MOST_EDITS = 20_000
# So few equal letters between two longer changes are chance.
_MOST_CHANCE_CHARACTERS = 2


class Stretch(NamedTuple):
    """A part of both texts, of the first alone, or of the second alone."""

    kind: Literal["same", "removed", "added"]
    text: str


@dataclass(slots=True)
class _Change:
    """Some words that both texts have, and then the words that each has in its own way."""

    same: list[str]
    removed: list[str]
    added: list[str]

    @property
    def characters(self) -> int:
        """Return the length of the longer side of the change."""
        return max(len("".join(self.removed)), len("".join(self.added)))


def word_diff(before: str, after: str) -> list[Stretch]:
    """Return both texts, whole, as the stretches that they share and those that they do not."""
    changes = _aligned(*_words_of_both(before, after))
    stretches = []
    for change in _joined(changes):
        stretches.append(Stretch("same", "".join(change.same)))
        stretches.append(Stretch("removed", "".join(change.removed)))
        stretches.append(Stretch("added", "".join(change.added)))
    return [stretch for stretch in stretches if stretch.text]


def _words_of_both(before: str, after: str) -> tuple[list[str], list[str]]:
    """Split both texts. Their equal ends, as far as a space, stay whole, which saves time."""
    from rapidfuzz.distance import Postfix, Prefix

    head = before[: Prefix.similarity(before, after)].rpartition(" ")[0]
    old = before.removeprefix(head)
    new = after.removeprefix(head)
    _, space, rest = old[len(old) - Postfix.similarity(old, new) :].partition(" ")
    tail = space + rest
    old_words = _word_pattern().findall(old.removesuffix(tail))
    new_words = _word_pattern().findall(new.removesuffix(tail))
    return [head, *old_words, tail], [head, *new_words, tail]


@cache
def _word_pattern() -> "regex.Pattern[str]":
    """Return a pattern for a number, a word, an escape, or else one character with its accents."""
    import regex

    unspaced = "".join(rf"\p{{scx={script}}}" for script in UNSPACED_SCRIPTS)
    letter = rf"[[\w--[{unspaced}]]\p{{Inherited}}]"
    number = r"(?<!\d)\d{1,20}+(?:[.,]\d{1,20}+){1,6}"
    escape = r"\\[nrt]"
    word = rf"(?:(?<!{letter})|(?<={escape})){letter}{{1,{_LONGEST_WORD}}}+(?!{letter})"
    return regex.compile(rf"{number}|{word}|{escape}|\X", regex.VERSION1)


def _aligned(old: list[str], new: list[str]) -> list[_Change]:
    """Return the fewest changes that turn the old words into the new. The last may be empty."""
    changes = []
    old_place = 0
    new_place = 0
    same: list[str] = []
    for old_start, new_start, size in _equal_runs(old, new):
        if old_start > old_place or new_start > new_place:
            changes.append(_Change(same, old[old_place:old_start], new[new_place:new_start]))
            same = []
        same += old[old_start : old_start + size]
        old_place = old_start + size
        new_place = new_start + size
    return [*changes, _Change(same, [], [])]


def _equal_runs(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Return where each run of equal words starts in both, and its size. The last is at the end."""
    from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix

    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    old_count = len(old) - head - tail
    new_count = len(new) - head - tail
    if old_count * new_count <= _MOST_PAIRS_OF_WORDS:
        edits = Indel.editops(old, new)
    elif Levenshtein.distance(old, new, score_cutoff=_MOST_EDITS, score_hint=0) <= _MOST_EDITS:
        edits = Levenshtein.editops(old, new, score_hint=0)
    else:
        return [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    return [(run.a, run.b, run.size) for run in edits.as_matching_blocks()]


def _joined(changes: list[_Change]) -> list[_Change]:
    """Return the changes, with two as one wherever the equal words between them mean nothing."""
    joined = changes[:1]
    earlier_characters = changes[0].characters
    for change in changes[1:]:
        last = joined[-1]
        if _is_chance(change, earlier_characters):
            last.removed += change.same + change.removed
            last.added += change.same + change.added
            earlier_characters += change.characters
        else:
            joined.append(change)
            earlier_characters = change.characters
    return joined


def _is_chance(change: _Change, earlier_characters: int) -> bool:
    """Return whether the equal words ahead of a change are a lone space, or a few letters."""
    if not (change.removed or change.added):
        return False
    if change.same == [" "]:
        return True
    same = "".join(change.same)
    is_between_longer = len(same) < min(earlier_characters, change.characters)
    return same.isalnum() and len(same) <= _MOST_CHANCE_CHARACTERS and is_between_longer
