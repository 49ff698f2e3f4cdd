"""Scorers that compare the whole answer, as text or as JSON."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce
from heapq import nlargest
from itertools import chain, islice
from os.path import commonprefix
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match, relevance
from pydantic import JsonValue
from referencing import Registry

from gatewright.compiler.readers.json_reader import children
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    NOTHING,
    Mismatch,
    as_json,
    mismatch_of,
)
from gatewright.runtime.matching.characters import fold_characters, is_only_foldable
from gatewright.runtime.matching.json_differences import json_differences, path_to
from gatewright.runtime.matching.patterns import matches_pattern
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote_all
from gatewright.runtime.scoring.scorers.base import Scorer, failed_grade
from gatewright.runtime.scoring.structured import structured_value

_MOST_MISMATCHES = 8
# Up to this length, an answer and all that is accepted in its place can be read at a glance.
_SHORT_CHARACTERS = 100


@dataclass(frozen=True)
class Equals(Scorer):
    """Passes if the answer is one of the accepted texts or JSON values."""

    accepted: list[JsonValue]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        if any(_equals(accepted, answer, self.is_literal) for accepted in self.accepted):
            return Grade.of(True, "equals what was expected")
        return failed_grade(self._mismatches(answer))

    def _mismatches(self, answer: Answer) -> list[Mismatch]:
        """Return how the answer differs from the accepted value that is nearest to it."""
        by_value = [self._differences(accepted, answer) for accepted in self.accepted]
        nearest = min(by_value, key=_distance)
        if len(by_value) == 1:
            return nearest
        alternatives = quote_all(self.accepted, " or ")
        if len(alternatives) <= _SHORT_CHARACTERS and not nearest[0].about:
            return [replace(nearest[0], expected=alternatives)]
        return [*nearest, Mismatch(f"that is the nearest of {len(by_value)} accepted answers")]

    def _differences(self, accepted: JsonValue, answer: Answer) -> list[Mismatch]:
        if isinstance(accepted, str):
            return [_text_mismatch(accepted, answer.output, self.is_literal)]
        try:
            value = structured_value(answer)
        except ValueError:
            return [mismatch_of("the output is not JSON", accepted, answer.output)]
        fold = str if self.is_literal else fold_characters
        differences = islice(json_differences(accepted, value, fold), _MOST_MISMATCHES + 1)
        return _first_few(list(differences)) or [mismatch_of("$", accepted, value)]


@dataclass(frozen=True)
class JsonSchema(Scorer):
    """Passes if the answer is JSON that fits the schema."""

    schema: dict[str, JsonValue]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        return _grade_fit(self.schema, answer)


def fits_schema(
    schema: dict[str, JsonValue], output: str, structured_output: JsonValue
) -> tuple[bool, str]:
    """Return whether an answer fits the schema, and why, as plain values for a worker."""
    grade = _grade_fit(schema, Answer(output, structured_output))
    return grade.passed, grade.reason


def _grade_fit(schema: dict[str, JsonValue], answer: Answer) -> Grade:
    try:
        value = structured_value(answer)
    except ValueError as error:
        return failed_grade(
            [Mismatch(f"the output is not JSON: {error}", actual=as_json(answer.output))]
        )
    violations = _main_violations(schema, value)
    if not violations:
        return Grade.of(True, "fits the schema")
    mismatches = chain.from_iterable(map(_schema_mismatches, violations))
    return failed_grade(_first_few(list(dict.fromkeys(mismatches))))


def _schema_mismatches(violation: ValidationError) -> list[Mismatch]:
    """Return what a schema asks for at one place, beside what is there."""
    path = reduce(path_to, violation.absolute_path, "$")
    found: Any = violation.instance
    demand: Any = violation.validator_value
    if violation.validator == "required" and isinstance(demand, list):
        missing = [key for key in demand if key not in found]
        return [Mismatch(path_to(path, key), "a value (required)", NOTHING) for key in missing]
    if violation.validator == "additionalProperties":
        extra = [key for key in found if not _is_declared(key, violation.schema)]
        return [Mismatch(path_to(path, key), NOTHING, as_json(found[key])) for key in extra]
    if violation.validator == "const":
        return [mismatch_of(path, demand, found)]
    expected = f"{violation.validator} {as_json(demand)}" if violation.validator else NOTHING
    return [Mismatch(path, expected, as_json(found))]


def _is_declared(key: str, schema: Any) -> bool:
    patterns = schema.get("patternProperties", ())
    return key in schema.get("properties", ()) or any(re.search(each, key) for each in patterns)


def _first_few(mismatches: list[Mismatch]) -> list[Mismatch]:
    if len(mismatches) <= _MOST_MISMATCHES:
        return mismatches
    return [*mismatches[:_MOST_MISMATCHES], Mismatch("and more")]


def _text_mismatch(accepted: str, output: str, is_literal: bool) -> Mismatch:
    """Return two texts as they are. Long ones are cut later, so they lose what does not count."""
    if is_literal or max(len(accepted), len(output)) <= _SHORT_CHARACTERS:
        return mismatch_of("", accepted, output)
    return mismatch_of(
        "", _normalise(fold_characters(accepted)), _normalise(fold_characters(output))
    )


def _distance(mismatches: list[Mismatch]) -> tuple[int, int]:
    """Sort by the number of differences, and then by how soon the first one comes."""
    first = mismatches[0]
    return len(mismatches), -len(commonprefix([first.expected or "", first.actual or ""]))


def _equals(accepted: JsonValue, answer: Answer, is_literal: bool) -> bool:
    if isinstance(accepted, str):
        return accepted == answer.output if is_literal else _reads_as(accepted, answer.output)
    try:
        value = structured_value(answer)
    except ValueError:
        return False
    if not is_literal:
        accepted = _with_folded_texts(accepted)
        value = _with_folded_texts(value)
    # JSON's equality, unlike Python's, tells true from 1.
    return Draft202012Validator({"const": accepted}).is_valid(value)


def _reads_as(accepted: str, output: str) -> bool:
    if is_only_foldable(accepted):
        return _normalise(accepted) == _normalise(output)
    return _normalise(fold_characters(accepted)) == _normalise(fold_characters(output))


def _with_folded_texts(value: Any) -> Any:
    """Return a JSON value with the characters of its texts folded. Its keys stay as they are."""
    if isinstance(value, dict):
        return {key: _with_folded_texts(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_folded_texts(item) for item in value]
    return fold_characters(value) if isinstance(value, str) else value


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))


def _main_violations(schema: dict[str, JsonValue], value: object) -> list[ValidationError]:
    """Validate a value, with a time limit on each of the schema's regular expressions."""
    dialect = validators.validator_for(schema, Draft202012Validator)
    validator_class = _with_timed_patterns(dialect)
    # With `$schema`, the library would change back to its own validator for that dialect.
    schema = {key: setting for key, setting in schema.items() if key != "$schema"}
    schema = _resolve_pattern_properties(schema, value)
    # With a registry of its own, the validator never fetches a `$ref`.
    validator = validator_class(schema, registry=Registry())
    main = nlargest(_MOST_MISMATCHES + 1, validator.iter_errors(value), key=relevance)
    # Of an `anyOf`, that is what is wrong in the branch that fits best.
    return [best_match([violation]) for violation in main]


