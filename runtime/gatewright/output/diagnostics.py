"""Diagnostics as blocks for people, and as JSON for programs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.output.blocks import Blank, Block, Line, Span, bold, colour_of, dim
from gatewright.output.terminal import width_of
from gatewright.output.text import excerpt, printable, shown_path
from gatewright.spec.diagnostics import Diagnostic, Location, counted

# One mistake repeated on every row of a file would bury the rest.
_MOST_OF_A_KIND = 50
_SOURCE_WIDTH = 70
_MESSAGE_CHARACTERS = 600
# A hint may be a line to copy.
_HINT_CHARACTERS = 4000


class _SourceWindow(NamedTuple):
    """The marked text of a source line, with as much as fits on either side."""

    before: str
    marked: str
    after: str


def diagnostic_blocks(diagnostics: Sequence[Diagnostic]) -> Iterator[Block]:
    """Show each diagnostic with its line of source and its hint."""
    counts: Counter[tuple[Path | None, str]] = Counter()
    for diagnostic in diagnostics:
        file = diagnostic.location.file if diagnostic.location else None
        counts[file, diagnostic.code] += 1
        if counts[file, diagnostic.code] <= _MOST_OF_A_KIND:
            yield from _blocks_of(diagnostic)

    for (file, code), count in counts.items():
        if count > _MOST_OF_A_KIND:
            where = f" in {shown_path(file)}" if file else ""
            yield Line(f"{count - _MOST_OF_A_KIND:,} more of {code}{where}; --json lists them all")


def tally_line(diagnostics: Sequence[Diagnostic]) -> Line:
    """Count the diagnostics by severity."""
    counts = Counter(diagnostic.severity for diagnostic in diagnostics)
    return Line(", ".join(counted(counts[severity], severity) for severity in sorted(counts)))


def diagnostics_json(diagnostics: Sequence[Diagnostic]) -> list[dict[str, object]]:
    """Return the diagnostics as `--json` prints them."""
    return [
        {
            "code": diagnostic.code.value,
            "severity": diagnostic.severity,
            "message": diagnostic.message,
            "hint": diagnostic.hint,
            **_location_json(diagnostic.location),
        }
        for diagnostic in diagnostics
    ]


def _location_json(location: Location | None) -> dict[str, object]:
    if location is None:
        return {"file": None, "line": None, "column": None, "end_column": None}
    return {
        "file": shown_path(location.file),
        "line": location.line,
        "column": location.column,
        "end_column": location.column + location.length - 1,
    }


def _blocks_of(diagnostic: Diagnostic) -> Iterator[Block]:
    location = diagnostic.location
    colour = colour_of(diagnostic.severity)
    where = ""
    margin = " "
    if location:
        where = f"{shown_path(location.file)}:{location.line}:{location.column}: "
        margin = " " * len(f" {location.line} ")

    label = Span(f"{diagnostic.severity}[{diagnostic.code}]", f"bold {colour}")
    yield Line(bold(where), label, ": ", excerpt(diagnostic.message, _MESSAGE_CHARACTERS))
    if location and location.source_line.strip():
        window = _source_window(location)
        carets = Span("^" * max(width_of(window.marked), 1), colour)
        yield Line(dim(f" {location.line} | "), "".join(window))
        yield Line(dim(f"{margin}| "), " " * width_of(window.before), carets)
    yield Line(dim(f"{margin}= hint: "), excerpt(diagnostic.hint, _HINT_CHARACTERS))
    yield Blank()


def _source_window(location: Location) -> _SourceWindow:
    text = location.source_line.replace("\t", " ")
    mark_start = location.column - 1
    mark_end = mark_start + min(location.length, _SOURCE_WIDTH * 2 // 3)
    start = 0 if mark_end <= _SOURCE_WIDTH else max(0, mark_start - _SOURCE_WIDTH // 4)
    end = max(mark_end, start + _SOURCE_WIDTH)

    before = text[start:mark_start]
    if start > 0:
        before = f"…{before}"
    after = text[mark_end:end]
    if end < len(text):
        after = f"{after}…"
    return _SourceWindow(printable(before), printable(text[mark_start:mark_end]), printable(after))
