"""Takes LaTeX, Markdown, HTML and other scripts' digits out of the way of the reader of numbers."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

# Stands where a character was removed, so that all the others keep their places.
_REMOVED = "\0"
# Every space that is typeset inside a number becomes this one.
THIN_SPACE = "\u202f"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"

_PLAIN_CHARACTERS = {
    "-": "−–‐‑‒﹣－",
    "/": "⁄∕／",
    "'": "’ʼ٬",
    ".": "．",
    ":": "：",
    "%": "％٪",
    "·": "⋅",
    "[": "［",
    "]": "］",
    THIN_SPACE: "\xa0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u205f",
}
_TO_PLAIN = {ord(other): plain for plain, others in _PLAIN_CHARACTERS.items() for other in others}
_TO_SUPERSCRIPT = str.maketrans("-0123456789", f"⁻{SUPERSCRIPTS}")
_INVISIBLE = (
    "[\xad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]"
)


class _Rule(NamedTuple):
    # A text that lacks this is not searched.
    needs: str
    pattern: re.Pattern[str]
    replace: Callable[[re.Match[str]], str]


def _becomes(needs: str, pattern: str, plain: str | Callable[[str], str]) -> _Rule:
    """Return a rule that puts something no longer in the place of each match."""

    def replace(match: re.Match[str]) -> str:
        replacement = plain if isinstance(plain, str) else plain(match[0])
        return replacement.ljust(len(match[0]), _REMOVED)

    return _Rule(needs, re.compile(pattern), replace)


def _unwraps(needs: str, pattern: str) -> _Rule:
    """Return a rule that keeps only the group `inner` of each match."""

    def replace(match: re.Match[str]) -> str:
        opening = _REMOVED * (match.start("inner") - match.start())
        return (opening + match["inner"]).ljust(len(match[0]), _REMOVED)

    return _Rule(needs, re.compile(pattern), replace)


_UNICODE_RULES = (
    _becomes("", _INVISIBLE, ""),
    _becomes("", r"[^\D0-9]", lambda digit: str(unicodedata.decimal(digit))),
    _becomes("—", r"(?<![^\s(])—(?=\d)", "-"),
    # Chinese and Japanese put this comma between clauses too, with no space after it.
    _becomes("，", r"(?<=\d)，(?=\d{3}(?!\d))", ","),
)
_EMPHASISED = r"(?P<inner>[^\s*_`](?:[^\n*_`]{0,200}+(?<!\s)))"
_RULES = (
    _unwraps("{", r"(?<=\d)\{(?P<inner>[,.'])\}"),
    _becomes("\\", r"\\(?:!|left\b|right\b|displaystyle\b ?|(?=[$%]))", ""),
    _becomes("\\", r"(?<!\\) ?\\(?:[,;: ]|thinspace\b) ?", THIN_SPACE),
    _becomes("\\", r"\\(?:times|cdot)(?![a-z])", "×"),
    _becomes("\\", r"\\(?:approx|sim|[lg]eq?|to|q?quad)(?![a-z])", "="),
    _becomes("\\", r"\\over(?![a-z])", "/"),
    _becomes("\\", r"\\pi(?![a-z])", "π"),
    _becomes("\\", r"\\sqrt(?![a-z])", "√"),
    _becomes("\\", r"\^(?:\\circ|\{\\circ\})", "°"),
    # Between plain numbers, a tilde marks a range.
    _becomes("~", r"(?<=\d)~(?=0\d\d|\d{3}(?:~\d{3}){0,9}[\d.,\0]{0,9}[$}\\])", THIN_SPACE),
    _becomes("-", r"(?:(?<=[={$])|(?<== ))- (?=[\d\\])", "-"),
    _unwraps("\\", r"\\(?:text[a-z]{0,6}|math[a-z]{2}|[mf]box|num)\{(?P<inner>[^{}]{0,200}+)\}"),
    _unwraps("\\", r"(?<![\d\0])\\boxed\{(?P<inner>[^{}]{0,200}+)\}"),
    _becomes("&", r"&(?:nbsp|thinsp|#160|#8201|#8239);", THIN_SPACE),
    _becomes("<", r"</?(?:b|i|em|strong)>", ""),
    _becomes("<", r"<sup>[-\d, ]{1,20}</sup>", lambda tag: tag[5:-6].translate(_TO_SUPERSCRIPT)),
    _becomes("<", r"</?sup>", ""),
    # The stars of `2*3*4` and `x**2+y**2` are arithmetic.
    _unwraps("**", rf"(?<![\w)])(\*{{2,3}}){_EMPHASISED}\1"),
    _unwraps("**", rf"(\*{{2,3}}){_EMPHASISED}\1(?![\w(])"),
    _unwraps("*", rf"(?<![\w)*])\*{_EMPHASISED}\*(?![\w(*])"),
    _unwraps("_", rf"(?<!\w)(_{{1,3}}){_EMPHASISED}\1(?!\w)"),
    # These are footnotes, since nobody raises a year to a power, or anything to the first.
    _becomes("", rf"(?:(?<=\d{{4}})|(?<=,\d{{3}}))[{SUPERSCRIPTS}]+|(?<=\d)¹(?!\w)", "†"),
)


class PlainText:
    """A text without its markup, which knows where each character went."""

    def __init__(self, written: str) -> None:
        marked = written.replace(_REMOVED, " ")
        if not marked.isascii():
            marked = _apply(_UNICODE_RULES, marked.translate(_TO_PLAIN))
        self._marked = _apply(_RULES, marked)
        self.text = self._marked.replace(_REMOVED, "")

    def index_of(self, written_index: int) -> int:
        """Return the place in `text` of a place in the text as it was written."""
        return written_index - self._marked.count(_REMOVED, 0, written_index)


def _apply(rules: tuple[_Rule, ...], text: str) -> str:
    for rule in rules:
        if rule.needs in text:
            text = rule.pattern.sub(rule.replace, text)
    return text
