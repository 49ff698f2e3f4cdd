"""Write JSON piece by piece, so that no document of 100,000 cases is ever whole in memory."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json

from gatewright.spec.fingerprint import fingerprint_pieces

# A collection with more entries than this is long, and is written so many at a time.
BATCH = 500


@dataclass(frozen=True)
class Batched:
    """A mapping or a list within a document, whose JSON values are made as they are written."""

    entries: Collection[Any]
    # Turns a dict or a list of some of the entries into JSON values. For `stored_line` alone, it
    # may give their JSON as bytes instead.
    dump: Callable[[Any], Any] = lambda batch: batch

    def batches(self, sort_keys: bool = False) -> Iterator[Any]:
        """Yield the JSON values in order, as several short dicts or lists."""
        entries = self.entries
        is_mapping = isinstance(entries, Mapping)
        remaining = iter(sorted(entries) if is_mapping and sort_keys else entries)
        while batch := list(islice(remaining, BATCH)):
            if isinstance(entries, Mapping):
                yield self.dump({key: entries[key] for key in batch})
            else:
                yield self.dump(batch)

    def whole(self) -> Any:
        """Return all the JSON values at once."""
        return self.dump(self.entries)


@dataclass(frozen=True)
class JsonStyle:
    """One way to lay out JSON."""

    # Returns the text of a short value.
    encode: Callable[[Any], str]
    comma: str = ","
    colon: str = ":"
    indent: str = ""
    sort_keys: bool = False

    def pieces(self, value: object) -> Iterator[str]:
        """Yield the text of a document in pieces. No key is parted from a short value."""
        return self._pieces("", value, "\n" if self.indent else "")

    def _pieces(self, start: str, value: Any, margin: str) -> Iterator[str]:
        """Yield `start` and then the value, whose further lines begin with `margin`."""
        if not _is_long(value):
            yield start + self._text(value, margin)
            return
        if not isinstance(value, Batched) and len(value) > BATCH:
            value = Batched(value)
        entries = value.entries if isinstance(value, Batched) else value
        opening, closing = "{}" if isinstance(entries, Mapping) else "[]"
        yield start + opening
        if isinstance(value, Batched):
            yield from self._batch_pieces(value, margin)
        else:
            yield from self._member_pieces(value, margin + self.indent)
        yield margin + closing if entries else closing

    def _batch_pieces(self, value: Batched, margin: str) -> Iterator[str]:
        for index, batch in enumerate(value.batches(self.sort_keys)):
            without_brackets = self._text(batch, margin)[1:-1].removesuffix(margin)
            yield self.comma + without_brackets if index else without_brackets

    def _member_pieces(self, value: Any, margin: str) -> Iterator[str]:
        members: Iterable[tuple[str, object]] = (("", item) for item in value)
        if isinstance(value, Mapping):
            keys = sorted(value) if self.sort_keys else value
            members = ((self.encode(key) + self.colon, value[key]) for key in keys)
        for index, (label, member) in enumerate(members):
            comma = self.comma if index else ""
            yield from self._pieces(comma + margin + label, member, margin)

    def _text(self, value: object, margin: str) -> str:
        text = self.encode(value)
        return text.replace("\n", margin) if margin else text


def _as_stored(value: object) -> str:
    return (value if isinstance(value, bytes) else to_json(value, inf_nan_mode="null")).decode()


# As pydantic writes it.
STORED = JsonStyle(_as_stored)
# As `json.dumps` writes it: by default, with an indent, and without spaces.
ONE_LINE = JsonStyle(json.dumps, ", ", ": ")
INDENTED = JsonStyle(partial(json.dumps, indent=2), ",", ": ", "  ")
COMPACT = JsonStyle(partial(json.dumps, separators=(",", ":")))
_FINGERPRINTED = JsonStyle(
    partial(json.dumps, separators=(",", ":"), sort_keys=True), sort_keys=True
)


def lazy_dump(record: Any, *, mode: str = "json", exclude_defaults: bool = False) -> dict[str, Any]:
    """Return a record as JSON values, but for its long collections, which are `Batched`."""
    options: dict[str, Any] = {"mode": mode, "exclude_defaults": exclude_defaults}
    long_fields = {name: value for name, value in vars(record).items() if _is_long(value)}
    dumped: dict[str, Any] = _dump(record, exclude=set(long_fields) or None, **options)
    if not long_fields:
        return dumped

    def dump_batch(name: str, batch: object) -> Any:
        return record.model_copy(update={name: batch}).model_dump(include={name}, **options)[name]

    for name, value in long_fields.items():
        if _is_record(value):
            dumped[name] = lazy_dump(value, **options)
        elif isinstance(value, list) and len(value) <= BATCH and all(map(_is_record, value)):
            dumped[name] = [lazy_dump(item, **options) for item in value]
        elif isinstance(record, BaseModel):
            dumped[name] = Batched(value, partial(dump_batch, name))
        else:
            dumped[name] = _dump(record, include={name}, **options)[name]
    # Not `vars`, which has the values of cached properties too.
    is_model = isinstance(record, BaseModel)
    order = type(record).model_fields if is_model else record.__dataclass_fields__
    return {name: dumped[name] for name in order if name in dumped}


def stored_line(
    record: BaseModel | dict[str, Any], hide: Callable[[str], str] = str
) -> Iterator[bytes]:
    """Yield a record as the one line of a stored file. `hide` takes the secrets out of a piece."""
    document = record if isinstance(record, dict) else lazy_dump(record)
    for piece in STORED.pieces(document):
        yield hide(piece).encode()
    yield b"\n"


def long_fingerprint(document: object) -> str:
    """Return the `fingerprint` of a document that may be long, or hold `Batched` values."""
    return fingerprint_pieces(_FINGERPRINTED.pieces(document))


def _is_long(value: object) -> bool:
    """Return whether a value is or holds a long collection."""
    if isinstance(value, dict):
        return len(value) > BATCH or any(map(_is_long, value.values()))
    if isinstance(value, list):
        return len(value) > BATCH or any(map(_is_long, value))
    if isinstance(value, Batched):
        return True
    return _is_record(value) and any(map(_is_long, vars(value).values()))


def _is_record(value: object) -> bool:
    """Return whether it is a model or a dataclass. One with slots is small, and counts as none."""
    return hasattr(value, "__dict__") and (isinstance(value, BaseModel) or is_dataclass(value))


def _dump(record: Any, **options: Any) -> Any:
    if isinstance(record, BaseModel):
        return record.model_dump(**options)
    record_type: type = type(record)
    return codec_of(record_type).dump_python(record, **options)


@cache
def codec_of(annotation: Any) -> TypeAdapter[Any]:
    """Return the adapter that reads and writes the values of a type."""
    return TypeAdapter(annotation)
