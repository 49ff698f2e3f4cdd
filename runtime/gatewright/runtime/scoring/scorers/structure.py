"""Scorers that compare the whole answer, as text or as JSON."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic import JsonValue
from referencing import Registry

from gatewright.compiler.readers.json_reader import children
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.matching.characters import fold_characters, is_only_foldable
from gatewright.runtime.matching.patterns import matches_pattern
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote_all
from gatewright.runtime.scoring.scorers.base import Scorer
from gatewright.runtime.scoring.structured import structured_value

# Where the library's message starts to list the patterns that `_resolve_patterns` has written.
_START_OF_RESOLVED_PATTERNS = ": '(?#0)"


@dataclass(frozen=True)
class Equals(Scorer):
    """Passes if the answer is one of the accepted texts or JSON values."""

    accepted: list[JsonValue]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        if any(_equals(accepted, answer, self.is_literal) for accepted in self.accepted):
            return Grade.of(True, "equals what was expected")
        return Grade.of(False, f"expected exactly {quote_all(self.accepted, ' or ')}")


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
        return Grade.of(False, f"the output is not JSON: {error}")
    violation = _main_violation(schema, value)
    if violation is None:
        return Grade.of(True, "fits the schema")
    message = violation.message.partition(_START_OF_RESOLVED_PATTERNS)[0]
    return Grade.of(False, f"{violation.json_path}: {message}")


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


def _main_violation(schema: dict[str, JsonValue], value: object) -> ValidationError | None:
    """Validate a value, with a time limit on each of the schema's regular expressions."""
    dialect = validators.validator_for(schema, Draft202012Validator)
    validator_class = _with_timed_patterns(dialect)
    # With `$schema`, the library would change back to its own validator for that dialect.
    schema = {key: setting for key, setting in schema.items() if key != "$schema"}
    schema = _resolve_pattern_properties(schema, value)
    # With a registry of its own, the validator never fetches a `$ref`.
    validator = validator_class(schema, registry=Registry())
    violation: ValidationError | None = best_match(validator.iter_errors(value))
    return violation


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
