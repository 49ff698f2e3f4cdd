"""Diagnostics for a terminal, for programs, and for GitHub."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import JsonValue
from rich.cells import cell_len
from rich.text import Text

from gatewright.reports.lines import STYLES, excerpt, line, printable, shown_path
from gatewright.spec.diagnostics import Diagnostic, Location, counted

# One mistake repeated on every row of a file would bury the rest.
_MOST_OF_A_KIND = 50
_SOURCE_WIDTH = 70
_MESSAGE_CHARACTERS = 600
# A hint may be a line to copy.
_HINT_CHARACTERS = 4000


def terminal_lines(diagnostics: Sequence[Diagnostic]) -> Iterator[Text]:
    seen: Counter[tuple[Path | None, str]] = Counter()
    for each in diagnostics:
        at, style = each.location, STYLES[each.severity]
        seen[kind := (at.file if at else None, each.code)] += 1
        if seen[kind] > _MOST_OF_A_KIND:
            continue
        where = f"{shown_path(at.file)}:{at.line}:{at.column}: " if at else ""
        label = f"{each.severity}[{each.code}]", f"bold {style}"
        yield line((where, "bold"), label, ": ", excerpt(each.message, _MESSAGE_CHARACTERS))
        margin = " " * (len(str(at.line)) + 2 if at else 1)
        if at and at.source_line.strip():
            before, marked, after = _window(at)
            yield line((f" {at.line} | ", "dim"), before + marked + after)
            carets = "^" * max(cell_len(marked), 1)
            yield line((f"{margin}| ", "dim"), " " * cell_len(before), (carets, style))
        yield line((f"{margin}= hint: ", "dim"), excerpt(each.hint, _HINT_CHARACTERS))
        yield Text()
    for (file, code), number in seen.items():
        if number > _MOST_OF_A_KIND:
            more = f"{number - _MOST_OF_A_KIND:,} more of {code}"
            yield line(more, f" in {shown_path(file)}" if file else "", "; --json lists them all")


def tally_line(diagnostics: Sequence[Diagnostic]) -> Text:
    severities = Counter(each.severity for each in diagnostics)
    return line(", ".join(counted(severities[s], s) for s in sorted(severities)))


def _window(at: Location) -> tuple[str, str, str]:
    """The marked text and what fits around it."""
    text, start = at.source_line, at.column - 1
    end = start + min(at.length, _SOURCE_WIDTH * 2 // 3)
    first = 0 if end <= _SOURCE_WIDTH else max(0, start - _SOURCE_WIDTH // 4)
    last = max(end, first + _SOURCE_WIDTH)
    before = ("…" if first else "") + text[first:start]
    after = text[end:last] + ("…" if last < len(text) else "")
    before, marked, after = (
        printable(s.replace("\t", " ")) for s in (before, text[start:end], after)
    )
    return before, marked, after


def as_json(diagnostics: Sequence[Diagnostic]) -> list[JsonValue]:
    return [
        {
            "code": each.code.value,
            "severity": each.severity,
            "message": each.message,
            "hint": each.hint,
            "file": shown_path(at.file) if (at := each.location) else None,
            "line": at.line if at else None,
            "column": at.column if at else None,
            "end_column": at.column + at.length - 1 if at else None,
        }
        for each in diagnostics
    ]
