"""The loose comparison of two short texts, such as the queries of two search calls."""

import re
import string
from collections import Counter
from functools import lru_cache

from gatewright.runtime.matching.words import fold

_SCORE_IF_REORDERED = 0.9
_SCORE_WITH_MORE_WORDS = 0.7
_PLAIN_WORD = re.compile(r"[^\W_]+(['-][^\W_]+)*|\d+(\.\d+)*")
_NEGATIONS = {"no", "not", "never", "don't", "without", "except", "non", "isn't", "cannot"}


def prose_similarity(expected: str, actual: str) -> float:
    """Score text that has all the expected words, in any order. Return 0 for any other text."""
    expected_words = _count_words(expected)
    actual_words = _count_words(actual)
    if not (expected_words and actual_words and expected_words <= actual_words):
        return 0
    added_words = actual_words - expected_words
    if not _NEGATIONS.isdisjoint(added_words):
        return 0
    # A figure means what its place says: `1 to 2` is not `2 to 1`, and `10` is not `10 000`.
    expected_figures = _figures(expected)
    if expected_figures and expected_figures != _figures(actual):
        return 0
    return _SCORE_WITH_MORE_WORDS if added_words else _SCORE_IF_REORDERED


@lru_cache(maxsize=4096)
def _count_words(text: str) -> Counter[str] | None:
    """Count the words of plain prose.

    Return None for anything else, since a command, a path or an address is never merely alike.
    """
    words = [word.rstrip(",.?!") for word in fold(text).split()]
    if all(map(_PLAIN_WORD.fullmatch, words)):
        return Counter(words)
    return None


def _figures(text: str) -> list[str]:
    """Return the words that hold a digit, in order."""
    words = (word.rstrip(string.punctuation) for word in fold(text).split())
    return [word for word in words if any(map(str.isdigit, word))]
