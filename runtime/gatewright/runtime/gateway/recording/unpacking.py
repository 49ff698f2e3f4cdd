"""Follow the references in a stored recording, whose files may be damaged in any way."""

import codecs
import json
import os
import re
import stat
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from gatewright.runtime.gateway.recording.pieces import (
    LFS_POINTER_START,
    PIECE_NAME,
    PIECES_FOLDER,
)
from gatewright.runtime.gateway.recording.references import (
    COPY,
    JOIN,
    PIECE,
    steps_of,
    unescape_key,
)
from gatewright.runtime.gateway.recording.streams import STREAM, unfold_stream
from gatewright.spec.fingerprint import fingerprint

# The most that a recording may come to once its references are followed. Each value counts as so
# many bytes, beside its text.
MOST_BYTES = 500_000_000
_BYTES_OF_A_VALUE = 32
_LARGEST_CACHED_PIECE = 200_000
_MERGE_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


class Damage(Exception):
    """Its text is a clause that says what is wrong with a recording."""


def read_file(file: Path | str, subject: str, *, may_be_link: bool = False) -> bytes:
    """Return the content of a recording or a piece, which messages call `subject`."""
    try:
        status = os.stat(file, follow_symlinks=may_be_link)
        if not stat.S_ISREG(status.st_mode):
            what = "a link" if stat.S_ISLNK(status.st_mode) else "no file"
            raise Damage(f"{subject} is {what}")
        if status.st_size > MOST_BYTES:
            raise OverflowError
        with open(file, "rb") as opened:
            return opened.read()
    except FileNotFoundError:
        raise Damage(f"{subject} is missing") from None
    except OSError as error:
        raise Damage(f"{subject} cannot be opened ({error.strerror})") from None


def parse_file(content: bytes, subject: str) -> Any:
    """Return the JSON in a recording or a piece."""
    try:
        return json.loads(content.removeprefix(codecs.BOM_UTF8).decode())
    except ValueError:
        if content.startswith(LFS_POINTER_START):
            raise Damage(f"{subject} is a Git LFS pointer, so run `git lfs pull`") from None
        if _MERGE_MARKER.search(content):
            raise Damage(f"{subject} has the markers of a merge conflict") from None
        raise Damage(f"{subject} is not JSON") from None


@dataclass
class _Piece:
    """A piece whose content fits its name. So do those of all pieces with that name."""

    stored: Any
    # The pieces that it names.
    names: list[str]
    # What it stands for, and the size of that, once a recording has needed it.
    unpacked: tuple[Any, int] | None = None


