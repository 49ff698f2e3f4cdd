"""Blocks as the HTML page gets them, so that it says in the same words what a terminal does."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypedDict, assert_never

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
    Table,
    Verbatim,
    as_line,
    bold,
    state,
)


class _PageSpan(NamedTuple):
    text: str
    # Words such as `bold red`.
    style: str


_Cell = list[_PageSpan]


class PageBlock(TypedDict):
    """A block as rows of cells. A table's first row is its header, and a fact has two cells."""

    kind: Literal["line", "heading", "facts", "table", "code"]
    rows: list[list[_Cell]]


def page_blocks(blocks: Iterable[Block]) -> list[PageBlock]:
    """Return the blocks that have anything to show."""
    return [shown for block in blocks for shown in _converted(block) if shown["rows"]]


def _converted(block: Block) -> Iterator[PageBlock]:
    match block:
        case Line():
            yield PageBlock(kind="line", rows=[[_cell(block)]])
        case Heading():
            yield PageBlock(kind="heading", rows=[[_cell(Line(*block.parts))]])
        case Facts():
            yield PageBlock(kind="facts", rows=[list(map(_cell, row)) for row in block.rows()])
        case Table():
            rows = [list(map(_table_cell, row)) for row in (block.header, *block.rows)]
            yield PageBlock(kind="table", rows=rows)
        case CodeBlock() | Verbatim():
            yield PageBlock(kind="code", rows=[[_cell(block.text)]])
        case Bullets():
            for item in block.items:
                yield from _converted(item if isinstance(item, Bullets) else as_line(item))
        case Alert():
            if block.points:
                yield from page_blocks([Line(bold(block.title)), Bullets(block.points)])
        case Section():
            yield from page_blocks(block.blocks)
        case Blank():
            pass
        case _:
            assert_never(block)


def _cell(content: Inline) -> _Cell:
    return [_PageSpan(span.text, span.style) for span in as_line(content).spans]


def _table_cell(content: Inline) -> _Cell:
    return _cell(state(content) if isinstance(content, str) else content)
