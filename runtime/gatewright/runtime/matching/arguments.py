"""Compare a call's arguments with those expected, by type."""

import json
import math
import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from gatewright.runtime.matching.pairing import best_pairs
from gatewright.runtime.matching.words import fold
from gatewright.spec.calls import is_rule

_ABSENT: Any = object()
_REORDERED, _CONTAINED = 0.9, 0.7
_PLAIN_WORD = re.compile(r"[^\W_]+(['-][^\W_]+)*|\d+(\.\d+)*")
_NEGATIONS = {"no", "not", "never", "don't", "without", "except", "non", "isn't", "cannot"}
_FUZZY_THRESHOLD = 0.8
_SHOWN = 120


class Likeness(NamedTuple):
    score: float
    # Empty if the value is acceptable, though it may score below 1.
    differences: tuple[str, ...] = ()


_SAME = Likeness(1)


@dataclass(frozen=True)
class Comparer:
    is_text_loose: bool
    allows_extras: bool
    ignores_case: bool = False

    def arguments(
        self, expected: Mapping[str, Any], actual: Any, rules: Mapping[str, str | float]
    ) -> Likeness:
        """The score is the mean over the arguments."""
        actual = decoded(actual)
        if not isinstance(actual, Mapping):
            return Likeness(0, (f"the arguments are no mapping: {_shown(actual)}",))
        expected = {key: _ruled(value, rules.get(key)) for key, value in expected.items()}
        ignored = {key for key, rule in rules.items() if rule == "ignore"}
        parts = self._keys(
            "", *({k: s[k] for k in s if k not in ignored} for s in (expected, actual))
        )
        score = sum(part.score for part in parts) / len(parts) if parts else 1
        return Likeness(score, _all(parts).differences)

    def _keys(
        self, at: str, expected: Mapping[str, Any], actual: Mapping[str, Any]
    ) -> list[Likeness]:
        parts = [
            self._value(f"{at}{key}", value, actual.get(key, _ABSENT))
            for key, value in expected.items()
            if not (is_rule(value) and "$ignore" in value)
        ]
        extras = () if self.allows_extras else (key for key in actual if key not in expected)
        return parts + [Likeness(0, (f"{at}{k}: unexpected {_shown(actual[k])}",)) for k in extras]

    def _value(self, at: str, expected: Any, actual: Any) -> Likeness:
        if is_rule(expected):
            return self._rule(at, expected, actual)
        if isinstance(expected, Mapping) and isinstance(actual, Mapping):
            return _all(self._keys(f"{at}.", expected, actual))
        if _is_list(expected) and _is_list(actual) and len(expected) == len(actual):
            pairs = enumerate(zip(expected, actual, strict=True))
            return _all([self._value(f"{at}[{n}]", *pair) for n, pair in pairs])
        if isinstance(expected, str) and isinstance(actual, str):
            score = self._text(expected, actual)
        elif _is_number(expected) and _is_number(actual):
            is_whole = isinstance(expected, int) and isinstance(actual, int)
            score = expected == actual or (not is_whole and _within(expected, actual, 0, 1e-12))
        else:
            score = type(expected) is type(actual) and expected == actual
        return Likeness(float(score)) if score else _miss(at, _shown(expected), actual)

    def _text(self, expected: str, actual: str) -> float:
        if expected == actual:
            return 1
        if (self.is_text_loose or self.ignores_case) and fold(expected) == fold(actual):
            return 1
        if not self.is_text_loose:
            return 0
        wanted, found = _words(expected), _words(actual)
        if not (wanted and found and wanted <= found) or _NEGATIONS & (found - wanted).keys():
            return 0
        # A figure means what its place says: `1 to 2` is not `2 to 1`, nor `10` `10 000`.
        if _figures(expected) and _figures(expected) != _figures(actual):
            return 0
        return _REORDERED if wanted == found else _CONTAINED

    def _rule(self, at: str, rule: Mapping[str, Any], actual: Any) -> Likeness:
        if "$ignore" in rule or (actual is _ABSENT and rule.get("$optional")):
            return _SAME
        if "$exact" in rule:
            return Comparer(False, False)._value(at, rule["$exact"], actual)
        if "$one_of" in rule:
            strict = replace(self, is_text_loose=False, ignores_case=self.is_text_loose)
            tried = (strict._value(at, each, actual) for each in rule["$one_of"])
            best = max((each for each in tried if not each.differences), default=None)
            return best or _miss(at, f"one of {_shown(rule['$one_of'])}", actual)
        if "$any_order" in rule:
            return self._unordered(at, rule["$any_order"], actual)
        if "$number" in rule:
            allowed = rule.get("$tolerance", 0), rule.get("$relative_tolerance", 0)
            is_near = _is_number(actual) and _within(rule["$number"], actual, *allowed)
            return _SAME if is_near else _miss(at, f"about {rule['$number']}", actual)
        from rapidfuzz.fuzz import token_sort_ratio

        texts = rule["$fuzzy"], actual
        ratio = token_sort_ratio(*map(fold, texts)) / 100 if isinstance(actual, str) else -1
        if ratio >= rule.get("$threshold", _FUZZY_THRESHOLD):
            return Likeness(ratio)
        return _miss(at, f"like {_shown(rule['$fuzzy'])}", actual)

    def _unordered(self, at: str, expected: Sequence[Any], actual: Any) -> Likeness:
        if _is_list(actual) and len(actual) == len(expected):
            table = [[self._value(at, wanted, found) for found in actual] for wanted in expected]
            pairs = best_pairs([[worth(each) for each in row] for row in table])
            if not (whole := _all([table[row][column] for row, column in pairs])).differences:
                return whole
        return _miss(at, f"{_shown(expected)} in any order", actual)


