"""Make a tool's types anew from their shapes. This runs in the sidecar, where pydantic is."""

import collections
import dataclasses
import datetime
import io
import pickle
import warnings
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Annotated, Any, Literal, Union, cast

from pydantic import Field, ValidationError, WrapValidator
from pydantic_core import to_jsonable_python
from typing_extensions import NotRequired, TypedDict

from gatewright.runtime.sidecar.serving import PICKLE_PROTOCOL
from gatewright.runtime.worker.child.tool_types.models import ArgumentsModel, UnreadableTypes
from gatewright.runtime.worker.child.tool_types.shapes import (
    ClassShape,
    FieldShape,
    Shape,
    SignatureShape,
    rebuild_member,
    rebuild_record,
    rebuild_standard,
    standard_name,
    standard_type,
)

# The default of every field. It is left out of what goes back, so that the real one applies.
_UNSET = object()


def schema_of(signature: bytes) -> dict[str, Any]:
    """Return the JSON Schema of a pickled SignatureShape."""
    with warnings.catch_warnings():
        # Pydantic warns that it cannot show `_UNSET`.
        warnings.simplefilter("ignore")
        return _mirror_of(signature).model.schema()


def convert(signature: bytes, arguments: Mapping[str, object]) -> bytes:
    """Return the typed arguments, pickled so that they are loaded as the user's own classes."""
    try:
        mirror = _mirror_of(signature)
    except UnreadableTypes:
        return pickle.dumps({}, PICKLE_PROTOCOL)
    stream = io.BytesIO()
    _ArgumentPickler(stream, mirror).dump(mirror.model.convert(arguments))
    return stream.getvalue()


@cache
def _mirror_of(signature: bytes) -> "_Mirror":
    return _Mirror(pickle.loads(signature))


@dataclasses.dataclass(frozen=True)
class _OtherValue:
    """A value that is no member of an enum, and that the real enum may still take."""

    number: int
    value: object


class _Mirror:
    """The model of a tool's parameters, with a look-alike of each of the user's classes."""

    def __init__(self, signature: SignatureShape) -> None:
        self.shapes = signature.classes
        # All exist before any gets its fields, since they may name each other.
        self._classes = {number: _empty_class(shape) for number, shape in self.shapes.items()}
        self.numbers = {kind: number for number, kind in self._classes.items()}
        for number, shape in self.shapes.items():
            self._add_fields(self._classes[number], shape)
        parameters = {
            field.name: (self._annotation(field), ... if field.is_required else _UNSET)
            for field in signature.fields
        }
        self.model = ArgumentsModel(parameters)

    def _add_fields(self, kind: Any, shape: ClassShape) -> None:
        kind.__annotations__ = {field.name: self._annotation(field) for field in shape.fields}
        optional_names = [field.name for field in shape.fields if not field.is_required]
        if shape.kind == "typed_dict":
            kind.__required_keys__ = frozenset(kind.__annotations__)
            for name in optional_names:
                kind.__annotations__[name] = NotRequired[kind.__annotations__[name]]
        elif shape.kind == "dataclass":
            for name in optional_names:
                setattr(kind, name, _UNSET)
            dataclasses.dataclass(kind, kw_only=True, eq=False)

    def _annotation(self, field: FieldShape) -> Any:
        annotation = self._type(field.type)
        if not field.default:
            return annotation
        default = to_jsonable_python(field.default[0])
        return Annotated[annotation, Field(json_schema_extra={"default": default})]

    def _type(self, shape: Shape) -> Any:
        if shape.kind == "value":
            return shape.detail
        if shape.kind == "member":
            return self._classes[shape.arguments[0].detail][shape.detail]
        if shape.kind == "own":
            return self._own_type(shape.detail)
        arguments = tuple(map(self._type, shape.arguments))
        if shape.kind == "union":
            return Union[arguments]  # noqa: UP007 (`|` takes no tuple)
        if shape.kind == "literal":
            return Literal[arguments]
        kind = standard_type(shape.detail)
        return kind[arguments] if arguments else kind

    def _own_type(self, number: int) -> Any:
        if not self.shapes[number].is_lenient:
            return self._classes[number]

        def leave_to_the_real_enum(value: object, validate: Any) -> object:
            try:
                return validate(value)
            except ValidationError:
                return _OtherValue(number, value)

        return Annotated[self._classes[number], WrapValidator(leave_to_the_real_enum)]


def _empty_class(shape: ClassShape) -> Any:
    """Return a class of the same kind and name, whose fields have no types yet."""
    kind: Any
    if shape.kind == "enum":
        kind = cast(Any, Enum)(shape.name, shape.members, type=shape.mixin)
    elif shape.kind == "typed_dict":
        kind = cast(Any, TypedDict)(shape.name, {})
    elif shape.kind == "named_tuple":
        names = [field.name for field in shape.fields]
        defaults = [_UNSET for field in shape.fields if not field.is_required]
        kind = cast(Any, collections.namedtuple)(shape.name, names, defaults=defaults)
    else:
        kind = type(shape.name, (), {})
    kind.__module__ = shape.module
    kind.__doc__ = shape.docstring
    return kind


class _ArgumentPickler(pickle.Pickler):
    """Writes each value that the agent's Python could not load as the call that makes its like."""

    def __init__(self, stream: io.BytesIO, mirror: _Mirror) -> None:
        super().__init__(stream, PICKLE_PROTOCOL)
        self._numbers = mirror.numbers

    def reducer_override(self, value: Any) -> Any:
        number = self._numbers.get(type(value))
        if number is not None and isinstance(value, Enum):
            return rebuild_member, (number, value.name, value.value)
        if number is not None:
            return rebuild_record, (number, _given_fields(value))
        if isinstance(value, _OtherValue):
            return rebuild_member, (value.number, None, value.value)
        if isinstance(value, PurePath):
            return rebuild_standard, (standard_name(type(value)), str(value))
        if isinstance(value, datetime.tzinfo) and type(value).__name__ == "TzInfo":
            return datetime.timezone, (value.utcoffset(None),)
        if isinstance(value, Iterator):
            return iter, (list(value),)
        return NotImplemented


def _given_fields(value: Any) -> dict[str, object]:
    fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
    return {name: inner for name, inner in fields.items() if inner is not _UNSET}
