"""The comparison of a tool call's arguments with the expected ones.

An expected value is plain JSON, or a rule such as `{"$one_of": [...]}` (see `spec/calls.py`).
"""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gatewright.runtime.interface.mismatches import (
    NOTHING,
    Mismatch,
    as_json,
    mismatch_of,
)
from gatewright.runtime.matching.pairing import best_pairs
from gatewright.runtime.matching.prose import prose_similarity
from gatewright.runtime.matching.tolerance import allowed_distance, as_fraction
from gatewright.runtime.matching.words import fold
from gatewright.spec.calls import is_rule

# Stands for an argument that the call does not have, which is not the same as a null one.
_ABSENT: Any = object()
_DEFAULT_FUZZY_THRESHOLD = 0.8
# The relative difference between two floats that is put down to rounding.
_ROUNDING_ERROR = 1e-12
_ACCEPTABLE_PAIR_BONUS = 100


class Similarity(NamedTuple):
    """How close an actual value is to the expected one."""

    # From 0 to 1.
    score: float
    # What is wrong. It is empty if the value is acceptable, though that may score below 1.
    differences: tuple[Mismatch, ...] = ()

    @property
    def pairing_weight(self) -> float:
        """Return a weight by which one acceptable pair counts for more than several near misses."""
        bonus = 0 if self.differences else _ACCEPTABLE_PAIR_BONUS
        return 1 + self.score + bonus


_SAME = Similarity(1)


@dataclass(frozen=True)
class ArgumentComparer:
    """Compares arguments by their types. A `path` below names a value in messages, as `a.b[0]`."""

    # Whether text may differ in case and word order, and have more words.
    is_text_loose: bool
    # Whether a mapping may have keys that were not expected.
    allows_extras: bool
    ignores_case: bool = False
    # Whether text may differ in case from the options of a `$one_of`.
    options_ignore_case: bool = False

    def compare_arguments(
        self, expected: Mapping[str, Any], actual: Any, rules: Mapping[str, str | float]
    ) -> Similarity:
        """Compare the arguments of one call. The score is the mean over the arguments.

        `rules` has the tool's own rule for some arguments: `exact`, `fuzzy`, `ignore`, or a
        number's tolerance.
        """
        actual = decode_arguments(actual)
        if not isinstance(actual, Mapping):
            return _mismatch("arguments", "a mapping", actual)
        expected = {
            key: _with_tool_rule(value, rules.get(key))
            for key, value in expected.items()
            if rules.get(key) != "ignore"
        }
        actual = {key: value for key, value in actual.items() if rules.get(key) != "ignore"}

        parts = self._compare_keys("", expected, actual)
        if not parts:
            return _SAME
        mean = sum(part.score for part in parts) / len(parts)
        return Similarity(mean, _combine(parts).differences)

    def _compare_keys(
        self, prefix: str, expected: Mapping[str, Any], actual: Mapping[str, Any]
    ) -> list[Similarity]:
        """Return a result for each expected key, and for each extra key that is not allowed."""
        parts = []
        for key, value in expected.items():
            is_ignored = is_rule(value) and "$ignore" in value
            if not is_ignored:
                parts.append(self._compare(f"{prefix}{key}", value, actual.get(key, _ABSENT)))
        if not self.allows_extras:
            for key, value in actual.items():
                if key not in expected:
                    parts.append(_mismatch(f"{prefix}{key}", NOTHING, value))
        return parts

    def _compare(self, path: str, expected: Any, actual: Any) -> Similarity:
        if is_rule(expected):
            return self._apply_rule(path, expected, actual)
        if isinstance(expected, Mapping) and isinstance(actual, Mapping):
            return _combine(self._compare_keys(f"{path}.", expected, actual))
        if _is_list(expected) and _is_list(actual) and len(expected) == len(actual):
            return self._compare_in_order(path, expected, actual)
        score = self._score_scalar(expected, actual)
        if score:
            return Similarity(float(score))
        if actual is _ABSENT:
            return _mismatch(path, as_json(expected), actual)
        return Similarity(0, (mismatch_of(path, expected, actual),))

    def _score_scalar(self, expected: Any, actual: Any) -> float:
        if isinstance(expected, str) and isinstance(actual, str):
            return self._score_text(expected, actual)
        if _is_number(expected) and _is_number(actual):
            return float(_is_same_number(expected, actual))
        return float(type(expected) is type(actual) and expected == actual)

    def _score_text(self, expected: str, actual: str) -> float:
        if expected == actual:
            return 1
        if (self.is_text_loose or self.ignores_case) and fold(expected) == fold(actual):
            return 1
        if self.is_text_loose:
            return prose_similarity(expected, actual)
        return 0

    def _compare_in_order(
        self, path: str, expected: Sequence[Any], actual: Sequence[Any]
    ) -> Similarity:
        parts = [
            self._compare(f"{path}[{index}]", item, actual[index])
            for index, item in enumerate(expected)
        ]
        return _combine(parts)

    def _apply_rule(self, path: str, rule: Mapping[str, Any], actual: Any) -> Similarity:
        if "$ignore" in rule or (actual is _ABSENT and rule.get("$optional")):
            return _SAME
        if "$exact" in rule:
            exact = ArgumentComparer(is_text_loose=False, allows_extras=False)
            return exact._compare(path, rule["$exact"], actual)
        if "$one_of" in rule:
            return self._compare_one_of(path, rule["$one_of"], actual)
        if "$any_order" in rule:
            return self._compare_in_any_order(path, rule["$any_order"], actual)
        if "$number" in rule:
            return _compare_number(path, rule, actual)
        return _compare_fuzzy(path, rule, actual)

    def _compare_one_of(self, path: str, options: Sequence[Any], actual: Any) -> Similarity:
        # The options spell out what is accepted, so loose text may differ only in case.
        strict = replace(self, is_text_loose=False, ignores_case=self.options_ignore_case)
        results = [strict._compare(path, option, actual) for option in options]
        acceptable = [result for result in results if not result.differences]
        if not acceptable:
            return _mismatch(path, f"one of {as_json(options)}", actual)
        return max(acceptable)

    def _compare_in_any_order(self, path: str, expected: Sequence[Any], actual: Any) -> Similarity:
        if _is_list(actual) and len(actual) == len(expected):
            table = []
            weights = []
            for expected_item in expected:
                results = [self._compare(path, expected_item, item) for item in actual]
                table.append(results)
                weights.append([result.pairing_weight for result in results])
            combined = _combine([table[row][column] for row, column in best_pairs(weights)])
            if not combined.differences:
                return combined
        return _mismatch(path, f"{as_json(expected)} in any order", actual)


