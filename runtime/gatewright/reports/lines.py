"""Styled lines, and text from outside made safe to put in them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rich.text import Text

STYLES = {
    **dict.fromkeys(("pass", "passed", "improved", "ready", "better", "current"), "green"),
    **dict.fromkeys(("fail", "failed", "failing", "regressed", "error"), "red"),
    **dict.fromkeys(("critical", "blocked", "at fault"), "red"),
    **dict.fromkeys(("needs_review", "stale", "missing", "unnoticed"), "yellow"),
    **dict.fromkeys(("unknown", "inconclusive", "warning", "worse", "flaky"), "yellow"),
}
_NOT_XML = {"\ufffe", "\uffff"}
_DIRECTION_MARKS = {*map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)])}


def printable(text: str) -> str:
    """One line that can neither steer a terminal nor give GitHub's runner a command."""
    if not text.isprintable():
        text = "".join(ascii(each)[1:-1] if _steers(each) else each for each in text)
    # The runner finds this old form anywhere in a line.
    return text.replace("##[", "## [")


def _steers(character: str) -> bool:
    category = unicodedata.category(character)
    return category in ("Cc", "Cs", "Zl", "Zp") or character in _DIRECTION_MARKS | _NOT_XML


def excerpt(text: str, most: int = 240) -> str:
    return printable(text[:most]) + ("…" if len(text) > most else "")


def line(*parts: str | tuple[str, str]) -> Text:
    """Join plain parts and (text, style) pairs. No part is read as markup."""
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    return _no_command(Text.assemble(*((printable(words), style) for words, style in pairs)))


def _no_command(text: Text) -> Text:
    return Text("| ") + text if text.plain.lstrip().startswith("::") else text


def word(state: str) -> tuple[str, str]:
    return state, STYLES.get(state, "")


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> Iterator[Text]:
    """Aligned columns under a header. A cell that names a state is coloured."""
    cells = [[Text(printable(cell), STYLES.get(cell, "")) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        for cell, width in zip(row, widths, strict=True):
            cell.pad_right(width - cell.cell_len)
        text = Text(indent, "" if number else "bold") + Text("  ").join(row)
        text.rstrip()
        yield _no_command(text)


def facts(pairs: Iterable[tuple[str, str | None]], indent: str = "  ") -> Iterator[Text]:
    """Labelled values, leaving out the absent ones."""
    for label, value in pairs:
        if value is not None:
            yield line(indent, (f"{label:<9} ", "dim"), value)


def folded(text: Text, width: int) -> list[Text]:
    """A long line goes on under its last column. Source lines stay whole, above their carets."""
    if text.cell_len <= width or re.match(r" *\d* \| ", text.plain):
        return [text]
    start = [*re.finditer(r"^ *(?:= hint: )?|  +", text.plain[: width * 2 // 3])][-1].end()
    margin = " " * max(text[:start].cell_len, 2)
    # A path stays whole, so that it can be copied.
    parts = re.finditer(
        rf"(?:.{{1,{max(width - len(margin) - 1, 1)}}}|\S+)(?: +|$)", text.plain[start:]
    )
    first, *others = text.divide([start + part.start() for part in parts][1:])
    return [first, *(Text(margin) + each for each in others)]


def shown_path(path: Path | str, start: Path | None = None) -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return str(path)  # It is on another drive.
