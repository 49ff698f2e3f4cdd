"""Match a request with a recorded one, apart from the values that each run makes afresh."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from gatewright.runtime.gateway.volatile import Value, values_in

# How much of a text a message shows before and after the place where it differs.
_BEFORE = 30
_AFTER = 50
_ABSENT = object()


class Marked(NamedTuple):
    """A request, and what its run knew about the values in it."""

    body: object
    # The current dates and times, and the ids and paths that the run made.
    fresh: Collection[str]
    # The current dates and times that the case or the agent's files hold too.
    given: Collection[str]
    # Whether its ids must match after all, since they may come from a case that has changed.
    has_fixed_ids: bool = False


class Counterparts:
    """The values of one recorded trial, and those that stand for them in its replay."""

    def __init__(self) -> None:
        self._new_by_old: dict[str, str] = {}
        self._old_by_new: dict[str, str] = {}
        # Recorded dates that also came unchanged, so that a reply may mean either.
        self._unchanged: set[str] = set()

    def match(self, recorded: Marked, sent: Marked) -> bool:
        """Return whether the requests are the same, and if so keep the values that they pair."""
        if not recorded.fresh:
            return recorded.body == sent.body
        trial = self._copy()
        if next(trial._differences(recorded, sent), None):
            return False
        vars(self).update(vars(trial))
        return True

    def first_difference(self, recorded: Marked, sent: Marked) -> "RequestMismatch | None":
        return next(self._copy()._differences(recorded, sent), None)

    def count_differences(self, recorded: Marked, sent: Marked) -> int:
        return sum(1 for _ in self._copy()._differences(recorded, sent))

    def put_back(self, text: str) -> str:
        """Return a recorded reply with this run's values in place of the recorded ones."""
        changed = {
            old: new
            for old, new in self._new_by_old.items()
            if old != new and old not in self._unchanged
        }
        if not changed:
            return text
        choices = "|".join(map(re.escape, sorted(changed, key=len, reverse=True)))
        pattern = (
            rf"(?:(?<![0-9A-Za-z])|(?<=\\[nrt])|(?<=\dT))(?:{choices})(?:(?![0-9A-Za-z])|(?=T\d))"
        )
        return re.sub(pattern, lambda found: changed[found[0]], text)

    def _copy(self) -> "Counterparts":
        copy = Counterparts()
        vars(copy).update({name: value.copy() for name, value in vars(self).items()})
        return copy

    def _differences(self, recorded: Marked, sent: Marked) -> Iterator["RequestMismatch"]:
        for place, old, new in _leaves("", recorded.body, sent.body):
            old_text, new_text = _as_text(old), _as_text(new)
            if isinstance(old, str) != isinstance(new, str) or _ABSENT in (old, new):
                yield RequestMismatch(place, old_text, new_text)
            elif offsets := self._first_unpaired(old_text, new_text, recorded, sent):
                yield RequestMismatch(
                    place, _excerpt(old_text, offsets[0]), _excerpt(new_text, offsets[1])
                )

    def _first_unpaired(
        self, old: str, new: str, recorded: Marked, sent: Marked
    ) -> tuple[int, int] | None:
        """Pair the values of two texts in order. Return where they differ otherwise, if they do."""
        if old == new and not any(value in old for value in recorded.fresh):
            return None
        roots = [os.path.dirname(value) for value in recorded.fresh if value.startswith("/")]
        old_at = new_at = 0
        for was, now in zip(values_in(old, roots), values_in(new, roots), strict=False):
            if old[old_at : was.start] != new[new_at : now.start]:
                break
            if not self._pair(was, now, recorded, sent):
                return was.start, now.start
            old_at, new_at = was.end, now.end
        if old[old_at:] == new[new_at:]:
            return None
        same = len(os.path.commonprefix([old[old_at:], new[new_at:]]))
        return old_at + same, new_at + same

    def _pair(self, was: Value, now: Value, recorded: Marked, sent: Marked) -> bool:
        """Pair two values, if one may stand for the other."""
        if was.text != now.text and not _may_differ(was, now, recorded, sent):
            return False
        if was.is_unique:
            is_consistent = (
                self._new_by_old.setdefault(was.text, now.text) == now.text
                and self._old_by_new.setdefault(now.text, was.text) == was.text
            )
            return is_consistent
        if was.text == now.text:
            self._unchanged.add(was.text)
        else:
            self._new_by_old[was.text] = now.text
        return True


class RequestMismatch(NamedTuple):
    """A place in a request, and what the recorded request and this one have there."""

    place: str
    recorded: str
    sent: str

    def __str__(self) -> str:
        limit = _BEFORE + _AFTER + 2
        recorded, sent = (text if len(text) <= limit else f"{text[:limit]}…" for text in self[1:])
        return f"`{self.place}` was recorded as `{recorded}`, and is now `{sent}`"


def _may_differ(was: Value, now: Value, recorded: Marked, sent: Marked) -> bool:
    if was.text not in recorded.fresh or now.text not in sent.fresh:
        return False
    if was.kind == now.kind == "id":
        return not recorded.has_fixed_ids and _look_random(was.text, now.text)
    # A date of the case's that was edited, where each happened to be today's.
    return was.kind == now.kind and not (was.text in recorded.given and now.text in sent.given)


def _look_random(old: str, new: str) -> bool:
    """Return whether two ids may be draws of one generator, and not two numbers or two names."""
    both = (old + new).replace("-", "")
    if both.isdecimal() or len(old) != len(new):
        return False
    if re.fullmatch(r"(?i)[0-9a-f]+", both):
        return not both.isalpha()
    start = len(os.path.commonprefix([old, new]))
    differing = sum(one != other for one, other in zip(old, new, strict=True))
    return differing >= max(0.6 * (len(old) - start), 5)


def _leaves(place: str, old: object, new: object) -> Iterator[tuple[str, object, object]]:
    """Walk two JSON values side by side, down to what is not a mapping or a list in both."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in dict.fromkeys([*old, *new]):
            inner = f"{place}.{key}" if place else key
            yield from _leaves(inner, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif isinstance(old, list) and isinstance(new, list):
        for index in range(max(len(old), len(new))):
            pair = (each[index] if index < len(each) else _ABSENT for each in (old, new))
            yield from _leaves(f"{place}[{index}]", *pair)
    elif isinstance(old, str) or old != new:
        yield place, old, new


def texts_in(value: object) -> Iterator[str]:
    """Return the keys, the strings and the numbers of a JSON value, as they are compared."""
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    else:
        yield _as_text(value)


def _as_text(value: object) -> str:
    if value is _ABSENT:
        return "(absent)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _excerpt(text: str, offset: int) -> str:
    start = max(offset - _BEFORE, 0)
    end = offset + _AFTER
    shown = text[start:end].replace("\n", "\\n")
    return f"{'…' if start else ''}{shown}{'…' if end < len(text) else ''}"
