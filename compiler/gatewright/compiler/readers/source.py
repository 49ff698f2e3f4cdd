"""Text files, their limits, and positions in them."""

import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gatewright.compiler.problems import KeyPath, Locator, Place, Problems
from gatewright.spec.diagnostics import Code, Location

if TYPE_CHECKING:
    from gatewright.compiler.readers.long_text import LongText

MEGABYTE = 2**20
MAX_FILE_BYTES = 256 * MEGABYTE
_MOST_CHARACTERS_IN_MEMORY = 4 * MEGABYTE
MAX_DEPTH = 64
TOO_DEEP_MESSAGE = f"values are nested more than {MAX_DEPTH} deep"
TOO_DEEP_HINT = "flatten the value, or give it as text"

# A stretch of a file: start line, start column, end line and end column, all counted from 0.
# It is a plain tuple because a large file has millions, and the garbage collector skips only those.
TextRange = tuple[int, int, int, int]
# For each value of a document, the range of its key, if it has one, and its own range.
Marks = dict[KeyPath, tuple[TextRange | None, TextRange]]

START_OF_FILE: TextRange = (0, 0, 0, 0)


@dataclass(frozen=True)
class SourceFile:
    """The text of a file, which turns a parser's positions into the locations of diagnostics."""

    path: Path
    content: "str | LongText"

    @property
    def text(self) -> str:
        """Return all the text. That of a very long file is read anew each time."""
        return self.content if isinstance(self.content, str) else self.content.whole()

    @cached_property
    def lines(self) -> list[str]:
        """Return the lines, without their ends."""
        # `splitlines` would also split at U+2028 and other breaks, which JSON strings may hold.
        return self.text.split("\n")

    def line(self, number: int) -> str:
        """Return one of `lines`, counted from 0, without making a copy of all the others."""
        if not isinstance(self.content, str):
            return self.content.line(number)
        start = self._line_starts[number]
        end = self.text.find("\n", start)
        return self.text[start:] if end < 0 else self.text[start:end]

    def location(self, line: int, column: int = 0, length: int | None = None) -> Location:
        """Locate `length` characters, or the rest of the line, at a position counted from 0."""
        line = min(line, self._line_count - 1)
        text = self.line(line)
        if length is None:
            length = len(text.rstrip()) - column
        return Location(self.path, line + 1, column + 1, max(length, 1), text)

    def range_location(self, text_range: TextRange) -> Location:
        """Locate the part of a range that lies on its first line."""
        line, column, end_line, end_column = text_range
        length = end_column - column if end_line == line else None
        return self.location(line, column, length)

    def locator(self, marks: Marks) -> Locator:
        """Return a locator that finds a value, or else the nearest marked value around it."""

        def locate(path: KeyPath, on_key: bool) -> Location:
            while path and path not in marks:
                path = path[:-1]
                on_key = False
            key_range, value_range = marks.get(path, (None, START_OF_FILE))
            # A value that is empty or takes several lines is easier to recognise by its key.
            if key_range and (on_key or not _is_text_on_one_line(value_range)):
                return self.range_location(key_range)
            return self.range_location(value_range)

        return locate

    @property
    def _line_count(self) -> int:
        return len(self._line_starts) if isinstance(self.content, str) else self.content.line_count

    @cached_property
    def _line_starts(self) -> Sequence[int]:
        starts = array("q", [0])
        starts.extend(end.end() for end in re.finditer("\n", self.text))
        return starts


class Document(NamedTuple):
    """A parsed value, and where it was written."""

    value: object
    place: Place


def read_source(
    path: Path, named_at: Place | Location | None, problems: Problems
) -> SourceFile | None:
    """Read a UTF-8 file, or report why it cannot be read and return None.

    `named_at` is where the file's name was written.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            message = f"`{path.name}` is larger than {MAX_FILE_BYTES // MEGABYTE} MB"
            problems.error(Code.OVER_LIMIT, named_at, message, "split it into several files")
            return None
        return SourceFile(path, _as_kept(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        _report_bad_encoding(path, error, problems)
    except OSError as error:
        message = f"cannot read `{path.name}`: {error.strerror}"
        problems.error(Code.UNREADABLE_FILE, named_at, message, "name a readable file")
    return None


def _as_kept(text: str) -> "str | LongText":
    """Return a file's text in the form in which it is kept for as long as its places are."""
    if len(text) > _MOST_CHARACTERS_IN_MEMORY:
        from gatewright.compiler.readers.long_text import LongText

        with suppress(OSError):
            return LongText(text)
    return text


def column_name(text: str) -> str:
    """Return the spelling by which headers match, whatever their letter case and padding."""
    return "_".join(text.casefold().split())


def whole_line_marks(line: int) -> Marks:
    """Return marks that place every value of a document on one line, counted from 0."""
    return {(): (None, (line, 0, line + 1, 0))}


def _is_text_on_one_line(text_range: TextRange) -> bool:
    line, column, end_line, end_column = text_range
    return line == end_line and column != end_column


def _report_bad_encoding(path: Path, error: UnicodeDecodeError, problems: Problems) -> None:
    before = error.object[: error.start]
    line = before.count(b"\n") + 1
    column = len(before.rpartition(b"\n")[2]) + 1
    message = f"the file is not UTF-8 text (byte 0x{error.object[error.start]:02x})"
    hint = 'save it with the encoding UTF-8; in Excel, as "CSV UTF-8"'
    problems.error(Code.UNREADABLE_FILE, Location(path, line, column), message, hint)
