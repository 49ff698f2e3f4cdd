"""Render blocks as Markdown for GitHub, in which text from outside stays text.

Escaping is not enough there. GitHub finds mentions, references and links after it has parsed the
markup, everywhere but in code. So each word that is not plainly harmless is written as code.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, assert_never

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
)
from gatewright.output.text import excerpt, printable
from gatewright.spec.cuts import MARK_PATTERN

# GitHub drops a step summary of over 1 MiB, and refuses a comment of over 65,536 characters.
SUMMARY_BYTES = 1_000_000
COMMENT_BYTES = 60_000
_LIST_BYTES = 8000
# What an item of a list takes beside its text, within an alert.
_ITEM_OVERHEAD_BYTES = 3
_CODE_CHARACTERS = 300
_PROSE_CHARACTERS = 1500
_BLOCK_GAP = "\n\n"

_WORD = re.compile(
    r"(?<!\S)`(?P<quoted>[^`]+)`(?P<punctuation>[,.;:]?)(?!\S)"
    rf"|(?P<cut>{MARK_PATTERN})|(?:(?!\[… )\S)+|\S+"
)
_HARMLESS_WORD = re.compile(
    r"""(?!.*(?i:gh)-\d)[("']?([^\W\d_]([^\W_]|['-])*|[+-]?\d+([.,/]\d+)*%?)[)"',.;:?]{0,3}|[=→]"""
)


class SizeLimit(NamedTuple):
    """The most that a document may hold, and its last words if some blocks did not fit."""

    bytes: int
    where_the_rest_is: str


def render(blocks: Iterable[Block], limit: SizeLimit | None = None) -> str:
    """Return the blocks as one document."""
    texts = _block_texts(blocks)
    if limit:
        texts = _those_that_fit(texts, limit)
    return _BLOCK_GAP.join(texts) + "\n"


def _block_texts(blocks: Iterable[Block]) -> list[str]:
    texts = (_block_text(block) for block in blocks)
    return [text for text in texts if text]


def _those_that_fit(texts: list[str], limit: SizeLimit) -> list[str]:
    """Keep each block whole or not at all, since a cut could leave code open."""
    room = limit.bytes - len(limit.where_the_rest_is) - len(_BLOCK_GAP)
    kept = []
    for text in texts:
        size = len(text.encode()) + len(_BLOCK_GAP)
        if size <= room:
            kept.append(text)
            room -= size
    if len(kept) < len(texts):
        kept.append(limit.where_the_rest_is)
    return kept


def _block_text(block: Block) -> str:
    match block:
        case Line():
            return _inline(block)
        case Heading():
            return f"{'#' * block.level} {_inline(Line(*block.parts))}"
        case Blank():
            return ""
        case Table():
            return _table(block)
        case Facts():
            return _facts(block)
        case Bullets():
            return "\n".join(_bullet_lines(block))
        case CodeBlock():
            return _code_block(block)
        case Alert():
            return _alert(block)
        case Section():
            return _section(block)
        case Verbatim():
            return block.text
        case _:
            assert_never(block)


def _table(table: Table) -> str:
    rows = [[_inline(cell) for cell in row] for row in table.rows]
    columns = [index for index in range(len(table.header)) if any(row[index] for row in rows)]
    if not columns:
        return ""
    rule = ["---"] * len(table.header)
    lines = []
    for row in (table.header, rule, *rows):
        cells = " | ".join(row[index] for index in columns)
        lines.append(f"| {cells} |")
    return "\n".join(lines)


def _facts(facts: Facts) -> str:
    items = [Line(bold(f"{label}:"), " ", text) if label else text for label, text in facts.rows()]
    return "\n".join(_bullet_lines(Bullets(items)))


def _bullet_lines(bullets: Bullets) -> list[str]:
    lines = list(_all_bullet_lines(bullets))
    if not bullets.is_limited:
        return lines
    size = 0
    for index, line in enumerate(lines):
        size += len(line.encode()) + _ITEM_OVERHEAD_BYTES
        if size > _LIST_BYTES:
            return [*lines[:index], f"- and {len(lines) - index:,} more"]
    return lines


def _all_bullet_lines(bullets: Bullets) -> Iterator[str]:
    number = 0
    for item in bullets.items:
        if isinstance(item, Bullets):
            yield from (f"  {line}" for line in _all_bullet_lines(item))
        else:
            number += 1
            yield f"{bullets.marker_of(number)} {_inline(item)}"


def _code_block(block: CodeBlock) -> str:
    fence = "`" * max(3, _most_backticks_in_a_row(block.text) + 1)
    lines = [fence + block.language]
    for line in block.text.rstrip("\n").split("\n"):
        lines.append("\t".join(printable(piece) for piece in line.split("\t")))
    return "\n".join([*lines, fence])


def _alert(alert: Alert) -> str:
    if not alert.points:
        return ""
    lines = [f"[!{alert.kind}]", f"**{alert.title}**", *_bullet_lines(Bullets(alert.points))]
    return "\n".join(f"> {line}" for line in lines)


def _section(section: Section) -> str:
    body = _BLOCK_GAP.join(_block_texts(section.blocks))
    if section.folded_under is None:
        return body
    opening = f"<details><summary>{section.folded_under}</summary>"
    return _BLOCK_GAP.join([opening, body, "</details>"])


def _inline(content: Inline) -> str:
    return "".join(_span_text(span) for span in as_line(content).spans)


def _span_text(span: Span) -> str:
    if span.form == "trusted":
        text = span.text
    elif span.form == "code":
        text = _code(span.text, span.most or _CODE_CHARACTERS)
    elif span.text.isspace():
        return " "
    else:
        text = _prose(span.text, span.most or _PROSE_CHARACTERS)
    if text and "bold" in span.style:
        text = f"**{text}**"
    return _with_outer_spaces(text, span) if span.form == "prose" else text


def _with_outer_spaces(text: str, span: Span) -> str:
    """Put back the spaces that part a span from its neighbours."""
    before = " " if span.text.startswith(" ") else ""
    after = " " if span.text.endswith(" ") else ""
    return before + text + after


def _code(text: str, most: int) -> str:
    # In a table a bar ends the cell even inside code, and escaping it depends on what precedes it.
    text = excerpt(text, most).replace("|", "¦").strip()
    if not text:
        return "(empty)"
    fence = "`" * (_most_backticks_in_a_row(text) + 1)
    space = " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}"


def _prose(text: str, most: int) -> str:
    """Return a message in which quoted names, and words that may be markup, are code."""
    words = []
    for word in _WORD.finditer(excerpt(text, most)):
        if word["quoted"]:
            words.append(_code(word["quoted"], most) + word["punctuation"])
        elif word["cut"] or _HARMLESS_WORD.fullmatch(word[0]):
            words.append(word[0])
        else:
            words.append(_code(word[0], most))
    return " ".join(words)


def _most_backticks_in_a_row(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
