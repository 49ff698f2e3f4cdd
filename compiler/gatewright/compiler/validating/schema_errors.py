"""Read the errors that the `jsonschema` package gives."""

from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema import ValidationError

# The schema keywords that a value of the wrong type breaks.
TYPE_KEYWORDS = ("type", "anyOf")


def most_specific(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """Yield the errors, judging a value that may take several shapes by the shape that it has."""
    for error in errors:
        if error.validator != "anyOf":
            yield error
            continue
        other_shapes = {_shape_index(inner) for inner in error.context if _is_wrong_shape(inner)}
        relevant = [inner for inner in error.context if _shape_index(inner) not in other_shapes]
        if relevant:
            yield from most_specific(relevant)
        else:
            yield error


def wanted_types(error: ValidationError) -> list[str]:
    """Return the JSON types, apart from null, that would have been right for a type error."""
    type_errors = [inner for inner in error.context if _is_wrong_shape(inner)] or [error]
    names: list[str] = []
    for type_error in type_errors:
        wanted = type_error.validator_value
        # A list of types comes from `Text`, which also takes numbers.
        name = wanted if isinstance(wanted, str) else "string"
        if name != "null" and name not in names:
            names.append(name)
    return names


def unknown_keys(error: Any) -> list[str]:
    """Return the keys that an `additionalProperties` error is about."""
    return [key for key in error.instance if key not in error.schema["properties"]]


def is_about_a_key(error: ValidationError) -> bool:
    """Tell whether the error is about the name of a key, and not about a value."""
    return "propertyNames" in error.absolute_schema_path


def _shape_index(error: ValidationError) -> str | int:
    """Return which alternative of an `anyOf` the error comes from."""
    return error.relative_schema_path[0]


def _is_wrong_shape(error: ValidationError) -> bool:
    return error.validator == "type" and not error.relative_path
