"""Tells a piece of a number from a number, for searches in text."""

import re

from gatewright.spec.numbers import grammar
from gatewright.spec.numbers.citations import citation_marks
from gatewright.spec.numbers.markup import PlainText

_FIGURE = re.compile(rf"[\d{grammar.VULGAR_FRACTIONS}]")
# A longer number in brackets, such as [404], is likelier a code than a source.
_SOURCE = re.compile(r"\d\d?")
_HOUR = re.compile(r"(\d+)(?::00)+")
_SUBTRACTION = re.compile(r"(?<=\d)-\d")
# Each of these may also be several numbers: 12 500, 1-1/2, 3,5 and 1234/5678.
_DOUBTFUL = re.compile(r"\d(?: and |[ -])[1-9]| /|^\d+,(?!\d{3}$)\d+$|^\d{4,},|\d{3}/|/\d{3}|_")


def is_piece(text: str, start: int, end: int) -> bool:
    """Return whether the span takes only a part of some number, or lies in a citation mark."""
    plain = PlainText(text)
    start = plain.index_of(start)
    end = plain.index_of(end)
    # There is no -5 in 3-5.
    if _SUBTRACTION.match(plain.text, start):
        return True
    for mark in citation_marks(plain.text):
        is_inside = mark.start() < start and end < mark.end()
        # What stands in round brackets may be an answer too: (Paris, 1889).
        if is_inside and not mark[0].startswith("(") and _SOURCE.fullmatch(plain.text, start, end):
            return True
    return any(_is_needed_whole(number, start, end) for number in _cut(plain.text, start, end))


def is_surely_piece(text: str, start: int, end: int) -> bool:
    """Return whether the span takes only a part of a number that has no other reading."""
    plain = PlainText(text)
    start = plain.index_of(start)
    end = plain.index_of(end)
    for number in _cut(plain.text, start, end):
        if number.lastgroup != "quantity" or _DOUBTFUL.search(number["figures"]):
            continue
        first = number.start() if number["minus"] == "-" else number.start("figures")
        if first < start and plain.text[start].isdigit():
            return True
        if end < number.end("figures") and plain.text[end - 1].isdigit():
            return True
    return False


def _cut(plain: str, start: int, end: int) -> list[re.Match[str]]:
    """Return the numbers of which the span has some figure, but not all the text."""
    cut = []
    for number in grammar.NUMBER.finditer(plain):
        if number.start() >= end:
            break
        sticks_out = number.start() < start or end < number.end()
        if sticks_out and _FIGURE.search(plain, max(start, number.start()), min(end, number.end())):
            cut.append(number)
    return cut


def _is_needed_whole(number: re.Match[str], start: int, end: int) -> bool:
    """Return whether the span's part of the number means nothing by itself.

    A date has its year, `10:00` is 10 o'clock, and `10:30:15` is at `10:30`.
    """
    part = number.string[max(start, number.start()) : min(end, number.end())]
    if number.lastgroup == "date":
        return part.isdigit() and len(part) < len("2000")
    if number.lastgroup == "time":
        hour = _HOUR.fullmatch(number[0])
        return part.isdigit() and not (hour and start <= number.start())
    if number.lastgroup == "version":
        return not part.endswith(".")
    return True
