"""Make users' values fit to be sent to another Python, which lacks their classes.

A portable value is one of JSON's, or a tuple, bytes or a timedelta. Each stands for the original
as pydantic would write that in JSON, so nothing changes by being sent.
"""

import dataclasses
import datetime
import re
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

# What stands for an object of no known kind.
Fallback = Callable[[Any], object]

_PORTABLE_TYPES = frozenset([str, int, float, bool, type(None), bytes, datetime.timedelta])
# The objects of these modules are known by their text.
_MODULES_OF_TEXTS = ("decimal", "uuid", "ipaddress")


def portable(value: object, fallback: Fallback) -> Any:
    """Return a portable copy of a value. Raise ValueError if it holds itself."""
    try:
        return _convert(value, fallback)
    except RecursionError:
        raise ValueError("a value holds itself, or is nested too deeply") from None


def _convert(value: Any, fallback: Fallback) -> object:
    if type(value) in _PORTABLE_TYPES:
        return value
    if isinstance(value, Enum):
        return _convert(value.value, fallback)
    if isinstance(value, Mapping):
        return {_as_key(key): _convert(inner, fallback) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset | Iterator):
        items = [_convert(item, fallback) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    for simplify in (_as_scalar, _as_text, _as_fields):
        simpler = simplify(value)
        if simpler is not None:
            return _convert(simpler, fallback)
    return _convert(fallback(value), fallback)


def _as_key(key: object) -> object:
    converted = _convert(key, str)
    try:
        hash(converted)
    except TypeError:
        return str(key)
    return converted


def _as_scalar(value: object) -> object:
    """Return the plain form of an instance of a subclass of a scalar type, or else None."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, datetime.timedelta):
        return datetime.timedelta(value.days, value.seconds, value.microseconds)
    return None


def _as_text(value: object) -> object:
    """Return the text of a value that JSON holds as text, or else None."""
    if isinstance(value, datetime.date | datetime.time):
        return re.sub(r"\+00:00$", "Z", value.isoformat())
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, PurePath) or type(value).__module__ in _MODULES_OF_TEXTS:
        return str(value)
    return None


def _as_fields(value: Any) -> object:
    """Return the fields of a dataclass or of a model of any version of pydantic, or else None."""
    kind = type(value)
    if hasattr(kind, "__pydantic_serializer__") and hasattr(kind, "model_dump"):
        try:
            return value.model_dump(mode="json", by_alias=True)
        except (ValueError, RuntimeError):
            # It holds an object that JSON cannot.
            return value.model_dump(by_alias=True)
    if hasattr(kind, "__fields__") and hasattr(kind, "dict"):
        return value.dict(by_alias=True)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None
