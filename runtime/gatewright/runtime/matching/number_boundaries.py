"""Tells whether a phrase that was found in a text is only a piece of a longer number."""

import re
from functools import lru_cache

from gatewright.spec.patterns import lazy_regex

# How much of the text on each side of a phrase is read.
_CONTEXT_CHARACTERS = 64
_FIGURE = lazy_regex(r"[\d¼-¾⅐-⅞]")
# The commonest cases are told without the reader of numbers, which takes a while to load.
_DECIMALS_FOLLOW = lazy_regex(r"(?<=\d)\.\d")
_IN_DECIMALS = lazy_regex(r"(?<=\d\.)\d")
_AFTER_A_WORD = lazy_regex(
    r"(?:^|(?<=[a-z]{2} )(?<!minus |times )(?<!negative )(?<!and )"
    r"(?<!\\(?:cdot|over|sqrt|frac) ))\w"
)
_WHOLE_AMOUNT = lazy_regex(r"[$€£][\d,]++(\.00)(?![.,]?\d)")
_AT_THE_END = lazy_regex(r"[.!]?$")
# A line break or a wide gap that keeps two numbers apart, or sets a list on a line of its own.
_GAP = lazy_regex(
    r"(?<=\d)(?=[\t\n\r]|\s\s)\s++(?=[\d¼-¾⅐-⅞]|\\[dt]?frac)|\n(?=\[[\d, ]{1,200}+\]\.?\r?$)",
    re.MULTILINE,
)
# A raised number after a word is a footnote's, but km² is a unit.
_RAISED = lazy_regex(r"(?:(?<=[^\W\d]{3})(?<![¹²³⁰⁴-⁹])|(?<=\d))[¹²³⁰⁴-⁹]")


def has_figure(text: str) -> bool:
    """Return whether the text has a digit or a fraction."""
    return bool(_FIGURE.search(text))


def with_numbers_apart(text: str) -> str:
    """Return the text with a bar in each gap that folding would turn into a mark of thousands."""
    return _GAP.sub(" | ", text)


def starts_raised_number(text: str, index: int) -> bool:
    """Return whether a footnote's mark or an exponent starts there, which ends any word."""
    return bool(_RAISED.match(text, index))


def cuts_a_number(text: str, start: int, end: int, *, is_forbidden: bool = False) -> bool:
    """Return whether `text[start:end]` begins or ends inside a number or a citation mark.

    Where that is in doubt, a phrase that `is_forbidden` counts as standing by itself.
    """
    if not _FIGURE.search(text, start, end):
        return False
    amount = _WHOLE_AMOUNT.match(text, start)
    if amount and amount.start(1) == end:
        # `$18` is all of `$18.00`.
        end = amount.end()
    if _IN_DECIMALS.match(text, start) or _DECIMALS_FOLLOW.match(text, end):
        return True
    if _AT_THE_END.match(text, end) and _AFTER_A_WORD.match(text, start):
        return False
    offset = max(start - _CONTEXT_CHARACTERS, 0)
    context = text[offset : end + _CONTEXT_CHARACTERS]
    return _cuts_in_context(context, start - offset, end - offset, is_forbidden)


@lru_cache(maxsize=1024)
def _cuts_in_context(context: str, start: int, end: int, is_forbidden: bool) -> bool:
    from gatewright.spec.numbers.pieces import is_piece, is_surely_piece

    return is_surely_piece(context, start, end) if is_forbidden else is_piece(context, start, end)
