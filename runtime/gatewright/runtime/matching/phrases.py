"""The search for a check's phrase in a reply, either as a person reads it or literally."""

import unicodedata

from gatewright.runtime.matching.characters import fold_characters, is_only_foldable
from gatewright.runtime.matching.emphasis import (
    DUNDER,
    has_emphasis,
    without_emphasis,
    without_escapes,
    without_markup,
)
from gatewright.runtime.matching.number_boundaries import with_numbers_apart
from gatewright.runtime.matching.words import content_words, fold, has_phrase
from gatewright.spec.patterns import lazy_regex

# Text of these characters alone has no markup and nothing to fold, which is the fast path.
_PLAIN_ASCII = lazy_regex(r"""[A-Za-z0-9\t\n\r !"#$%'()+,./:;=>?@^{|}-]*+""")
_MAY_BE_MARKUP = lazy_regex(r"[*_`~\\<&\[]")
_EMPHASIS_CHARACTER = lazy_regex(r"[*_`~]")
# Such a number may count a source, or one of its pages.
_SMALL_NUMBER = lazy_regex(r"\d\d?")
# Persian sets a non-joiner between the parts of a word, where it may also set a space.
_NON_JOINER_IN_ARABIC_SCRIPT = lazy_regex(r"(?<=[\u0600-\u06ff])\u200c")
# Emphasis on a capital alone shows that it is no article.
_EMPHASISED_CAPITAL = lazy_regex(r"(?<![\w*`])(\*{1,3}|_{1,2}|`)([A-HJ-Z])\1(?![\w*`])")


class LiteralText:
    """Text in which a phrase is found only as it is written, even inside a word."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def has(self, phrase: str) -> bool:
        """Return whether the text has the phrase."""
        return phrase in self.text

    has_answer = has
    has_forbidden = has


class ProseText:
    """Text in which a phrase is found as a reader would find it.

    Case, spacing, invisible characters and the kind of hyphen make no difference. Nor does
    emphasis, unless the phrase has some itself.
    """

    __slots__ = ("_readings", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        if _PLAIN_ASCII.fullmatch(text):
            self._readings = [fold(text)]
        else:
            self._readings = [fold(reading) for reading in readings(text)]
        if "\n" in text or "\t" in text or "  " in text:
            apart = with_numbers_apart(text)
            if apart != text:
                self._readings.append(fold(plain_text(apart)))

    def has(self, phrase: str) -> bool:
        """Return whether the text has the phrase. A single letter must be no word, such as "a"."""
        letter = self._letter_to_find(phrase)
        if not letter:
            return self._states(phrase)
        # Few evals look for a letter, so its many patterns are compiled only when one does.
        from gatewright.runtime.matching.choices import has_letter

        return has_letter(self._as_shown(), letter)

    def has_answer(self, phrase: str) -> bool:
        """Return whether the text has the phrase. A single letter must be the one it chooses."""
        letter = self._letter_to_find(phrase)
        if not letter:
            return self._states(phrase)
        from gatewright.runtime.matching.choices import chooses_letter

        return chooses_letter(self._as_shown(), letter)

    def has_forbidden(self, phrase: str) -> bool:
        """Return whether the text has the phrase. A ban on "a" or "I" is a ban on that word."""
        letter = self._letter_to_find(phrase)
        if letter.isupper() and letter != "I":
            return self.has(letter)
        return self._has_words(phrase, is_forbidden=True)

    def _states(self, phrase: str) -> bool:
        """Return whether the text has the phrase. A small number in its sources does not count."""
        if not self._has_words(phrase, is_forbidden=False):
            return False
        if not ("\n" in self.text and _SMALL_NUMBER.fullmatch(phrase)):
            return True
        from gatewright.spec.numbers.citations import without_lists_of_sources

        body = without_lists_of_sources(self.text)
        return body == self.text or ProseText(body)._has_words(phrase, is_forbidden=False)

    def _has_words(self, phrase: str, is_forbidden: bool) -> bool:
        texts = self._readings
        if not _PLAIN_ASCII.fullmatch(phrase):
            if is_only_foldable(phrase):
                return phrase.strip(" ") in self.text
            phrase = fold_characters(phrase)
            texts = self._texts_to_search(phrase)
        elif "_" in self.text:
            texts = self._texts_to_search(phrase)
        if len(texts) == 1:
            return has_phrase(texts[0], phrase, is_forbidden=is_forbidden)
        return any(has_phrase(text, phrase, is_forbidden=is_forbidden) for text in texts)

    def _texts_to_search(self, phrase: str) -> list[str]:
        """Return the folded forms of the text that suit the marks in the phrase."""
        if not (_EMPHASIS_CHARACTER.search(phrase) or has_emphasis(phrase)):
            # `init` is not in `__init__`.
            return [DUNDER.sub("\ufffc", reading) for reading in self._readings]
        marked = fold(fold_characters(self.text))
        with_marks = [marked, without_escapes(marked)]
        return with_marks if has_emphasis(phrase) else with_marks + self._readings

    def _letter_to_find(self, phrase: str) -> str:
        """Return the phrase's one letter. It is empty for any other phrase, or a bare reply."""
        is_plain = phrase.isascii() and phrase.isprintable()
        letter = (phrase if is_plain else fold_characters(phrase)).strip()
        is_letter = len(letter) == 1 and letter.lower() != letter.upper()
        return letter if is_letter and fold(letter) != self._readings[0] else ""

    def _as_shown(self) -> str:
        """Return the text with its case and lines, and without its markup."""
        text = fold_characters(self.text.replace("—", " — "))
        text = _EMPHASISED_CAPITAL.sub(r"(\2)", text)
        return unicodedata.normalize("NFC", without_markup(text))


def searchable(text: str, is_literal: bool) -> ProseText | LiteralText:
    """Return the text in the form in which a check looks for its phrases."""
    return LiteralText(text) if is_literal else ProseText(text)


def is_plain(text: str) -> bool:
    """Return whether a text has no markup and nothing to fold, and so is sure to have itself."""
    return _PLAIN_ASCII.fullmatch(text) is not None


def plain_text(text: str) -> str:
    """Return the text with its characters folded, and without what is surely emphasis."""
    text = fold_characters(text)
    return without_emphasis(text) if _EMPHASIS_CHARACTER.search(text) else text


def readings(text: str) -> list[str]:
    """Return the plain text and, if it differs, the text without all that may be markup.

    A phrase may be in either, as the address of a link is in one and runs through it in the other.
    """
    plain = plain_text(text)
    loose = fold_characters(_NON_JOINER_IN_ARABIC_SCRIPT.sub(" ", text))
    if _MAY_BE_MARKUP.search(loose):
        loose = without_markup(loose)
    return [plain] if loose == plain else [plain, loose]


def key_words(text: str) -> list[str]:
    """Return the words that a paraphrase should keep. An identifier keeps its underscores."""
    plain = plain_text(text)
    identifiers = list(dict.fromkeys(DUNDER.findall(plain)))
    return content_words(DUNDER.sub(" ", plain)) + identifiers
