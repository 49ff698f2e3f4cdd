"""Find a phrase in text the way a reader would."""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# Scripts that put no spaces between words, and Korean, which joins particles to them.
_UNSPACED = (
    "".join(
        rf"\p{{scx={script}}}"
        for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
    )
    + r"\p{scx=Tibetan}"
)
# What makes digits part of another number: 4 is not in 4.5, 4,000, 0.4 or -4.
_NUMBER_GOES_ON = re.compile(r"\.\d|,\d{3}(?!\d)")
_NUMBER_BEGAN = re.compile(r"(?<=\d\.)|(?<=(?<![\w)%-])-)|(?<=\d,)(?=\d{3}(?!\d))")
_MARKS = ".,;:!?\"'()[]*_-"
_FILLERS = {
    *("a", "an", "the", "and", "or", "of", "to", "in", "on", "at", "for", "with", "by", "as", "it"),
    *("is", "are", "was", "be", "i", "i'll", "i'm", "you", "your", "we", "that", "this", "please"),
}
_TYPOGRAPHY = str.maketrans("‘’“”−‑–", "''\"\"---")
_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)
_LONG = 200


def fold(text: str) -> str:
    """Drop differences of case, spacing, typographic quotes and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
        # Turkish İ folds to i with a dot above it.
        text = text.translate(_TYPOGRAPHY).replace("i\u0307", "i")
    elif len(text) > _LONG:
        # Several times faster than making a string of each word.
        runs = text.encode().translate(_SPACES).decode().lower().split("  ")
        return " ".join(filter(None, map(str.strip, runs)))
    return " ".join(text.lower().split())


def content_words(text: str) -> list[str]:
    """Each once, less the commonest of English."""
    words = (word.strip(_MARKS) for word in fold(text).split())
    return [word for word in dict.fromkeys(words) if word and word not in _FILLERS]


def has_phrase(folded: str, phrase: str) -> bool:
    """Whether `phrase` is in text that has been through `fold`, at word boundaries."""
    phrase = fold(phrase)
    if phrase == folded or not phrase:
        return True
    start = folded.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        is_cut = (
            _splits_word(folded, start)
            or _splits_word(folded, end)
            or (phrase[0].isdigit() and _NUMBER_BEGAN.match(folded, start))
            or (phrase[-1].isdigit() and _NUMBER_GOES_ON.match(folded, end))
        )
        if not is_cut:
            return True
        start = folded.find(phrase, start + 1)
    return False


def _splits_word(text: str, at: int) -> bool:
    """Underscores join `order_id`, but only mark emphasis in `_never_`."""
    if at in (0, len(text)) or text[at] == " " or text[at - 1] == " ":
        return False
    before, after = text[max(at - 4, 0) : at].rstrip("_"), text[at : at + 4].lstrip("_")
    return _is_of_a_word(before[-1:]) and _is_of_a_word(after[:1])


def _is_of_a_word(character: str) -> bool:
    return character.isalnum() if character.isascii() else bool(_word_character().match(character))


@cache
def _word_character() -> "regex.Pattern[str]":
    import regex

    return regex.compile(rf"(?V1)[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}\p{{VS}}]]")
