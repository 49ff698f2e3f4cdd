"""Finds a phrase where a text spells its numbers in another way: `$1200` as `\\$1{,}200`.

The digits must be the same, so `1.5` is not `1.50`, `7` is not `007`, and `6/8` is not `3/4`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from gatewright.spec.numbers import grammar
from gatewright.spec.numbers.markup import SUPERSCRIPTS, THIN_SPACE, PlainText
from gatewright.spec.numbers.reading import writes_decimal_commas
from gatewright.spec.numbers.values import exponent_of, in_ascii, plain_digits, unbraced

# How much of the text on each side of a phrase is read.
_CONTEXT_CHARACTERS = 64
# The zeros of the Latin, Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
_ZEROS = "0٠۰०০๐０"
_FIRST_DIGITS = 12
# The characters that stand for each digit.
_FORMS = [
    SUPERSCRIPTS[digit] + "".join(chr(ord(zero) + digit) for zero in _ZEROS) for digit in range(10)
]
_ASCII_DIGITS = {ord(form): str(digit) for digit, forms in enumerate(_FORMS) for form in forms}


class Occurrence(NamedTuple):
    """A phrase in an excerpt whose numbers are all in their plainest spelling."""

    text: str
    start: int
    end: int


class _Wanted(NamedTuple):
    phrase: str
    # Where its first number starts.
    offset: int
    # A pattern that matches where the text may have that number.
    candidates: str
    # The digits that any match has, in this order. Empty where a fraction may stand for them.
    digits: str


def respelled_occurrences(text: str, phrase: str) -> Iterator[Occurrence]:
    """Yield each place that has the phrase, but for the spelling of its numbers."""
    wanted = _wanted(phrase)
    # To compile the pattern takes longer than all the rest of a trial.
    if wanted is None or not _has_in_order(text.translate(_ASCII_DIGITS), wanted.digits):
        return
    reach = _CONTEXT_CHARACTERS + 2 * len(phrase)
    for candidate in re.finditer(wanted.candidates, text):
        if text.startswith(phrase, max(candidate.start() - wanted.offset, 0)):
            continue
        offset = max(candidate.start() - reach, 0)
        context = text[offset : candidate.end() + reach]
        occurrence = _occurrence_at(context, candidate.start() - offset, wanted)
        if occurrence:
            yield occurrence


@lru_cache(maxsize=1024)
def _wanted(phrase: str) -> _Wanted | None:
    plain = PlainText(phrase).text
    first = grammar.NUMBER.search(plain)
    if first is None:
        return None
    spelled = _spelling(first, _decimal_mark(plain))
    digits = [int(digit) for digit in re.findall("[0-9]", spelled)[:_FIRST_DIGITS]]
    if not digits:
        return None
    classes = [f"[{_FORMS[digit]}]" for digit in digits]
    pattern = r"(?<!\d)" + r"\D{0,12}?".join(classes)
    if len(digits) < _FIRST_DIGITS:
        pattern += r"(?!\d)"
    needed_digits = "".join(map(str, digits))
    if "/" in spelled:
        pattern += f"|[{grammar.VULGAR_FRACTIONS}]"
        needed_digits = ""
    return _Wanted(_respell(plain, len(plain)), first.start(), pattern, needed_digits)


def _has_in_order(text: str, characters: str) -> bool:
    position = 0
    for character in characters:
        position = text.find(character, position) + 1
        if not position:
            return False
    return True


@lru_cache(maxsize=1024)
def _occurrence_at(context: str, index: int, wanted: _Wanted) -> Occurrence | None:
    plain = PlainText(context)
    index = plain.index_of(index)
    for number in grammar.NUMBER.finditer(plain.text):
        if number.start() <= index < number.end():
            respelled = _respell(plain.text, len(plain.text))
            start = len(_respell(plain.text, number.start())) - wanted.offset
            if start >= 0 and respelled.startswith(wanted.phrase, start):
                return Occurrence(respelled, start, start + len(wanted.phrase))
    return None


def _respell(plain: str, end: int) -> str:
    """Return the text up to `end`, with each number in its plainest spelling."""
    mark = _decimal_mark(plain)
    pieces = []
    position = 0
    for number in grammar.NUMBER.finditer(plain):
        if number.end() > end:
            break
        pieces += [plain[position : number.start()], _spelling(number, mark)]
        position = number.end()
    return "".join([*pieces, plain[position:end]]).replace(THIN_SPACE, " ")


def _decimal_mark(plain: str) -> str:
    return "," if writes_decimal_commas(plain) else "."


def _spelling(number: re.Match[str], decimal_mark: str) -> str:
    if number.lastgroup != "quantity":
        return number[0]
    before = number.string[number.start() : number.start("figures")]
    after = number.string[number.end("figures") : number.end()]
    return before + _figures_spelling(number, decimal_mark) + after


def _figures_spelling(number: re.Match[str], decimal_mark: str) -> str:
    def scalar(text: str) -> str:
        return _scalar_spelling(text, decimal_mark)

    if number["scalar"]:
        return scalar(number["scalar"])
    if number["numerator"]:
        return f"{scalar(number['numerator'])}/{scalar(number['denominator'])}"
    if number["part"]:
        return f"{number['units']} {number['part']}"
    whole = f"{scalar(number['whole'])} " if number["whole"] else ""
    if number["vulgar"] or number["raised"]:
        return whole + in_ascii(number["vulgar"] or number["raised"])
    if number["above"]:
        above = unbraced(number["above"])
        below = unbraced(number["below"])
        if grammar.SCALAR.fullmatch(above.removeprefix("-")) and grammar.SCALAR.fullmatch(below):
            return f"{whole}{scalar(above)}/{scalar(below)}"
    return number["figures"]


def _scalar_spelling(text: str, decimal_mark: str) -> str:
    match = grammar.SCALAR.fullmatch(text)
    if match is None:
        return text
    digits = plain_digits(match["decimal"], decimal_mark)
    if not match["exponent"]:
        return digits
    return f"{digits}{'e' if match['of_ten'] else '^'}{exponent_of(match)}"
