"""Folds the characters that a reader cannot see, or cannot tell from a space or a hyphen."""

import re
import string
from collections.abc import Collection

from gatewright.spec.patterns import lazy_regex

# Unicode's default ignorable code points, and the control characters that print as nothing.
_INVISIBLE = (
    r"\x00-\x08\x0e-\x1a\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_SPACES = (
    "\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f"
    "\u2800\u3000"
)
_LINE_BREAKS = "\x85\u2028\u2029"
_HYPHENS = "\u02d7\u058a\u05be\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212\ufe58\ufe63\uff0d"
_PLAIN_FORMS = (
    dict.fromkeys(_SPACES, " ") | dict.fromkeys(_LINE_BREAKS, "\n") | dict.fromkeys(_HYPHENS, "-")
)
_FOLDABLE = lazy_regex(f"[{_INVISIBLE}{''.join(_PLAIN_FORMS)}]")

_EMOJI = r"[\u2190-\u2bff\U0001f000-\U0001faff]"
# The places in which such a character does change what a reader sees.
_MEANINGFUL = (
    # A joiner makes one picture of two emoji.
    rf"(?:(?<={_EMOJI})|(?<={_EMOJI}\ufe0f))\u200d(?={_EMOJI})",
    # Tags tell the flag of Scotland from that of Wales.
    r"(?<=\U0001f3f4)[\U000e0030-\U000e007a]{3,7}\U000e007f",
    # A selector is part of a digit's keycap.
    r"\ufe0f(?=\u20e3)",
    # A long dash between punctuation and a number is no minus sign.
    r"(?<=[^\w\s(])[\u2014\u2015](?=\d)",
)
_FOLDABLE_IN_CONTEXT = (
    f"(?={_FOLDABLE.pattern})(?:(?P<meaningful>{'|'.join(_MEANINGFUL)})|{_FOLDABLE.pattern})"
)


def fold_characters(text: str, keep: Collection[str] = ()) -> str:
    """Return the text without invisible characters, and with plain spaces and hyphens.

    The characters in `keep` stay as they are.
    """
    if not _FOLDABLE.search(text):
        return text

    def replacement(match: re.Match[str]) -> str:
        found = match[0]
        if match["meaningful"] or found in keep:
            return found
        return _PLAIN_FORMS.get(found, "")

    return re.sub(_FOLDABLE_IN_CONTEXT, replacement, text)


def strip_invisible(text: str) -> str:
    """Return the text without the white space and the invisible characters at its ends."""
    text = text.strip()
    if not (_FOLDABLE.match(text) or _FOLDABLE.match(text[-1:])):
        return text
    unseen = foldable_characters(text).difference(_HYPHENS)
    return text.strip("".join(unseen) + string.whitespace)


def foldable_characters(text: str) -> set[str]:
    """Return the invisible characters and the variants of spaces and hyphens in the text."""
    return set(_FOLDABLE.findall(text))


def is_only_foldable(text: str) -> bool:
    """Return whether the text is nothing but such characters, as a ban on the em dash is.

    A check with such a text is about those very characters, so it must not fold them.
    """
    return bool(_FOLDABLE.search(text)) and not _FOLDABLE.sub("", text).strip()
