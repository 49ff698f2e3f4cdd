"""Match a request with a recorded one, apart from the values that each run makes afresh."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from gatewright.runtime.gateway.recording.volatile import VolatileValue, find_volatile_values
from gatewright.runtime.records.redaction.json_texts import any_of_pattern

# How many characters of a text a message shows before and after the place where it differs.
_CONTEXT_BEFORE = 30
_CONTEXT_AFTER = 50
# Two random ids differ in at least this share of what follows their prefix, and this many places.
_MIN_DIFFERING_SHARE = 0.6
_MIN_DIFFERING_CHARACTERS = 5
# A value is a whole word. It may follow an escape such as `\n`, or lie on either side of ISO's `T`.
_VALUE_START = r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt])|(?<=\dT))"
_VALUE_END = r"(?:(?![0-9A-Za-z])|(?=T\d))"
# Stands for a key or an item that only one of two requests has.
_ABSENT = object()


class MarkedRequest(NamedTuple):
    """The body of a request, and what its run knew about the values in it."""

    body: Any
    # The current dates and times, and the ids and paths that the run made.
    fresh: Collection[str]
    # The current dates and times that the case or the agent's files hold too.
    given: Collection[str]
    # Whether its ids must match after all, since they may come from a case that has changed.
    has_fixed_ids: bool = False


class RequestMismatch(NamedTuple):
    """A place in a request, and what the recorded request and this one have there."""

    place: str
    recorded: str
    sent: str

    def __str__(self) -> str:
        shown = self.shortened()
        return describe_change(f"`{self.place}` was recorded as", shown.recorded, shown.sent)

    def shortened(self) -> "RequestMismatch":
        """Return it with no text longer than an excerpt."""
        return RequestMismatch(self.place, _shorten(self.recorded), _shorten(self.sent))


def describe_change(opening: str, before: str, after: str) -> str:
    """Return what a place in a request held and now holds, on one line."""
    return f"{opening} `{before}`, and is now `{after}`".replace("\n", "\\n")


class ValueMapping:
    """The fresh values of one recorded trial, and those that stand for them in its replay."""

    def __init__(self) -> None:
        self._pairs = _ValuePairs()

    def match(self, recorded: MarkedRequest, sent: MarkedRequest) -> bool:
        """Return whether the requests are the same, and if so keep the values that they pair."""
        if not recorded.fresh:
            return bool(recorded.body == sent.body)
        pairs = self._pairs.copy()
        if next(_find_mismatches(recorded, sent, pairs), None):
            return False
        self._pairs = pairs
        return True

    def first_mismatch(
        self, recorded: MarkedRequest, sent: MarkedRequest
    ) -> RequestMismatch | None:
        """Return the first place where the requests differ, and keep no pair."""
        return next(_find_mismatches(recorded, sent, self._pairs.copy()), None)

    def count_mismatches(self, recorded: MarkedRequest, sent: MarkedRequest) -> int:
        """Return the number of places where the requests differ, and keep no pair."""
        return sum(1 for _ in _find_mismatches(recorded, sent, self._pairs.copy()))

    def substitute(self, text: str) -> str:
        """Return a recorded reply with this run's values in place of the recorded ones."""
        replacements = self._pairs.replacements()
        if not replacements:
            return text
        pattern = f"{_VALUE_START}(?:{any_of_pattern(replacements)}){_VALUE_END}"
        return re.sub(pattern, lambda match: replacements[match[0]], text)


def compared_texts(value: object) -> Iterator[str]:
    """Yield the keys, the strings and the numbers of a JSON value, as they are compared."""
    if isinstance(value, Mapping):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from compared_texts(item)
    else:
        yield as_text(value)


@dataclass
class _ValuePairs:
    """Which value of the replay (new) stands for which of the recording (old)."""

    new_by_old: dict[str, str] = field(default_factory=dict)
    old_by_new: dict[str, str] = field(default_factory=dict)
    # Recorded dates that also came unchanged, so that a reply may mean either.
    unchanged: set[str] = field(default_factory=set)

    def copy(self) -> "_ValuePairs":
        return _ValuePairs(dict(self.new_by_old), dict(self.old_by_new), set(self.unchanged))

    def add(self, old: VolatileValue, new: VolatileValue) -> bool:
        """Pair two values. Return False if either is an id or a path that has another partner."""
        if old.is_unique:
            if self.new_by_old.setdefault(old.text, new.text) != new.text:
                return False
            return self.old_by_new.setdefault(new.text, old.text) == old.text
        if old.text == new.text:
            self.unchanged.add(old.text)
        else:
            self.new_by_old[old.text] = new.text
        return True

    def replacements(self) -> dict[str, str]:
        return {
            old: new
            for old, new in self.new_by_old.items()
            if old != new and old not in self.unchanged
        }


