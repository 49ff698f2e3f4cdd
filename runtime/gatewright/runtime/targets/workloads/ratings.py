"""Read an evaluator's rating in the ways that models write it."""

import re

from gatewright.spec.cuts import keep_start

# `0.9`, `0,9` or `.9`, perhaps with a scale: `85%`, `7/10`, `1 of 5` or `1 out of 5`.
_NUMBER = (
    r"(?P<number>-?\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9})(?![.,]?\d)"
    r"(?: ?(?P<percent>%)| ?(?:/|(?:out )?of) ?(?P<scale>\d{1,4}))?"
)
# `Score` or `Rating`, perhaps with the top of a scale: `Rating (1-10)` or `Score (out of 5)`.
_LABEL = r"(?i)\b(?:score|rating)[*_ ]{0,3}(?:\((?:[01] ?(?:-|–|to)|out of) ?(?P<top>\d{1,4})\))?"
# The surest comes first.
_PATTERNS = (
    # A number at the start, unless it numbers a list or counts something: `7/10, too long`.
    rf"\A[\s*]*(?!\d+[.)] |\d+ (?!(?:out )?of )\w){_NUMBER}",
    # A number after its label: `Score: 0.9`.
    rf"{_LABEL}[*_\"]{{0,3}} ?[:=][\s*_\"]{{0,6}}{_NUMBER}",
    # A number in a sentence: `I give it a score of 85%`.
    rf"{_LABEL} ?(?:(?:is|of) )?{_NUMBER}",
)
_MAX_QUOTED = 200
# Any number outside 0 to 1 is no rating.
_NO_RATING = -1.0


def read_rating(text: str, node: str) -> float:
    """Return the rating from 0 to 1 in a node's text.

    Raises ValueError if the text has none, or has several that are as sure as each other.
    """
    for pattern in _PATTERNS:
        ratings = {_rating_in(match) for match in re.finditer(pattern, text)}
        if len(ratings) > 1:
            raise ValueError(f"`{node}` gave several ratings: {keep_start(text, _MAX_QUOTED)}")
        rating = ratings.pop() if ratings else _NO_RATING
        if 0 <= rating <= 1:
            return rating
    raise ValueError(f"`{node}` gave no rating from 0 to 1, but: {keep_start(text, _MAX_QUOTED)}")


def _rating_in(match: re.Match[str]) -> float:
    """Return the number as a share of its scale."""
    groups = match.groupdict()
    scale = 100 if groups["percent"] else int(groups["scale"] or groups.get("top") or 1)
    if scale == 0:
        return _NO_RATING
    return float(groups["number"].replace(",", ".")) / scale
