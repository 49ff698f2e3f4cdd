"""Check a document against its schema in `schemas/`, and keep the parts that are valid."""

import json
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any, TypeVar, cast

import pydantic
from jsonschema import Draft7Validator, ValidationError

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.validating.schema_errors import (
    TYPE_KEYWORDS,
    is_about_a_key,
    most_specific,
    unknown_keys,
    wanted_types,
)
from gatewright.compiler.validating.schema_messages import report_schema_error
from gatewright.spec.base import PARTIAL, Model, Numeral
from gatewright.spec.diagnostics import Code
from gatewright.spec.resources import SCHEMAS

ModelT = TypeVar("ModelT", bound=Model)

# Values for required keys that are missing or wrong, so that the rest is still checked.
_PLACEHOLDERS = {
    "format": 1,
    "id": "x",
    "adapter": "python",
    "cases": [],
    "target": "x",
    "eval": "x",
}


def check_against_schema(
    document: Document, model: type[ModelT], schema: str, problems: Problems
) -> ModelT | None:
    """Report every violation of the schema, and return a model of the parts that are valid."""
    value, place = document
    errors = _find_errors(value, schema)
    numeral_errors = [error for error in errors if _is_numeral_for_a_number(error)]
    if numeral_errors:
        value = _with_numbers(value, numeral_errors)
        errors = _find_errors(value, schema)

    # Unknown keys go first, since a misspelt key explains the missing one.
    for error in sorted(errors, key=lambda error: error.validator != "additionalProperties"):
        report_schema_error(error, place, problems)
    if not isinstance(value, dict):
        return None

    if errors:
        value = deepcopy(value)
        _remove_invalid_keys(value, errors, schema, place, problems)
        _fill_required_keys(value, model, place, problems)
    return _build_model(value, model, place, problems)


@cache
def _validator(schema: str) -> Draft7Validator:
    return Draft7Validator(json.loads((SCHEMAS / f"{schema}.json").read_bytes()))


def _find_errors(value: Any, schema: str) -> list[ValidationError]:
    return list(most_specific(_validator(schema).iter_errors(value)))


def _is_numeral_for_a_number(error: ValidationError) -> bool:
    """Tell whether text such as `007` or `1_000` stands where the schema wants a number."""
    if not isinstance(error.instance, Numeral) or error.validator not in TYPE_KEYWORDS:
        return False
    wanted = wanted_types(error)
    return "number" in wanted or "integer" in wanted


def _with_numbers(value: object, numeral_errors: list[ValidationError]) -> object:
    """Return a copy of the value with a number in place of each of those numerals."""
    value = deepcopy(value)
    for error in numeral_errors:
        path = tuple(error.absolute_path)
        _parent_of(value, path)[path[-1]] = cast(Numeral, error.instance).number
    return value


def _remove_invalid_keys(
    value: dict[str, object],
    errors: list[ValidationError],
    schema: str,
    place: Place,
    problems: Problems,
) -> None:
    """Remove keys until none is invalid. Removing one can make the mapping around it invalid."""
    paths = _paths_to_remove(errors)
    while paths:
        for path in paths:
            # It may have gone already, with a mapping around it.
            with suppress(KeyError):
                del _parent_of(value, path)[path[-1]]
            problems.explain(place.at(path))
        paths = _paths_to_remove(_find_errors(value, schema))


def _paths_to_remove(errors: list[ValidationError]) -> list[KeyPath]:
    paths: list[KeyPath] = []
    for error in errors:
        path = tuple(error.absolute_path)
        if error.validator == "additionalProperties":
            paths += [(*path, key) for key in unknown_keys(error)]
        elif is_about_a_key(error):
            paths.append((*path, cast(str, error.instance)))
        else:
            # A list goes as a whole, since removing one item would shift the positions of others.
            while path and isinstance(path[-1], int):
                path = path[:-1]
            if path:
                paths.append(path)
    return paths


def _parent_of(value: Any, path: KeyPath) -> Any:
    """Return the mapping or list that holds the value at `path`."""
    for step in path[:-1]:
        value = value[step]
    return value


def _fill_required_keys(
    value: dict[str, object], model: type[Model], place: Place, problems: Problems
) -> None:
    for key, field in model.model_fields.items():
        if field.is_required() and key not in value:
            value[key] = _PLACEHOLDERS[key]
            problems.explain(place / key)


def _build_model(
    value: object, model: type[ModelT], place: Place, problems: Problems
) -> ModelT | None:
    try:
        return model.model_validate(value, context=PARTIAL)
    except pydantic.ValidationError as error:
        # The schema lets a little through that the model refuses, such as `3.0` for a whole number.
        first = error.errors()[0]
        hint = "write it as a plain value"
        problems.error(Code.BAD_VALUE, place.at(first["loc"]), first["msg"], hint)
        return None