@cache
def _with_timed_patterns(dialect: Any) -> Any:
    """Return a validator class like the dialect's, in which `pattern` has a time limit."""
    return validators.extend(dialect, {"pattern": _check_pattern})  # type: ignore[no-untyped-call]


def _check_pattern(
    validator: Any, pattern: str, value: object, schema: Any
) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matches_pattern(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _resolve_pattern_properties(schema: Any, value: object) -> Any:
    """Return the schema with all its `patternProperties` matched against the value's keys.

    The library would match them with no time limit.
    """
    if isinstance(schema, list):
        return [_resolve_pattern_properties(item, value) for item in schema]
    if not isinstance(schema, dict):
        return schema
    resolved = {key: _resolve_pattern_properties(item, value) for key, item in schema.items()}
    patterns = resolved.get("patternProperties")
    if isinstance(patterns, dict):
        resolved["patternProperties"] = _resolve_patterns(patterns, set(_all_keys(value)))
    return resolved


def _resolve_patterns(patterns: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    """Replace each pattern by one that only lists the keys that it matches."""
    resolved = {}
    for number, (pattern, subschema) in enumerate(patterns.items()):
        matching = [re.escape(key) for key in sorted(keys) if matches_pattern(pattern, key)]
        # `(?!)` matches nothing.
        alternatives = "|".join(matching) or "(?!)"
        # The numbered comment keeps two patterns apart that match the same keys.
        resolved[rf"(?#{number})^(?:{alternatives})\Z"] = subschema
    return resolved


def _all_keys(value: object) -> Iterator[str]:
    """Yield the keys of every mapping in the value, at any depth."""
    if isinstance(value, dict):
        yield from value
    for child in children(value):
        yield from _all_keys(child)
