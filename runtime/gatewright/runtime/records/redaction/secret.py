"""A known secret, and a place where one was found."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from gatewright.spec.patterns import lazy_regex

# A shorter value could be a part of any word.
SHORTEST_ANYWHERE = 6
_SHORTEST_DISTINCTIVE = 8
_SHORTEST_DISTINCTIVE_WORD = 20
_UNLIKE_A_WORD = lazy_regex(r"[A-Za-z][^A-Za-z0-9]?\d|\d[^A-Za-z0-9]?[A-Za-z]|[a-z][A-Z]")
_WORD_OR_NUMBER = lazy_regex(r"[a-z_ -]{1,19}|[A-Z]?[a-z]{1,9}|[A-Z]{1,9}|[\d.]{1,9}")

# Where a value counts as the secret: in any text, as a whole word, or in a password's place.
Reach = Literal["anywhere", "word", "password"]


class Secret(NamedTuple):
    """A value to hide, which is all of a variable or a part of it."""

    variable: str
    value: str
    # Such as `password` or `line-2`. It is empty for the whole.
    part: str = ""
    reach: Reach = "anywhere"


class SecretSpan(NamedTuple):
    """The place of a secret in a text."""

    start: int
    end: int
    variable: str
    # Such as `plain`, `base64` or `password/url`. A piece adds its offsets, as in `plain@0-20`.
    spelling: str

    @property
    def mark(self) -> str:
        """Return what stands in the secret's place."""
        return f"[{self.variable}]"


class MarkedSpan(NamedTuple):
    """A part of a text, and the mark that takes its place."""

    start: int
    end: int
    mark: str


def is_distinctive(text: str) -> bool:
    """Return whether a text is too unlike a word or a number to turn up by chance."""
    if len(text) < _SHORTEST_DISTINCTIVE:
        return False
    return len(text) >= _SHORTEST_DISTINCTIVE_WORD or bool(_UNLIKE_A_WORD.search(text))


def is_like_a_word(text: str) -> bool:
    """Return whether a text could be an ordinary word or number, as a weak password is."""
    return len(text) < SHORTEST_ANYWHERE or bool(_WORD_OR_NUMBER.fullmatch(text))


def with_marks(text: str, spans: Iterable[SecretSpan | MarkedSpan]) -> str:
    """Return a text with a mark in place of each span. The spans are in order, and apart."""
    kept = []
    position = 0
    for span in spans:
        kept += [text[position : span.start], span.mark]
        position = span.end
    kept.append(text[position:])
    return "".join(kept)
