"""Decide which of the dates and times in a request are those of the present run."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from gatewright.runtime.gateway.recording.volatile import MONTH_NAMES, VolatileValue

_WEEKDAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_NAMED_ZONE = re.compile(
    r"\b(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)(?:/[\w+-]+){1,2}"
)
# The words before a weekday that say it is today's, and how far back they are looked for.
_TODAY_IS = re.compile(r"(?i)(day|day of( the)? week|\bit)( is|'s|:) $")
_TODAY_IS_LENGTH = 24
# An agent may have read the clock a little before the run's own start was noted.
_SLACK_SECONDS = 5
# How many characters may lie between a date and its weekday, as a time and a zone do.
_MAX_WEEKDAY_DISTANCE = 32
# The digits of a Unix time that count whole seconds.
_EPOCH_DIGITS = 10


class RunClock:
    """Says which dates and times are those of the present run, in the zones that it may use."""

    def __init__(self, started: float, texts_naming_zones: Iterable[str]) -> None:
        self._started = started - _SLACK_SECONDS
        # None is the machine's own zone.
        self._zones: list[tzinfo | None] = [UTC, None, *_zones_named_in(texts_naming_zones)]

    def current_texts(self, values: list[VolatileValue], text: str) -> set[str]:
        """Return the texts of those values in `text` that tell the present date or time."""
        days = self._days()
        weekdays = {_WEEKDAY_NAMES[day.weekday()] for day in days}
        dates = [value for value in values if value.kind == "date" and _is_one_of(value.text, days)]
        current = {value.text for value in dates}
        for value in values:
            if value.kind == "weekday":
                is_current = value.text[:3] in weekdays and _means_today(value, dates, text)
            else:
                is_current = self._is_now(value)
            if is_current:
                current.add(value.text)
        return current

    def _days(self) -> set[date]:
        """Return the days on which the run started and has got to, in any of its zones."""
        days = set()
        for zone in self._zones:
            start, now = self._span(zone)
            days.add(start.date())
            days.add(now.date())
        return days

    def _span(self, zone: tzinfo | None) -> tuple[datetime, datetime]:
        """Return the run's start and the present, as a clock in this zone shows them."""
        start = datetime.fromtimestamp(self._started, zone)
        now = datetime.fromtimestamp(time.time() + 1, zone)
        return start.replace(tzinfo=None), now.replace(tzinfo=None)

    def _is_now(self, value: VolatileValue) -> bool:
        if value.kind == "epoch":
            return self._started <= int(value.text[:_EPOCH_DIGITS]) <= time.time() + 1
        if value.kind == "stamp":
            return any(_is_stamp_within(value.text, *self._span(zone)) for zone in self._zones)
        if value.kind == "time":
            zones = list(self._zones)
            stated_zone = _zone_stated_in(value.text)
            if stated_zone:
                zones.append(stated_zone)
            return any(_is_time_within(value.text, *self._span(zone)) for zone in zones)
        return False


def _zones_named_in(texts: Iterable[str]) -> list[tzinfo]:
    names = set()
    for text in texts:
        names.update(_NAMED_ZONE.findall(text))
    zones: list[tzinfo] = []
    for name in names:
        with suppress(LookupError, ValueError, OSError):
            zones.append(ZoneInfo(name))
    return zones


def _is_one_of(date_text: str, days: set[date]) -> bool:
    """Return whether a date, in any usual order of its parts, is one of these days."""
    if date_text.isdecimal():
        return any(date_text in (f"{day:%Y%m%d}", f"{day:%Y}") for day in days)
    numbers = _date_numbers(date_text)
    return any(numbers in _usual_orders(day) for day in days)


def _date_numbers(date_text: str) -> tuple[int, ...]:
    """Return the parts of a date in their order, with a month's name as its number."""
    title_cased = re.sub(r"[A-Z]{3,}", lambda word: word[0].title(), date_text)
    numbers = []
    for part in re.findall(r"\d+|(?<![A-Za-z])[A-Z][a-z]{2}", title_cased):
        if part.isdecimal():
            numbers.append(int(part))
        else:
            numbers.append(MONTH_NAMES.index(part) + 1)
    return tuple(numbers)


def _usual_orders(day: date) -> Iterator[tuple[int, ...]]:
    yield day.year, day.month, day.day
    yield day.year, day.month
    yield day.month, day.year
    for order in ((day.day, day.month), (day.month, day.day)):
        yield order
        yield (*order, day.year)
        yield (*order, day.year % 100)


def _means_today(weekday: VolatileValue, dates: list[VolatileValue], text: str) -> bool:
    """Return whether a weekday stands beside today's date, or is said to be today."""
    for today in dates:
        distance = max(today.start - weekday.end, weekday.start - today.end)
        if 0 <= distance <= _MAX_WEEKDAY_DISTANCE:
            return True
    words_before = text[max(weekday.start - _TODAY_IS_LENGTH, 0) : weekday.start]
    return _TODAY_IS.search(words_before) is not None


def _zone_stated_in(time_text: str) -> tzinfo | None:
    match = re.search(r"([+-])([01]\d):?([0-5]\d)", time_text)
    if match is None:
        return None
    sign, hours, minutes = match.groups()
    offset = timedelta(hours=int(hours), minutes=int(minutes))
    return timezone(offset if sign == "+" else -offset)


def _is_stamp_within(stamp: str, start: datetime, end: datetime) -> bool:
    """Return whether a date with its time, to the minute, lies between two moments."""
    if "," in stamp:
        # The arguments of a `datetime`, which are not padded.
        digits = "".join(part.strip().zfill(2) for part in stamp.split(",")[:5])
    else:
        digits = re.sub(r"\D", "", stamp)[: len("YYYYmmddHHMM")]
    return f"{start:%Y%m%d%H%M}" <= digits <= f"{end:%Y%m%d%H%M}"


def _is_time_within(time_text: str, start: datetime, end: datetime) -> bool:
    """Return whether a time of day, to the minute, lies between two moments."""
    numbers = re.findall(r"\d+", time_text)
    hour = int(numbers[0])
    minute = int(numbers[1])
    half_of_day = re.search(r"(?i)([ap])m", time_text)
    if half_of_day:
        hour %= 12
        if half_of_day[1].lower() == "p":
            hour += 12
    if hour > 23 or minute > 59:
        return False
    first_minute = start.replace(second=0, microsecond=0)
    moment = first_minute.replace(hour=hour, minute=minute)
    if moment < first_minute:
        moment += timedelta(days=1)
    return moment <= end
