"""Searches for a phrase in text: ignoring case, and only at the boundaries of words and numbers."""

import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from gatewright.runtime.matching.number_boundaries import (
    cuts_a_number,
    has_figure,
    starts_raised_number,
)

if TYPE_CHECKING:
    import regex

# These put no spaces between words, apart from Korean, which joins particles to its words.
UNSPACED_SCRIPTS = (
    "Han",
    "Hiragana",
    "Katakana",
    "Hangul",
    "Thai",
    "Lao",
    "Khmer",
    "Myanmar",
    "Tibetan",
)
# How many characters on each side of a boundary are searched for a letter behind underscores.
_UNDERSCORE_WINDOW = 4

_PUNCTUATION = ".,;:!?\"'()[]*_-"
_STOP_WORDS = {
    *("a", "an", "the", "and", "or", "of", "to", "in", "on", "at", "for", "with", "by", "as", "it"),
    *("is", "are", "was", "be", "i", "i'll", "i'm", "you", "your", "we", "that", "this", "please"),
}
_PLAIN_QUOTES_AND_DASHES = str.maketrans("‘’“”−‑–", "''\"\"---")
_ASCII_WHITESPACE = b"\t\n\v\f\r\x1c\x1d\x1e\x1f"
_WHITESPACE_TO_SPACE = bytes.maketrans(_ASCII_WHITESPACE, b" " * len(_ASCII_WHITESPACE))
_LONG_TEXT_CHARACTERS = 200


def fold(text: str) -> str:
    """Return the text without differences of case, spacing, typographic quotes or Unicode form."""
    if not text.isascii():
        text = _fold_unicode(text)
    elif len(text) > _LONG_TEXT_CHARACTERS:
        return _fold_long_ascii(text)
    return " ".join(text.lower().split())


def content_words(text: str) -> list[str]:
    """Return each distinct word of the text, folded, apart from the commonest English ones."""
    words = dict.fromkeys(word.strip(_PUNCTUATION) for word in fold(text).split())
    return [word for word in words if word and word not in _STOP_WORDS]


def has_phrase(folded: str, phrase: str, *, is_forbidden: bool = False) -> bool:
    """Return whether the phrase occurs, at word boundaries, in text that `fold` has returned.

    Where a boundary is in doubt, only a phrase that `is_forbidden` counts as found.
    """
    phrase = fold(phrase)
    if not phrase or phrase == folded:
        return True
    start = folded.find(phrase)
    while start >= 0:
        if _stands_alone(folded, start, start + len(phrase), is_forbidden):
            return True
        start = folded.find(phrase, start + 1)
    return has_figure(phrase) and _has_respelled(folded, phrase, is_forbidden)


def _has_respelled(folded: str, phrase: str, is_forbidden: bool) -> bool:
    """Return whether the text has the phrase with its numbers in another spelling."""
    from gatewright.spec.numbers.spellings import respelled_occurrences

    return any(
        _stands_alone(found.text, found.start, found.end, is_forbidden)
        for found in respelled_occurrences(folded, phrase)
    )


def _stands_alone(text: str, start: int, end: int, is_forbidden: bool) -> bool:
    return not (
        _is_inside_word(text, start)
        or (_is_inside_word(text, end) and not starts_raised_number(text, end))
        or cuts_a_number(text, start, end, is_forbidden=is_forbidden)
    )


def _fold_unicode(text: str) -> str:
    text = unicodedata.normalize("NFD", text).casefold()
    text = unicodedata.normalize("NFC", text)
    text = text.translate(_PLAIN_QUOTES_AND_DASHES)
    # Turkish İ folds to an i with a second dot above it.
    return text.replace("i\u0307", "i")


def _fold_long_ascii(text: str) -> str:
    """Fold without making a string of each word, which is several times faster on long text."""
    spaced = text.encode().translate(_WHITESPACE_TO_SPACE).decode().lower()
    pieces = map(str.strip, spaced.split("  "))
    return " ".join(filter(None, pieces))


def _is_inside_word(text: str, index: int) -> bool:
    """Return whether the characters on both sides of the index belong to one word.

    Underscores join the parts of `order_id`, but only mark emphasis in `_never_`.
    """
    if index in (0, len(text)) or text[index] == " " or text[index - 1] == " ":
        return False
    before = text[max(index - _UNDERSCORE_WINDOW, 0) : index].rstrip("_")
    after = text[index : index + _UNDERSCORE_WINDOW].lstrip("_")
    return is_word_character(before[-1:]) and is_word_character(after[:1])


def is_word_character(character: str) -> bool:
    """Return whether it is a letter, digit or mark of a script that has word boundaries."""
    if character.isascii():
        return character.isalnum()
    return bool(_word_character_pattern().match(character))


@cache
def _word_character_pattern() -> "regex.Pattern[str]":
    """Return the pattern of a letter, digit or mark in a script that has word boundaries."""
    import regex

    unspaced = "".join(rf"\p{{scx={script}}}" for script in UNSPACED_SCRIPTS)
    return regex.compile(rf"(?V1)[\p{{L}}\p{{N}}\p{{M}}--[{unspaced}\p{{VS}}]]")