def worth(likeness: Likeness) -> float:
    """To a matching: an acceptable pair counts for more than several near misses."""
    return 1 + likeness.score + 100 * (not likeness.differences)


def decoded(arguments: Any) -> Any:
    """Models send arguments as JSON text, and send none as null or nothing."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments or "null")
    return {} if arguments is None else arguments


def _ruled(value: Any, rule: str | float | None) -> Any:
    """A rule in the value itself wins over the tool's."""
    if rule == "exact" and not is_rule(value):
        return {"$exact": value}
    if rule == "fuzzy" and isinstance(value, str):
        return {"$fuzzy": value}
    return (
        {"$number": value, "$tolerance": rule} if _is_number(rule) and _is_number(value) else value
    )


def _all(parts: Sequence[Likeness]) -> Likeness:
    differences = tuple(each for part in parts for each in part.differences)
    return Likeness(min((part.score for part in parts), default=1), differences)


def _miss(at: str, wanted: str, actual: Any) -> Likeness:
    found = "is missing" if actual is _ABSENT else f"!= {_shown(actual)}"
    return Likeness(0, (f"{at}: {wanted} {found}",))


def _within(expected: float, actual: float, absolute: float, relative: float) -> bool:
    """In exact arithmetic, so that 0.4 is within 0.1 of 0.3."""
    figures = expected, actual, absolute, relative
    if not all(isinstance(each, int) or math.isfinite(each) for each in figures):
        return False
    wanted, found, distance, share = (Fraction(str(each)) for each in figures)
    return abs(found - wanted) <= max(distance, share * abs(wanted))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


@lru_cache(maxsize=4096)
def _words(text: str) -> Counter[str] | None:
    """None unless it is plain prose: a command, a path or an address is never merely alike."""
    words = [word.rstrip(",.?!") for word in fold(text).split()]
    return Counter(words) if all(map(_PLAIN_WORD.fullmatch, words)) else None


def _figures(text: str) -> list[str]:
    words = (word.rstrip(string.punctuation) for word in fold(text).split())
    return [word for word in words if any(map(str.isdigit, word))]


def _shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    # Whole or not at all, so that a secret in it can still be found and hidden.
    return text if len(text) <= _SHOWN else f"({len(text):,} characters)"
