"""Text files, their limits, and positions in them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.problems import KeyPath, Locator, Place, Problems
from gatewright.spec.diagnostics import Code, Location

MAX_FILE_BYTES = 256 * 2**20
MAX_DEPTH = 64
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep", "flatten the value, or give it as text"

# Start line, start column, end line, end column; all from 0.
Span = tuple[int, int, int, int]
# For each value of a document: the span of its key, if it has one, and its own.
Marks = dict[KeyPath, tuple[Span | None, Span]]


@dataclass(frozen=True)
class SourceFile:
    path: Path
    text: str

    @cached_property
    def lines(self) -> list[str]:
        # Not splitlines(): JSON strings may hold U+2028 and other breaks.
        return self.text.split("\n")

    def location(self, line: int, column: int = 0, length: int | None = None) -> Location:
        """`length` characters, or the rest of the line, at a position that counts from 0."""
        line = min(line, len(self.lines) - 1)
        text = self.lines[line]
        if length is None:
            length = len(text.rstrip()) - column
        return Location(self.path, line + 1, column + 1, max(length, 1), text)

    def span_location(self, span: Span) -> Location:
        line, column, end_line, end_column = span
        return self.location(line, column, end_column - column if end_line == line else None)

    def locator(self, marks: Marks) -> Locator:
        def locate(path: KeyPath, on_key: bool) -> Location:
            while path and path not in marks:
                path, on_key = path[:-1], False
            key, value = marks.get(path, (None, (0, 0, 0, 0)))
            # An empty or many-line value is easier to recognise by its key.
            on_key = on_key or value[:2] == value[2:] or value[0] != value[2]
            return self.span_location(key if key and on_key else value)

        return locate


class Document(NamedTuple):
    """A parsed value and where it was written."""

    value: object
    place: Place


def read_source(
    path: Path, named_at: Place | Location | None, problems: Problems
) -> SourceFile | None:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            message = f"`{path.name}` is larger than {MAX_FILE_BYTES // 2**20} MB"
            problems.error(Code.OVER_LIMIT, named_at, message, "split it into several files")
            return None
        return SourceFile(path, path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        where = Location(path, before.count(b"\n") + 1, len(before.rpartition(b"\n")[2]) + 1)
        message = f"the file is not UTF-8 text (byte 0x{error.object[error.start]:02x})"
        hint = 'save it with the encoding UTF-8; in Excel, as "CSV UTF-8"'
        problems.error(Code.UNREADABLE_FILE, where, message, hint)
    except OSError as error:
        message = f"cannot read `{path.name}`: {error.strerror}"
        problems.error(Code.UNREADABLE_FILE, named_at, message, "name a readable file")
    return None