class _Leaf(NamedTuple):
    """A place in two requests, below which they cannot be walked side by side."""

    place: str
    old: object
    new: object


def _find_mismatches(
    recorded: MarkedRequest, sent: MarkedRequest, pairs: _ValuePairs
) -> Iterator[RequestMismatch]:
    """Yield each place where the requests differ, and add to `pairs` on the way."""
    for place, old, new in _leaves("", recorded.body, sent.body):
        old_text = as_text(old)
        new_text = as_text(new)
        if isinstance(old, str) != isinstance(new, str) or _ABSENT in (old, new):
            yield RequestMismatch(place, old_text, new_text)
            continue
        offsets = _first_difference(old_text, new_text, recorded, sent, pairs)
        if offsets:
            old_offset, new_offset = offsets
            yield RequestMismatch(
                place, _excerpt(old_text, old_offset), _excerpt(new_text, new_offset)
            )


def _first_difference(
    old_text: str, new_text: str, recorded: MarkedRequest, sent: MarkedRequest, pairs: _ValuePairs
) -> tuple[int, int] | None:
    """Pair the values of two texts in order. Return the offsets at which they differ otherwise."""
    if old_text == new_text and not any(value in old_text for value in recorded.fresh):
        return None
    scratch_roots = [os.path.dirname(value) for value in recorded.fresh if value.startswith("/")]
    old_values = find_volatile_values(old_text, scratch_roots)
    new_values = find_volatile_values(new_text, scratch_roots)
    old_offset = 0
    new_offset = 0
    for old, new in zip(old_values, new_values, strict=False):
        if old_text[old_offset : old.start] != new_text[new_offset : new.start]:
            break
        if not (_may_stand_for(old, new, recorded, sent) and pairs.add(old, new)):
            return old.start, new.start
        old_offset = old.end
        new_offset = new.end

    old_rest = old_text[old_offset:]
    new_rest = new_text[new_offset:]
    if old_rest == new_rest:
        return None
    common_length = len(os.path.commonprefix([old_rest, new_rest]))
    return old_offset + common_length, new_offset + common_length


def _may_stand_for(
    old: VolatileValue, new: VolatileValue, recorded: MarkedRequest, sent: MarkedRequest
) -> bool:
    """Return whether the new value may stand for the recorded one."""
    if old.text == new.text:
        return True
    if old.kind != new.kind or old.text not in recorded.fresh or new.text not in sent.fresh:
        return False
    if old.kind == "id":
        return not recorded.has_fixed_ids and _look_random(old.text, new.text)
    # A date of the case's that was edited, where each happened to be today's.
    is_edited_date = old.text in recorded.given and new.text in sent.given
    return not is_edited_date


def _look_random(old: str, new: str) -> bool:
    """Return whether two ids may be draws of one generator, and not two numbers or two names."""
    characters = (old + new).replace("-", "")
    if characters.isdecimal() or len(old) != len(new):
        return False
    if re.fullmatch(r"(?i)[0-9a-f]+", characters):
        return not characters.isalpha()
    random_length = len(old) - len(os.path.commonprefix([old, new]))
    differing = sum(left != right for left, right in zip(old, new, strict=True))
    return differing >= max(_MIN_DIFFERING_SHARE * random_length, _MIN_DIFFERING_CHARACTERS)


def _leaves(place: str, old: object, new: object) -> Iterator[_Leaf]:
    """Walk two JSON values side by side. Yield every string, and all else that differs."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in dict.fromkeys([*old, *new]):
            inner_place = f"{place}.{key}" if place else key
            yield from _leaves(inner_place, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif isinstance(old, list) and isinstance(new, list):
        for index, (old_item, new_item) in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            yield from _leaves(f"{place}[{index}]", old_item, new_item)
    elif isinstance(old, str) or old != new:
        yield _Leaf(place, old, new)


def as_text(value: object) -> str:
    """Return a part of a request as it is compared and quoted."""
    if value is _ABSENT:
        return "(absent)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _excerpt(text: str, offset: int) -> str:
    start = max(offset - _CONTEXT_BEFORE, 0)
    end = offset + _CONTEXT_AFTER
    excerpt = text[start:end]
    if start > 0:
        excerpt = f"…{excerpt}"
    if end < len(text):
        excerpt = f"{excerpt}…"
    return excerpt


def _shorten(text: str) -> str:
    """Cut a text to the length of an excerpt with both its ellipses."""
    limit = _CONTEXT_BEFORE + _CONTEXT_AFTER + 2
    return text if len(text) <= limit else f"{text[:limit]}…"
