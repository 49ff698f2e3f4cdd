"""The patterns of numbers, in text that `PlainText` has freed of markup.

Matching is linear: each repetition is bounded, or else some pattern consumes all that it passed.
"""

import re

from gatewright.spec.numbers.markup import SUPERSCRIPTS, THIN_SPACE

# The power of ten that each stands for.
MAGNITUDE_WORDS = {
    "hundred": 2,
    **dict.fromkeys(("thousand", "tausend"), 3),
    **dict.fromkeys(("lakh", "lakhs"), 5),
    **dict.fromkeys(("million", "millions", "millionen", "mio", "mln"), 6),
    **dict.fromkeys(("millón", "millones", "milhão", "milhões", "milione", "milioni"), 6),
    **dict.fromkeys(("miljoen", "млн"), 6),
    **dict.fromkeys(("crore", "crores"), 7),
    **dict.fromkeys(("billion", "billions", "bn", "milliard", "milliards"), 9),
    **dict.fromkeys(("milliarde", "milliarden", "mrd", "млрд"), 9),
    "trillion": 12,
}
MAGNITUDE_LETTERS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9, "t": 12}
MAGNITUDE_SIGNS = {
    **dict.fromkeys("百백", 2),
    **dict.fromkeys("千천", 3),
    **dict.fromkeys("万萬만", 4),
    **dict.fromkeys("亿億억", 8),
    "兆": 12,
}
VULGAR_FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
CURRENCY_SIGNS = "$€£¥￥₹₩₽₺₪₫฿₴₦₱¢"
CURRENCY_CODES = "USD|EUR|GBP|CHF|INR|JPY|CAD|AUD|CNY|RMB|BRL|SEK|NOK|DKK|PLN"

_SPACE = f"[ {THIN_SPACE}]"
_LEADING_GROUP = r"[1-9]\d{0,2}"
_THREE_DIGITS = r"\d{3}(?!\d)"
_NO_MORE_DIGITS = r"(?![.,]?\d)"
_DECIMAL_SPELLINGS = (
    # 1,234.5 and the Indian 1,23,456.7
    rf"{_LEADING_GROUP}(?:,\d\d){{0,8}}(?:,{_THREE_DIGITS})++(?:\.\d++)?",
    # 1.234,5 and 1.234.567
    rf"{_LEADING_GROUP}(?:\.{_THREE_DIGITS})++,\d++{_NO_MORE_DIGITS}",
    rf"{_LEADING_GROUP}(?:\.{_THREE_DIGITS}){{2,}}+(?!\.\d)",
    # 1'234.5, 1_234.5 and 1 234,5 with a thin space
    rf"{_LEADING_GROUP}(?:['_{THIN_SPACE}]{_THREE_DIGITS})++(?:[.,٫]\d++)?",
    # With a plain space, unless the digits end a name such as Q1, or go on a row such as 5 20 100.
    rf"(?:(?<![A-Za-z])(?<!\b\d )(?<!\b\d\d )|(?=\d{{1,3}} 0))"
    rf"{_LEADING_GROUP}(?:{_SPACE}{_THREE_DIGITS})++(?:[.,٫]\d++)?",
    # 3,5, but neither the list 3,5,7 nor the pair (3,5)
    rf"(?<!,)(?!(?<=[(\[])\d++,\d++[)\]])\d++,\d++{_NO_MORE_DIGITS}(?!,\S)",
    # 3.141 592 with a thin space
    rf"\d++\.\d{{3}}(?:{THIN_SPACE}\d{{1,3}}(?!\d))++",
    r"\d++(?:[.٫]\d++)?",
    r"(?<![.A-Za-z)\]%])\.\d++",
)
DECIMAL = f"(?>{'|'.join(_DECIMAL_SPELLINGS)})"

_POWER = (
    r"(?:\^\{ ?[-+]?\d++ ?\}|\^\([-+]?\d++\)|(?:\^|\*\*)[-+]?\d++(?!\.\d)"
    rf"|[⁻⁺]?[{SUPERSCRIPTS}]++)"
)
_TIMES_TEN = rf"{_SPACE}?[×xX*·]{_SPACE}?10"
_EXPONENT = rf"(?:[eE][-+]?\d++\b|(?:{_TIMES_TEN})?{_POWER})"
_SCALAR = f"{DECIMAL}{_EXPONENT}?"
SCALAR = re.compile(
    rf"(?P<decimal>{DECIMAL})(?:(?P<of_ten>[eE]|{_TIMES_TEN})?(?P<exponent>{_POWER}|[-+]?\d+))?"
)

_BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,40}+\}){0,40}+\}){0,80}+\}"
_FRACTION_COMMAND = r"\\(?:[dtcs]|nice)?frac ?"
_FORMS = (
    r"(?P<before_period>\d{1,20}[.,]\d{0,20})\\(?:overline|bar)\{?(?P<period>\d{1,20})\}?",
    # 1½, 1\frac{1}{2} and 1 1/2, each also without the whole number.
    rf"(?:(?P<whole>{DECIMAL})(?:{_SPACE}| and )?)?"
    rf"(?:(?P<vulgar>[{VULGAR_FRACTIONS}])"
    rf"|{_FRACTION_COMMAND}(?P<above>{_BRACED}|\w) ?(?P<below>{_BRACED}|\w))",
    rf"(?P<units>\d{{1,3}})(?:{_SPACE}|-| and )"
    r"(?P<part>\d/(?:[2-9]|\d\d)|\d\d/\d\d)(?![.,/]?\d)",
    rf"(?P<raised>[{SUPERSCRIPTS}]{{1,9}}/[₀-₉]{{1,9}})",
    # A slash divides, but not in a path, in a row of three, or between two years.
    r"(?<![\w/]/)(?<!\d / )(?!(?:19|20)\d\d/(?:19|20)\d\d(?!\d))"
    rf"(?P<numerator>{_SCALAR})(?:/|{_SPACE}/{_SPACE})(?P<denominator>-?(?>{_SCALAR}))(?! ?/ ?\d)",
    rf"(?P<scalar>{_SCALAR})",
)

_WORD = rf"(?:{_SPACE}{{0,2}}|-)(?i:{'|'.join(MAGNITUDE_WORDS)})\b"
# 千米 is a kilometre, and 百分 a percentage.
_SIGN = f"[{''.join(MAGNITUDE_SIGNS)}](?![分])(?<!千(?=[米克瓦卡焦帕伏]))(?<!兆(?=[瓦赫字帕]))"
_MAGNITUDE = (
    rf"(?:{_WORD}){{1,3}}(?: \d{{1,3}}(?= (?:thousand|lakh)){_WORD})?"
    rf"| ?(?:{_SIGN})(?:{_SIGN}|{DECIMAL}| (?=\d{{1,4}}{_SIGN})){{0,12}}"
    # Alone, most of these letters are units. They are magnitudes of money.
    r"|(?(money)(?i:mm|mn|[kmbt])|(?:[kKM]|mn|(?<=\.\d)B|(?<=\.\d\d)B))(?![\w'])"
)
MAGNITUDE_PART = re.compile(rf"(?P<decimal>{DECIMAL})|[{''.join(MAGNITUDE_SIGNS)}]|[^\W\d]+")

_OPERAND = rf"(?:{_BRACED}|\([^()]{{0,40}}\)|-?\d++(?:\.\d++)?|[A-Za-z])"
_ROOT = rf"[√∛](?:\[\d\])? ?{_OPERAND}"
# What makes a number part of a formula, as in 2√3, 3π/4 and 2^x.
_FORMULA_GOES_ON = rf"(?:{_SPACE}?(?:{_ROOT}|π)|\^{_OPERAND})(?:{_ROOT}|[/^]{_OPERAND}){{0,9}}"

# A dash is a minus sign unless it follows a word or a figure, as in B-204 or 5%-10%. Chinese,
# Japanese, Korean and Thai put no space before it.
_MAY_BE_SIGNED = r"(?:(?<![\w)%}°-])|(?<=[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af])(?<!\d.))"
_MINUS = rf"{_MAY_BE_SIGNED}-(?:(?:US|[ACR])?[{CURRENCY_SIGNS}] ?)?|(?<=\bis )(?:minus|negative) "
_YEAR = r"[12]\d{3}"
_KINDS = {
    "date": (
        rf"(?<![\d.])(?:{_YEAR}(?:-\d\d-\d\d|/\d\d?/\d\d?)"
        rf"|\d\d?(?:/\d\d?/(?:{_YEAR}|\d\d)|-\d\d?-{_YEAR}))(?!\d)"
    ),
    "time": r"(?<![\d:])\d\d?(?::[0-5]\d){1,2}(?:\.\d++)?(?!\d)(?:[-+]\d\d:\d\d)?",
    "ratio": r"(?<![\d:])\d{1,3}(?:\.\d{1,9})?(?:[:·]\d{1,3}(?:\.\d{1,9})?){1,9}(?![\d^])(?!\w)",
    "version": (
        rf"(?<!\d)(?!{_LEADING_GROUP}(?:\.{_THREE_DIGITS}){{2,}}+(?!\.\d))\d++(?:\.\d++){{2,}}+"
        r"|\b0x[\da-fA-F]++"
    ),
    "formula": (
        rf"(?:{_ROOT}|(?:π|(?<=\))|(?<=\b[xyn]))/\d++|(?<=\))\^{_OPERAND})"
        rf"(?:{_ROOT}|[/^]{_OPERAND}){{0,9}}"
    ),
    # The powers of units, and the indices of symbols: m^2, s^{-1} and x_1.
    "index": rf"\^{_OPERAND}|_{_BRACED}|(?<=\b[A-Za-z])_\d++|(?<=[A-Za-z])\*\*\d++",
    "quantity": (
        rf"(?P<minus>{_MINUS})?(?<!\d)(?P<money>(?<=[{CURRENCY_SIGNS}]))?"
        rf"(?P<figures>{'|'.join(_FORMS)})"
        rf"(?P<magnitude>{_MAGNITUDE})?(?P<rest>{_FORMULA_GOES_ON})?"
    ),
}
_FIRST_CHARACTER = rf"(?=[-\d.\\^_/*√∛π{VULGAR_FRACTIONS}{SUPERSCRIPTS}]|minus |negative )"
# The name of the group that matched, `lastgroup`, is the kind.
NUMBER = re.compile(
    _FIRST_CHARACTER + f"(?:{'|'.join(f'(?P<{kind}>{form})' for kind, form in _KINDS.items())})"
)
