"""Render blocks for a terminal, or as plain text for a pipe.

rich is imported only where colours or wide characters need it, since it slows the start.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TextIO, assert_never

from gatewright.output.blocks import (
    Alert,
    Blank,
    Block,
    Bullets,
    CodeBlock,
    Facts,
    Heading,
    Inline,
    Line,
    Section,
    Span,
    Table,
    Verbatim,
    as_line,
    bold,
    dim,
    state,
)
from gatewright.output.hiding import hidden
from gatewright.output.text import printable

if TYPE_CHECKING:
    from rich.text import Text

_COLOUR_VARIABLES = {"FORCE_COLOR", "TTY_COMPATIBLE"}
_COLUMN_GAP = "  "
_LABEL_WIDTH = 9
_SOURCE_LINE = re.compile(r" *\d* \| ")
# A folded line goes on under its indent, its hint, or its last column.
_FOLD_MARGIN = re.compile(r"^ *(?:= hint: )?|  +")


def write(blocks: Iterable[Block], stream: TextIO) -> None:
    """Print the blocks, in colour if the stream is a terminal or the user asks for colour."""
    if stream.isatty() or _COLOUR_VARIABLES & os.environ.keys():
        _write_in_colour(blocks, stream)
    else:
        stream.writelines(f"{_plain_text(line)}\n" for line in _safe_lines(blocks))
        stream.flush()


def width_of(text: str) -> int:
    """Return the number of a terminal's cells that the text fills."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _safe_lines(blocks: Iterable[Block]) -> Iterator[Line | Verbatim]:
    for block in blocks:
        if isinstance(block, Verbatim):
            yield Verbatim(hidden(block.text))
        elif isinstance(block, Section):
            yield from _safe_lines(block.blocks)
        else:
            yield from map(_made_safe, _lines(block))


def _lines(
    block: Line | Heading | Blank | Table | Facts | Bullets | CodeBlock | Alert,
) -> Iterable[Line]:
    match block:
        case Line():
            return [block]
        case Heading():
            return [Line(*(bold(part) if isinstance(part, str) else part for part in block.parts))]
        case Blank():
            return [Line()]
        case Table():
            return _table_lines(block)
        case Facts():
            return _fact_lines(block)
        case Bullets():
            return _bullet_lines(block, indent=2)
        case CodeBlock():
            return [Line(text, indent=block.indent) for text in block.text.splitlines()]
        case Alert():
            return _alert_lines(block)
        case _:
            assert_never(block)


def _fact_lines(facts: Facts) -> Iterator[Line]:
    for label, text in facts.rows():
        yield Line(dim(f"{label:<{_LABEL_WIDTH}} "), text, indent=facts.indent)


def _bullet_lines(bullets: Bullets, indent: int) -> Iterator[Line]:
    number = 0
    for item in bullets.items:
        if isinstance(item, Bullets):
            yield from _bullet_lines(item, indent + 2)
        else:
            number += 1
            yield Line(f"{bullets.marker_of(number)} ", *as_line(item).spans, indent=indent)


def _alert_lines(alert: Alert) -> Iterator[Line]:
    if alert.points:
        yield Line(Span(alert.title, "bold yellow"))
        yield from _bullet_lines(Bullets(alert.points), indent=2)


def _table_lines(table: Table) -> Iterator[Line]:
    header = [[bold(title)] for title in table.header]
    rows = [header, *([_cell_spans(cell) for cell in row] for row in table.rows)]
    widths = [max(map(_cell_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        spans: list[Span] = []
        for cell, width in zip(row, widths, strict=True):
            padding = " " * (width - _cell_width(cell))
            spans += [*cell, Span(padding + _COLUMN_GAP)]
        yield Line(*_without_trailing_space(spans), indent=table.indent)


def _cell_spans(cell: Inline) -> list[Span]:
    spans = (state(cell),) if isinstance(cell, str) else as_line(cell).spans
    return [Span(printable(span.text), span.style) for span in spans]


def _cell_width(cell: Sequence[Span]) -> int:
    return sum(width_of(span.text) for span in cell)


def _without_trailing_space(spans: list[Span]) -> list[Span]:
    while spans and not spans[-1].text.strip():
        spans.pop()
    if spans:
        spans[-1] = Span(spans[-1].text.rstrip(), spans[-1].style)
    return spans


def _made_safe(line: Line) -> Line:
    """Return the line with its indent written out, and nothing that a terminal or runner obeys."""
    if not line.spans:
        return line
    spans = [Span(printable(span.text), span.style) for span in line.spans]
    safe = Line(" " * line.indent, *spans)
    if _plain_text(safe).lstrip().startswith("::"):
        # GitHub's runner would take it for a workflow command.
        return Line("| ", *safe.spans)
    return safe


def _plain_text(line: Line | Verbatim) -> str:
    if isinstance(line, Verbatim):
        return line.text
    return "".join(span.text for span in line.spans)


def _write_in_colour(blocks: Iterable[Block], stream: TextIO) -> None:
    from rich.console import Console
    from rich.text import Text

    # Before version 14, rich takes an empty NO_COLOR for a refusal too.
    console = Console(file=stream, soft_wrap=True, no_color=bool(os.environ.get("NO_COLOR")))
    for line in _safe_lines(blocks):
        if isinstance(line, Verbatim):
            print(line.text, file=stream, flush=True)
            continue
        text = Text.assemble(*((span.text, span.style) for span in line.spans))
        rows = _folded(text, console.width) if stream.isatty() else [text]
        # rich only colours the text. Were it to write to a closed pipe, it would exit with 1.
        with console.capture() as coloured:
            console.print(*rows, sep="\n")
        print(coloured.get(), end="", file=stream, flush=True)


def _folded(text: "Text", width: int) -> "list[Text]":
    """Split a line that is too long. A line of source stays whole, above its carets."""
    from rich.text import Text

    if text.cell_len <= width or _SOURCE_LINE.match(text.plain):
        return [text]
    margins = list(_FOLD_MARGIN.finditer(text.plain[: width * 2 // 3]))
    start = margins[-1].end()
    margin = " " * max(text[:start].cell_len, 2)

    # A word that is longer than the room, such as a path, stays whole so that it can be copied.
    room = max(width - len(margin) - 1, 1)
    pieces = re.finditer(rf"(?:.{{1,{room}}}|\S+)(?: +|$)", text.plain[start:])
    offsets = [start + piece.start() for piece in pieces]
    first, *others = text.divide(offsets[1:])
    return [first, *(Text(margin) + other for other in others)]
