"""Read a long JSON file piece by piece, and make a record of each entry as it comes.

The text of a file of 100,000 cases, and its plain values, would each take more memory than the
records do.
"""

import io
import json
import re
import sys
from collections.abc import Collection, Iterator
from types import NoneType, UnionType
from typing import IO, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel

from gatewright.runtime.records.long_json import codec_of

_ModelT = TypeVar("_ModelT", bound=BaseModel)

# A value of up to so many characters is parsed at once.
WINDOW = 2**16

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\n\r]*")


def read_long(
    stream: IO[bytes], model: type[_ModelT], without: Collection[str] = ()
) -> _ModelT | None:
    """Return the record in a long file. The mappings that `without` names may be left empty.

    Return None, with the stream at its start, if the file is short or has any fault. The caller
    then reads it whole, which tells best what is wrong.
    """
    is_long = stream.seek(0, io.SEEK_END) > WINDOW
    stream.seek(0)
    if not is_long:
        return None
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        return model.model_validate(_Reader(text).document(model, without))
    except (ValueError, RecursionError):
        return None
    finally:
        text.detach()
        stream.seek(0)


class _Reader:
    """A window that moves over a JSON text. Each method raises ValueError at a fault."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._window = ""
        self._position = 0
        self._has_ended = False

    def document(self, model: type[BaseModel], without: Collection[str]) -> dict[str, object]:
        """Read the whole text, as the members of a record."""
        members: dict[str, object] = {}
        for key in self._keys():
            if key in without:
                for _ in self._keys():
                    self._value(Any)
                members[key] = {}
            else:
                members[key] = self._value(_type_of_field(model, key))
        if self._peek():
            raise ValueError("there is more after the document")
        return members

    def _value(self, annotation: Any) -> Any:
        """Read the next value. The entries of a long collection are validated on the way."""
        first = self._peek()
        while True:
            try:
                value, self._position = _DECODER.raw_decode(self._window, self._position)
                return value
            except json.JSONDecodeError:
                if self._has_ended:
                    raise
            if first in "{[":
                return self._long_value(_without_none(annotation), is_list=first == "[")
            self._read_on(len(self._window))

    def _long_value(self, annotation: Any, *, is_list: bool) -> Any:
        is_collection = get_origin(annotation) in (dict, list)
        if not (is_collection or is_list):
            return {key: self._value(_type_of_field(annotation, key)) for key in self._keys()}
        entry_type = get_args(annotation)[-1] if is_collection else Any
        validate = codec_of(entry_type).validate_python
        if is_list:
            return [validate(self._value(entry_type)) for _ in self._entries("[", "]")]
        return {key: validate(self._value(entry_type)) for key in self._keys()}

    def _keys(self) -> Iterator[str]:
        """Yield each key of an object. The caller reads the value that follows it."""
        for _ in self._entries("{", "}"):
            key = self._value(str)
            if not isinstance(key, str):
                raise ValueError("a key is no string")
            self._take(":")
            # Several files of one run or gate have the same ids.
            yield sys.intern(key)

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        """Stop at the start of each entry of a collection."""
        self._take(opening)
        if self._peek() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _take(self, allowed: str) -> str:
        character = self._peek()
        if not character or character not in allowed:
            raise ValueError(f"one of {allowed} is missing")
        self._position += 1
        return character

    def _peek(self) -> str:
        """Move to the next character that is no space, and return it. At the end there is none."""
        while True:
            space = _SPACE.match(self._window, self._position)
            assert space
            self._position = space.end()
            if self._has_ended or len(self._window) - self._position >= WINDOW // 2:
                return self._window[self._position : self._position + 1]
            self._read_on(WINDOW)

    def _read_on(self, characters: int) -> None:
        more = self._text.read(characters)
        self._has_ended = not more
        self._window = self._window[self._position :] + more
        self._position = 0


def _type_of_field(record_type: Any, name: str) -> Any:
    """Return the type of a field of a model or a dataclass, or Any if that is not known."""
    if isinstance(record_type, type) and issubclass(record_type, BaseModel):
        field = record_type.model_fields.get(name)
        return field.annotation if field else Any
    return getattr(record_type, "__annotations__", {}).get(name, Any)


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    options = [option for option in get_args(annotation) if option is not NoneType]
    return options[0] if len(options) == 1 else Any
