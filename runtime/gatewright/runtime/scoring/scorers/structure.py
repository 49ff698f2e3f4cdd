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

from gatewright.compiler.readers.json_reader import children, parse_json
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade, quote
from gatewright.runtime.scoring.scorers.text import matches

_FENCE = re.compile(r"```(?:json)?[ \t]*\r?\n(.*)```", re.DOTALL | re.IGNORECASE)


def structured(answer: Answer) -> Any:
    """The structured output, or else the output read as JSON. Raises ValueError."""
    if answer.structured_output is not None:
        return answer.structured_output
    fenced = _FENCE.fullmatch(answer.output.strip())
    try:
        return parse_json(fenced[1] if fenced else answer.output)
    except RecursionError:
        raise ValueError("nested too deeply") from None


@dataclass(frozen=True)
class Equals:
    accepted: list[JsonValue]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        if any(_equals(accepted, answer) for accepted in self.accepted):
            return Grade.of(True, "equals what was expected")
        return Grade.of(False, f"expected exactly {quote(self.accepted, ' or ')}")


def _equals(accepted: JsonValue, answer: Answer) -> bool:
    if isinstance(accepted, str):
        return _trimmed(accepted) == _trimmed(answer.output)
    try:
        # JSON's equality, unlike Python's, tells true from 1.
        return Draft202012Validator({"const": accepted}).is_valid(structured(answer))
    except ValueError:
        return False


def _trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))


def _pattern(validator: Any, pattern: str, value: object, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


@cache
def _with_timed_patterns(dialect: Any) -> Any:
    return validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]


def _keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for inner in children(value):
        yield from _keys(inner)


def _with_keys_matched(schema: Any, value: object) -> Any:
    """The library matches `patternProperties` with no time limit, so give it the matches."""
    if isinstance(schema, list):
        return [_with_keys_matched(inner, value) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _with_keys_matched(inner, value) for key, inner in schema.items()}
    if isinstance(patterns := schema.get("patternProperties"), dict):
        keys, spelled = set(_keys(value)), {}
        for number, (pattern, inner) in enumerate(patterns.items()):
            found = "|".join(re.escape(key) for key in sorted(keys) if matches(pattern, key))
            spelled[rf"(?#{number})^(?:{found or '(?!)'})\Z"] = inner
        schema["patternProperties"] = spelled
    return schema


@dataclass(frozen=True)
class JsonSchema:
    schema: dict[str, JsonValue]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        try:
            value = structured(answer)
        except ValueError as error:
            return Grade.of(False, f"the output is not JSON: {error}")
        dialect = _with_timed_patterns(validators.validator_for(self.schema, Draft202012Validator))
        # Without `$schema`, or the library would change back to its own validator for it.
        schema = {key: inner for key, inner in self.schema.items() if key != "$schema"}
        schema = _with_keys_matched(schema, value)
        # With a registry of its own, the validator never fetches a `$ref`.
        if breach := best_match(dialect(schema, registry=Registry()).iter_errors(value)):
            message = breach.message.partition(": '(?#0)")[0]
            return Grade.of(False, f"{breach.json_path}: {message}")
        return Grade.of(True, "fits the schema")