class Unpacker:
    """Unpacks the calls of one recording, in their order. Equal values are one object."""

    def __init__(self, folder: Path) -> None:
        self._folder = os.path.join(folder, PIECES_FOLDER)
        self._pieces: dict[str, _Piece] = {}
        # What a copy may point into, and the lists and objects there that are still being filled.
        self._calls: list[dict[str, Any]] = []
        self._unfinished: list[Any] = []
        # The size of each list and object, by its id. They are held so that no id is used again.
        self._sizes: dict[int, tuple[Any, int]] = {}
        self._bytes_left = MOST_BYTES

    def unpack_call(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Return a call with its whole values. Raises Damage, or OverflowError if it is too large.

        Where the call has not the form of one, it raises what Python does for a wrong type or key.
        """
        earlier: dict[str, Any] = {}
        self._calls.append(earlier)
        self._unfinished = [self._calls, earlier]
        for key in ("request", "fresh"):
            if key in stored:
                earlier[key] = self._unpack(stored[key])
        response = stored["response"]
        if not (isinstance(response, dict) and STREAM in response):
            earlier["response"] = self._unpack(response)
            return stored | earlier
        entries: list[Any] = []
        earlier["response"] = {STREAM: entries}
        self._unfinished += [earlier["response"], entries]
        for entry in response[STREAM]:
            entries.append(self._unpack(entry))
        stream = unfold_stream(response | {STREAM: entries}, self._bytes_left)
        self._spend(len(stream))
        return stored | earlier | {"response": stream}

    def _unpack(self, stored: Any) -> Any:
        self._spend(_BYTES_OF_A_VALUE + (len(stored) if isinstance(stored, str) else 0))
        if isinstance(stored, list):
            return [self._unpack(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        if PIECE in stored:
            return self._unpack_piece(stored[PIECE])
        if COPY in stored:
            return self._unpack_copy(stored)
        if JOIN in stored:
            return self._unpack_join(stored[JOIN])
        return {unescape_key(key): self._unpack(inner) for key, inner in stored.items()}

    def _unpack_join(self, stored_parts: list[Any]) -> Any:
        parts = [self._unpack(part) for part in stored_parts]
        if all(isinstance(part, list) for part in parts):
            return [item for part in parts for item in part]
        return "".join(parts)

    def _unpack_copy(self, reference: dict[str, Any]) -> Any:
        value: Any = {"calls": self._calls}
        try:
            for step in steps_of(reference[COPY]):
                value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            raise Damage("it copies a value that no earlier call has") from None
        if any(value is each for each in self._unfinished) or not reference[COPY].startswith("/"):
            raise Damage("it copies a value into itself")
        if "to" in reference:
            if not 0 <= reference["from"] < reference["to"] <= len(value):
                raise Damage("it copies more than an earlier call has")
            value = value[reference["from"] : reference["to"]]
        self._spend(self._size_of(value))
        return value

    def _unpack_piece(self, name: str) -> Any:
        piece = self._load(name)
        if piece.unpacked:
            self._spend(piece.unpacked[1])
            return piece.unpacked[0]
        bytes_before = self._bytes_left
        value = self._unpack(piece.stored)
        piece.unpacked = (value, bytes_before - self._bytes_left)
        return value

    def _load(self, name: str) -> _Piece:
        """Return a piece, once its file and those of the pieces that it names are found sound."""
        if name in self._pieces:
            return self._pieces[name]
        if not (isinstance(name, str) and PIECE_NAME.fullmatch(name)):
            raise Damage("it refers to something that is no piece's name")
        if not self._pieces and os.path.islink(self._folder):
            raise Damage(f"the folder {PIECES_FOLDER} is a link")
        content = read_file(f"{self._folder}/{name}.json", _subject(name))
        is_small = len(content) <= _LARGEST_CACHED_PIECE
        piece = _cached_piece(name, content) if is_small else _parse_piece(name, content)
        self._pieces[name] = piece
        for inner_name in piece.names:
            self._load(inner_name)
        return piece

    def _size_of(self, value: Any) -> int:
        if not isinstance(value, list | dict):
            return _BYTES_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        if id(value) not in self._sizes:
            inner = [*value, *value.values()] if isinstance(value, dict) else value
            self._sizes[id(value)] = (value, _BYTES_OF_A_VALUE + sum(map(self._size_of, inner)))
        return self._sizes[id(value)][1]

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise OverflowError


def _parse_piece(name: str, content: bytes) -> _Piece:
    stored = parse_file(content, _subject(name))
    # No piece can hold its own fingerprint, so this also rules out a cycle.
    if fingerprint(stored) != name:
        raise Damage(f"{_subject(name)} was edited")
    return _Piece(stored, _names_in(stored))


_cached_piece = lru_cache(maxsize=512)(_parse_piece)


def _names_in(stored: Any) -> list[str]:
    if isinstance(stored, dict):
        if COPY in stored:
            raise Damage("one of its pieces copies from a recording")
        if PIECE in stored:
            return [stored[PIECE]]
        stored = list(stored.values())
    if not isinstance(stored, list):
        return []
    return [name for item in stored for name in _names_in(item)]


def _subject(name: str) -> str:
    return f"its piece {PIECES_FOLDER}/{name}.json"
