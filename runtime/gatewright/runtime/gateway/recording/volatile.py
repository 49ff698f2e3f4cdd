"""Find the values in a request that differ from run to run: the date, the time, ids and paths."""

import re
import tempfile
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = (
    rf"(?=[A-Z])(?i:(?:{'|'.join(MONTH_NAMES)})(?:uary|ruary|ch|il|e|y|ust|tember|t|[oe]m?ber)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATES = (
    # 2026-01-05, and 2026-01
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"20\d\d-[01]\d(?![-\d])",
    # date(2026, 1, 5)
    r"(?<=date\()20\d\d, \d\d?, \d\d?",
    # 05/01/2026, and 1-5-26
    r"\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)",
    r"\d{4}年\d\d?月\d\d?日",
    # 20260105, unless it starts a UUID
    r"20\d\d[01]\d[0-3]\d(?!-[0-9a-f]{4}-)",
    # 5th of January 2026
    rf"{_DAY}(?: of |[ -]){_MONTH}(?:,?[ -]\d{{4}})?",
    # 2026-Jan-05, and Jan-05-2026
    rf"\d{{4}}-{_MONTH}-\d\d?|{_MONTH}-\d\d?-\d{{4}}",
    # January 2026
    rf"{_MONTH} \d{{4}}",
    # The year is 2026
    r"(?:(?<=[Yy]ear is )|(?<=[Yy]ear: ))20\d\d",
    # Jan. 5, 2026
    rf"{_MONTH}\.? +{_DAY}(?:,? \d{{4}})?",
)
# A time may be followed by its zone, and by the year as `date` and `ctime` print it.
_TIME = (
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:[ \u202f]?[AaPp][Mm])?"
    r"(?:Z|(?: ?(?:GMT|UTC))? ?[+-]\d\d:?\d\d(?![:\d])| [A-Z]{2,4}T| UTC)?(?: 20\d\d(?![-/.]\d))?"
)
# A date and a time in one word, as in the name of a file, or as Python shows a `datetime`.
_STAMP = (
    r"20\d\d[-_]?[01]\d[-_]?[0-3]\d[-_T]?[0-2]\d[-_]?[0-5]\d(?!-[0-9a-f]{4}-)"
    r"(?:[-_]?[0-5]\d(?:[-_.]?\d{3,6})?)?Z?"
    r"|(?<=datetime\()20\d\d(?:, \d+){4,6}"
)
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_OTHER_IDS = (
    # The start of a UUID, and a hash.
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){1,3}",
    r"[0-9a-f]{6,64}|[0-9A-F]{6,32}",
    # A ULID, the name of a temporary file, and the random part of an id such as `req_vw3…`.
    r"[0-7][0-9A-HJKMNP-TV-Z]{25}",
    r"tmp[a-z0-9_]{8}",
    r"(?<=[a-z][_-])(?=[a-z]{0,31}\d)[0-9a-z]{16,32}",
)
# A name such as `declinedByIssuer`, in which each word has a vowel.
_WORD = r"(?=[AEIOU]|.[a-z]{0,3}[aeiouy]|[aeiouy])[A-Z]?[a-z]{2,24}+|By|I[dfns]|O[fnr]|To|A[st]|No"
_CAMEL_CASE_NAME = rf"(?:(?:{_WORD})[_-]{{0,2}}){{1,16}}+(?![\w-])"
# An id in mixed case, as `secrets.token_urlsafe` and nanoid make them.
_MIXED_CASE_ID = (
    r"(?=[\w-]{16})(?=[\w-]{0,62}?[a-z][\d_]*[A-Z]|[\w-]{0,62}?[A-Z]{2}[a-z])"
    rf"(?!{_CAMEL_CASE_NAME})[\w-]{{16,64}}"
)
# A name that `tempfile` made in a folder of the agent's own.
_RANDOM_NAME_BELOW = r"(?:[\w.-]+/){1,8}?(?:tmp|[\w-]{0,64}[-_.])[a-z0-9_]{8}(?![\w-])"
# A value starts a word, or follows an escape such as `\n` in the text of JSON.
_START = r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt]))"
_END = r"(?![0-9A-Za-z])"
_MAX_CACHED_LENGTH = 20_000


class VolatileValue(NamedTuple):
    """A part of a text that is shaped like something which changes."""

    # The name of its group in the pattern: date, time, stamp, weekday, epoch, id or path.
    kind: str
    text: str
    start: int
    end: int

    @property
    def is_unique(self) -> bool:
        """Return whether it names one thing. Two readings of a clock may be equal by chance."""
        return self.kind in ("id", "path")


def find_volatile_values(text: str, scratch_roots: Iterable[str] = ()) -> list[VolatileValue]:
    """Return the dates, times, ids and scratch paths in a text, whether or not they are current."""
    roots = {tempfile.gettempdir(), "/tmp", *scratch_roots}
    longest_first = tuple(sorted(roots, key=len, reverse=True))
    if len(text) > _MAX_CACHED_LENGTH:
        return _find(text, longest_first)
    # Each request of a conversation repeats the texts of those before it.
    return _find_cached(text, longest_first)


def _find(text: str, scratch_roots: tuple[str, ...]) -> list[VolatileValue]:
    values = []
    for match in _pattern(scratch_roots).finditer(text):
        if match.lastgroup:
            values.append(VolatileValue(match.lastgroup, match[0], match.start(), match.end()))
    return values


_find_cached = lru_cache(maxsize=1024)(_find)


@lru_cache(maxsize=16)
def _pattern(scratch_roots: tuple[str, ...]) -> re.Pattern[str]:
    """Return the pattern of all values, with a named group for each kind."""
    roots = "|".join(map(re.escape, scratch_roots))
    choices = (
        # Encoded files are passed over whole, or pieces of them would look like ids.
        r"base64,[0-9A-Za-z+/]+|(?=[0-9A-Za-z+/]{100})[0-9A-Za-z+/]+",
        rf"(?P<path>(?:{roots})/(?:{_RANDOM_NAME_BELOW}|[\w.-]*[\w-]))",
        rf"(?P<stamp>{_STAMP}){_END}",
        rf"(?P<date>{'|'.join(_DATES)})(?:{_END}|(?=T\d))",
        rf"(?P<weekday>(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?){_END}",
        rf"(?P<epoch>[12]\d{{9}}(?:\d{{3}}){{0,3}}(?:\.\d+)?){_END}",
        rf"(?P<id>{'|'.join([_UUID, _MIXED_CASE_ID, *_OTHER_IDS])}){_END}",
    )
    times = rf"(?:{_START}|(?<=\dT))(?P<time>{_TIME})(?!\d)"
    return re.compile(rf"{times}|{_START}(?:{'|'.join(choices)})", re.ASCII)