def decode_arguments(arguments: Any) -> Any:
    """Return a call's arguments as a value. Models send JSON text, and null or nothing for none."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments or "null")
    return {} if arguments is None else arguments


def _with_tool_rule(value: Any, rule: str | float | None) -> Any:
    """Wrap an expected value in its tool's rule. A rule in the value itself wins over that."""
    if rule == "exact" and not is_rule(value):
        return {"$exact": value}
    if rule == "fuzzy" and isinstance(value, str):
        return {"$fuzzy": value}
    if _is_number(rule) and _is_number(value):
        return {"$number": value, "$tolerance": rule}
    return value


def _compare_number(path: str, rule: Mapping[str, Any], actual: Any) -> Similarity:
    expected = rule["$number"]
    absolute = rule.get("$tolerance", 0)
    relative = rule.get("$relative_tolerance", 0)
    if _is_number(actual) and _is_within(expected, actual, absolute, relative):
        return _SAME
    distance = f" ± {absolute:g}" if absolute else ""
    share = f" ± {relative * 100:g}%" if relative else ""
    return _mismatch(path, f"{expected}{distance}{share}", actual)


def _compare_fuzzy(path: str, rule: Mapping[str, Any], actual: Any) -> Similarity:
    from rapidfuzz.fuzz import token_sort_ratio

    expected = rule["$fuzzy"]
    if isinstance(actual, str):
        ratio = token_sort_ratio(fold(expected), fold(actual)) / 100
        if ratio >= rule.get("$threshold", _DEFAULT_FUZZY_THRESHOLD):
            return Similarity(ratio)
    return _mismatch(path, f"a text like {as_json(expected)}", actual)


def _is_same_number(expected: float, actual: float) -> bool:
    if expected == actual:
        return True
    # Whole numbers that differ are not a matter of rounding, however large they are.
    if expected % 1 == 0 and actual % 1 == 0:
        return False
    return _is_within(expected, actual, absolute=0, relative=_ROUNDING_ERROR)


def _is_within(expected: float, actual: float, absolute: float, relative: float) -> bool:
    for number in (expected, actual, absolute, relative):
        if isinstance(number, float) and not math.isfinite(number):
            return False
    distance = abs(as_fraction(actual) - as_fraction(expected))
    return distance <= allowed_distance(expected, absolute, relative)


def _combine(parts: Sequence[Similarity]) -> Similarity:
    """Return the result of a whole, which has its parts' lowest score and all their differences."""
    differences: list[Mismatch] = []
    for part in parts:
        differences.extend(part.differences)
    lowest = min((part.score for part in parts), default=1)
    return Similarity(lowest, tuple(differences))


def _mismatch(path: str, expectation: str, actual: Any) -> Similarity:
    found = NOTHING if actual is _ABSENT else as_json(actual)
    return Similarity(0, (Mismatch(path, expectation, found),))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)
