"""Works out the exact value of a number that the grammar has matched."""

import re
import unicodedata
from fractions import Fraction

from gatewright.spec.numbers import grammar

# These keep the arithmetic small, whatever an answer holds.
_MAX_CHARACTERS = 400
_MAX_EXPONENT = 999

_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NO_DIGIT = re.compile(r"\D")
_SIGNED_DIGITS = re.compile(r"-?\d+")
_POWERS_OF_TEN = grammar.MAGNITUDE_WORDS | grammar.MAGNITUDE_LETTERS | grammar.MAGNITUDE_SIGNS


def quantity_value(match: re.Match[str], decimal_mark: str) -> Fraction | None:
    """Return the value of a quantity, or None if it has no exact one, like `2π` and `1/0`.

    `decimal_mark` decides only spellings such as `1,234` and `1.234`.
    """
    if match["rest"] or len(match[0]) > _MAX_CHARACTERS:
        return None
    try:
        value = _figures_value(match, decimal_mark)
        if match["magnitude"]:
            value = _with_magnitude(value, match["magnitude"], decimal_mark)
    except (ValueError, ZeroDivisionError, KeyError):
        return None
    return -value if match["minus"] else value


def is_ambiguous(decimal: str) -> bool:
    """Return whether the one mark among the digits may be for decimals or for thousands."""
    return bool(_AMBIGUOUS.fullmatch(decimal))


def decimal_mark_shown(decimal: str) -> str | None:
    """Return the decimal mark that a spelling proves its writer to use, if it proves one."""
    marks = [character for character in decimal if character in ".,٫"]
    if not marks or is_ambiguous(decimal):
        return None
    if marks.count(marks[-1]) == 1:
        return marks[-1]
    return "," if marks[-1] == "." else "."


def plain_digits(decimal: str, decimal_mark: str) -> str:
    """Return a decimal number with no marks of thousands, and with a point before its decimals."""
    whole, mark, decimals = decimal.partition(decimal_mark_shown(decimal) or decimal_mark)
    digits = _NO_DIGIT.sub("", whole)
    return f"{digits}.{_NO_DIGIT.sub('', decimals)}" if mark else digits


def exponent_of(scalar: re.Match[str]) -> str:
    """Return the sign and digits of the exponent in a match of `SCALAR`."""
    return "".join(_SIGNED_DIGITS.findall(in_ascii(scalar["exponent"])))


def unbraced(argument: str) -> str:
    """Return what the argument of a LaTeX command holds."""
    return argument.removeprefix("{").removesuffix("}").strip()


def in_ascii(text: str) -> str:
    """Return `1/2` for `½`, and `-3` for `⁻³`."""
    return unicodedata.normalize("NFKC", text).replace("⁄", "/").replace("−", "-")


def _figures_value(match: re.Match[str], decimal_mark: str) -> Fraction:
    def scalar(text: str) -> Fraction:
        return _scalar_value(text, decimal_mark)

    if match["scalar"]:
        return scalar(match["scalar"])
    if match["numerator"]:
        return scalar(match["numerator"]) / scalar(match["denominator"])
    if match["part"]:
        return int(match["units"]) + Fraction(match["part"])
    if match["period"]:
        return _recurring_value(match["before_period"], match["period"])
    if match["above"]:
        part = scalar(unbraced(match["above"])) / scalar(unbraced(match["below"]))
    else:
        part = Fraction(in_ascii(match["vulgar"] or match["raised"]))
    return scalar(match["whole"] or "0") + part


def _scalar_value(text: str, decimal_mark: str) -> Fraction:
    """Return the value of a decimal number with its sign and exponent, or raise ValueError."""
    sign = -1 if text.startswith("-") else 1
    match = grammar.SCALAR.fullmatch(text.removeprefix("-"))
    if match is None:
        raise ValueError(text)
    value = Fraction(plain_digits(match["decimal"], decimal_mark))
    if not match["exponent"]:
        return sign * value
    exponent = int(exponent_of(match))
    if abs(exponent) > _MAX_EXPONENT:
        raise ValueError(text)
    if match["of_ten"]:
        return sign * value * Fraction(10) ** exponent
    return sign * value**exponent


def _recurring_value(start: str, period: str) -> Fraction:
    whole, _, decimals = start.replace(",", ".").partition(".")
    recurring = Fraction(int(period), 10 ** len(period) - 1)
    return (int(whole + decimals) + recurring) / Fraction(10) ** len(decimals)


def _with_magnitude(value: Fraction, magnitude: str, decimal_mark: str) -> Fraction:
    """Scale a value. A magnitude takes in the smaller terms before it, as in `1億2千500万`."""
    terms = [(value, 0)]
    for part in grammar.MAGNITUDE_PART.finditer(magnitude):
        if part["decimal"]:
            terms.append((_scalar_value(part[0], decimal_mark), 0))
            continue
        power = _POWERS_OF_TEN[part[0].lower()]
        smaller = Fraction(0)
        while terms and terms[-1][1] <= power:
            smaller += terms.pop()[0]
        terms.append((smaller * 10**power, power))
    return sum((term for term, _ in terms), Fraction(0))
