"""Reads numbers whole, however a model or a spreadsheet spells them."""

import re
from dataclasses import dataclass
from fractions import Fraction

from gatewright.spec.numbers import grammar
from gatewright.spec.numbers.citations import without_sources
from gatewright.spec.numbers.markup import PlainText
from gatewright.spec.numbers.values import decimal_mark_shown, is_ambiguous, quantity_value

# The last number is looked for in this much of a text's end, and only then in more.
_TAIL_CHARACTERS = 100_000
# A number that starts nearer to a cut than this may have begun before it.
_MARGIN_CHARACTERS = 1000

_BOX = "\\boxed{"
_BRACE = re.compile("[{}]")
_FIGURE = re.compile(rf"(?s:.*)[\d{grammar.VULGAR_FRACTIONS}₀-₉]")
_AFTER_LETTER = re.compile(rf"(?<=[A-Za-z])(?<!\b(?:{grammar.CURRENCY_CODES}))(?<!\bR[sp])\d")
_DECIMAL = re.compile(grammar.DECIMAL)
# As in the price 12.500,- €.
_NO_CENTS = re.compile(r"\d,-(?![\d.])")
_POINT_AND_THREE_DIGITS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?!\d)")
# The price of a litre, as in 1.659 €/l, does have three decimals.
_CONTINENTAL_PRICE = re.compile(r"\.\d{3}\s?(?:€|[Ee]uro\b)(?! ?/| per )|R\$ ?\d{1,3}\.\d{3}")
# The commonest words of German, Dutch, Spanish, Portuguese and Italian that are not English too.
_CONTINENTAL_WORD = re.compile(
    r"\b(?:der|das|und|ist|sind|beträgt|kostet|Einwohner|het|een|zijn|bedraagt|kost"
    r"|el|es|los|las|una|tiene|cuesta|são|é|uma|custa|il|è|sono)\b"
)
_ENGLISH_WORD = re.compile(r"(?i)\b(?:the|is|are|was|of|and|it|about|per)\b")
_DECORATION = rf"(?:[\s{grammar.CURRENCY_SIGNS}{{}}*`]|\\[()\[\]]|\\boxed)"
_BEFORE_A_NUMBER = re.compile(
    rf"(?:{_DECORATION}|\+|{grammar.CURRENCY_CODES}|[A-Z]{{1,2}}\$|R[sp]\.?|Fr\.|kr\.?)*+"
)
# It may have a unit of one word.
_AFTER_A_NUMBER = re.compile(
    rf"{_DECORATION}*+(?:[%‰]|°[CF]?|(?<=\s)[^\W\d]++(?:/\w+)?(?:\^\d)?|[元円원]|[.,]-)?"
    rf"{_DECORATION}*+\.?"
)


@dataclass(frozen=True, slots=True)
class ReadNumber:
    """A number as a text has it."""

    # Without markup.
    text: str
    # A formula such as `2π` and a ratio have none.
    value: Fraction | None


def boxed_number(text: str) -> ReadNumber | None:
    """Return the number in a text's last `\\boxed{}`, which is how models mark their answer."""
    start = text.rfind(_BOX)
    if start < 0:
        return None
    start += len(_BOX)
    depth = 1
    for brace in _BRACE.finditer(text, start, start + _MARGIN_CHARACTERS):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            is_at_the_end = _FIGURE.match(text, brace.end()) is None
            # Where it can, the rest of the text says which mark is the decimal one.
            boxed = last_number(text[start : brace.start()])
            return last_number(text) if boxed and is_at_the_end else boxed
    return None


def last_number(text: str) -> ReadNumber | None:
    """Return the last number that a text states.

    Citations, sources, dates, times, versions and the digits of names and units state none.
    """
    last_figure = _FIGURE.match(text)
    if last_figure is None:
        return None
    end = last_figure.end() + _MARGIN_CHARACTERS
    length = _TAIL_CHARACTERS
    while True:
        start = max(end - length, 0)
        plain = without_sources(PlainText(text[start:end]).text)
        match = _last_stated(plain)
        if match and (start == 0 or not _may_be_cut_off(match)):
            return ReadNumber(match[0], _value_in_context(match))
        if start == 0:
            return None
        length *= 20


def only_number(text: str) -> Fraction:
    """Return the value of a text that is one number, with any currency or unit beside it.

    For any other text, raise a ValueError that says what is wrong with it.
    """
    plain = PlainText(text).text
    match = grammar.NUMBER.search(plain)
    if match is None:
        raise ValueError("it has no number")
    if match.lastgroup in ("date", "time", "ratio", "version"):
        raise ValueError(f"it reads as a {match.lastgroup}")
    before = plain[: match.start()]
    after = plain[match.end() :]
    if not (_BEFORE_A_NUMBER.fullmatch(before) and _AFTER_A_NUMBER.fullmatch(after)):
        raise ValueError("it has more than a number and its unit")
    value = _value_in_context(match)
    if value is None:
        raise ValueError("it has no exact value")
    figures = match["figures"]
    in_euros = "€" in plain or "eur" in plain.lower()
    if in_euros and "." in figures and is_ambiguous(figures) and not writes_decimal_commas(plain):
        raise ValueError("it has a point that may mark decimals or thousands")
    return value


def _last_stated(plain: str) -> re.Match[str] | None:
    last = None
    for match in grammar.NUMBER.finditer(plain):
        is_stated = match.lastgroup in ("quantity", "formula", "ratio")
        if is_stated and not _AFTER_LETTER.match(plain, match.start()):
            last = match
    return last


def _may_be_cut_off(match: re.Match[str]) -> bool:
    return match.start() < _MARGIN_CHARACTERS or match[0] == "000"


def _value_in_context(match: re.Match[str]) -> Fraction | None:
    if match.lastgroup != "quantity":
        return None
    in_english = quantity_value(match, ".")
    with_decimal_comma = quantity_value(match, ",")
    if in_english != with_decimal_comma and writes_decimal_commas(match.string):
        return with_decimal_comma
    return in_english


def writes_decimal_commas(plain: str) -> bool:
    """Return whether the text shows that its decimal mark is the comma, and none is a point."""
    marks = {
        decimal_mark_shown(decimal)
        for match in grammar.NUMBER.finditer(plain)
        if match.lastgroup == "quantity" and not _AFTER_LETTER.match(plain, match.start())
        for decimal in _DECIMAL.findall(match["figures"])
    }
    if _NO_CENTS.search(plain) or _groups_with_points(plain):
        marks.add(",")
    return "," in marks and "." not in marks


def _groups_with_points(plain: str) -> bool:
    """Return whether a number such as `12.500` has a currency or a language that makes it whole."""
    if not _POINT_AND_THREE_DIGITS.search(plain) or _ENGLISH_WORD.search(plain):
        return False
    return bool(_CONTINENTAL_PRICE.search(plain) or _CONTINENTAL_WORD.search(plain))
