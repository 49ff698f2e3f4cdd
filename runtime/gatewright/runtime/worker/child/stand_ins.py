"""The simpler value that stands for a Python object in JSON. Its parts may need one in turn.

Libraries are known by their objects' methods, and never imported.
"""

from __future__ import annotations

import datetime
import io
import os
import re
import types
from array import array
from collections import UserString
from collections.abc import Awaitable, Iterator, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from enum import Enum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# What an object gets that has no stand-in.
UNKNOWN = object()

_HIDDEN = "**********"
_NOT_DATA = (
    type,
    types.ModuleType,
    types.FunctionType,
    types.MethodType,
    types.AsyncGeneratorType,
    io.IOBase,
    Iterator,
    Awaitable,
)
# The objects of these modules have attributes, but are known by their text.
_MODULES_OF_TEXTS = ("uuid", "ipaddress", "zoneinfo")
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]{4}")
# A float holds every whole number up to this one.
_LARGEST_EXACT_FLOAT = 2**53
_DOUBLE_BYTES = 8


def stand_in_for(value: Any) -> object:
    """Return what stands for an object that is not of JSON's own types, or UNKNOWN."""
    if _has_method(value, "get_secret_value"):
        return _HIDDEN
    if isinstance(value, Enum):
        return value.value
    if _library_of(value) == "agents" and hasattr(value, "final_output"):
        # The rest of a run's result in the OpenAI Agents SDK is the agents and their state.
        return value.final_output
    if _is_crewai_result(value):
        return crewai_answer(value)
    for convert in (_as_scalar, fields_of, _as_collection, _as_other_object):
        stand_in = convert(value)
        if stand_in is not UNKNOWN:
            return stand_in
    return UNKNOWN


def crewai_answer(value: Any) -> object:
    """Return the answer in a result of CrewAI's, whose other fields repeat the prompts.

    Any other value is returned as it is.
    """
    if not _is_crewai_result(value):
        return value
    for structured in (value.pydantic, getattr(value, "json_dict", None)):
        if structured is not None:
            return structured
    return value.raw


def _is_crewai_result(value: Any) -> bool:
    return _library_of(value) == "crewai" and hasattr(value, "raw") and hasattr(value, "pydantic")


def fields_of(value: Any) -> object:
    """Return the fields of a model, a dataclass or another record by name, or else UNKNOWN.

    A pydantic model with a root gives that root.
    """
    kind = type(value)
    if _has_method(value, "model_dump"):
        try:
            return value.model_dump()
        except (TypeError, ValueError):
            # It has a cycle, or a set of models. The walk through its fields copes with either.
            return dict(value)
    if hasattr(kind, "__fields__") and _has_method(value, "dict"):
        try:
            fields = value.dict()
        except (TypeError, RecursionError):
            fields = dict(value)
        return fields.get("__root__", fields)
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses

        return _attributes(value, [field.name for field in dataclasses.fields(value)])
    if hasattr(kind, "__attrs_attrs__"):
        return _attributes(value, [field.name for field in kind.__attrs_attrs__])
    if hasattr(kind, "__struct_fields__"):
        return _attributes(value, kind.__struct_fields__)
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return dict(zip(kind._fields, value, strict=False))
    return UNKNOWN


def _as_scalar(value: Any) -> object:
    if _library_of(value) == "numpy" and hasattr(value, "dtype"):
        return _from_numpy(value)
    if isinstance(value, str):
        return "".join([value, ""])
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="replace")
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.timedelta):
        return _iso_duration(value)
    if _has_method(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, BaseException):
        return own_text(value) or type(value).__name__
    if isinstance(value, UserString) or _library_of(value) in _MODULES_OF_TEXTS:
        return str(value)
    return UNKNOWN


def _as_collection(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if type(value).__name__ == "DataFrame" and _has_method(value, "to_dict"):
        return value.to_dicts() if _has_method(value, "to_dicts") else value.to_dict("records")
    if _has_method(value, "tolist"):
        return value.tolist()
    if isinstance(value, Sequence | Set | ValuesView | array):
        return list(value)
    return UNKNOWN


def _as_other_object(value: Any) -> object:
    """Return a number, or else an object's public attributes, or else the text that it gives."""
    if isinstance(value, _NOT_DATA):
        return UNKNOWN
    if _has_method(value, "__float__"):
        with suppress(TypeError, ValueError, ArithmeticError):
            return _as_number(value)
    names = list(getattr(value, "__dict__", ()))
    for kind in type(value).__mro__:
        slots = vars(kind).get("__slots__", ())
        names += [slots] if isinstance(slots, str) else slots
    public = _attributes(value, [name for name in names if not name.startswith("_")])
    if public or isinstance(value, types.SimpleNamespace):
        return public
    text = own_text(value)
    return UNKNOWN if text is None else text


def _as_number(value: Any) -> int | float:
    number = float(value)
    is_large = _LARGEST_EXACT_FLOAT <= abs(number) < float("inf")
    return int(value) if is_large and value == int(value) else number


def own_text(value: object) -> str | None:
    """Return an object's text, unless that only says what it is or where it lies in memory."""
    text = str(value)
    is_label = text.startswith("<") and text == repr(value)
    return None if is_label or _ADDRESS.search(text) else text


def _from_numpy(value: Any) -> object:
    kind = value.dtype.kind
    if kind == "f" and value.dtype.itemsize != _DOUBLE_BYTES:
        # By way of its text, so that the float32 for 0.1 does not become 0.10000000149.
        return value.astype(str).astype(float).tolist()
    if kind in "Mm" and value.dtype.name.endswith(("[ns]", "[ps]")):
        # Python has no time so fine, and `tolist` would give a count.
        return value.astype(f"{kind}8[us]").tolist()
    return value.tolist()


def _iso_duration(duration: datetime.timedelta) -> str:
    """Write a duration in ISO 8601, such as `P1DT2H30M`."""
    sign = "-" if duration < datetime.timedelta(0) else ""
    length = abs(duration)
    minutes, seconds = divmod(length.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    exact_seconds = f"{seconds}.{length.microseconds:06}".rstrip("0").rstrip(".")
    amounts = {"H": str(hours), "M": str(minutes), "S": exact_seconds}
    clock = "".join(amount + unit for unit, amount in amounts.items() if amount != "0")
    if not length.days:
        return f"{sign}PT{clock or '0S'}"
    return f"{sign}P{length.days}D" + (f"T{clock}" if clock else "")


def _attributes(value: object, names: Sequence[str]) -> dict[str, object]:
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _has_method(value: object, name: str) -> bool:
    """Ask the object's class, since some objects claim to have every attribute."""
    return callable(getattr(type(value), name, None))


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]
