"""BRIDGE: the old way to write Markdown. It goes once every report uses `blocks`.

Escaping is not enough there: GitHub finds mentions, references and links after it has parsed the
markup, everywhere but in code.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from gatewright.output.text import excerpt, printable

# GitHub drops a step summary of over 1 MiB, and refuses a comment of over 65,536 characters.
SUMMARY_BYTES = 1_000_000
COMMENT_BYTES = 60_000
_LIST_BYTES = 8000

_WORDS = re.compile(r"(?<!\S)`([^`]+)`([,.;:]?)(?!\S)|\S+")
_PLAIN = re.compile(
    r"""(?!(?i:gh)-\d)[("']?([^\W\d_]([^\W_]|['-])*|[+-]?\d+([.,/]\d+)*%?)[)"',.;:?]{0,3}|[=→]"""
)


def code(text: str, most: int = 300) -> str:
    # In a table a bar ends the cell even inside code, and escaping it depends on what precedes it.
    text = excerpt(text, most).replace("|", "¦").strip()
    if not text:
        return "(empty)"
    marks, space = "`" * (_longest_run(text) + 1), " " if "`" in text else ""
    return f"{marks}{space}{text}{space}{marks}"


def prose(text: str, most: int = 1500) -> str:
    """One of our messages. Its quoted names, and each word that is not plain, become code."""

    def safe(found: re.Match[str]) -> str:
        if found[1]:
            return code(found[1], most) + found[2]
        return found[0] if _PLAIN.fullmatch(found[0]) else code(found[0], most)

    return " ".join(map(safe, _WORDS.finditer(excerpt(text, most))))


def fenced(text: str, language: str) -> str:
    marks = "`" * max(3, _longest_run(text) + 1)
    lines = ("\t".join(map(printable, each.split("\t"))) for each in text.rstrip("\n").split("\n"))
    return "\n".join([marks + language, *lines, marks])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Of cells that are safe already. A column with nothing in it is left out."""
    rows = list(rows)
    kept = [n for n in range(len(header)) if any(row[n] for row in rows)]
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join(f"| {' | '.join(line[n] for n in kept)} |" for line in lines)


def alert(kind: str, title: str, points: Sequence[str]) -> str:
    lines = [f"[!{kind}]", f"**{title}**", *bullets(points).splitlines()]
    return "\n".join(f"> {line}" for line in lines) if points else ""


def bullets(points: Sequence[str]) -> str:
    """Short enough that no amount of text can push an alert out of a comment."""
    sizes = accumulate(len(point.encode()) + 5 for point in points)
    shown = [point for point, size in zip(points, sizes, strict=True) if size <= _LIST_BYTES]
    more = [f"and {len(points) - len(shown):,} more"] if len(points) > len(shown) else []
    return "\n".join(f"- {point}" for point in [*shown, *more])


def fitted(blocks: Iterable[str], most_bytes: int, where_the_rest_is: str) -> str:
    """The blocks that fit, each whole or not at all, since a cut could leave code open."""
    kept, room, is_cut = [], most_bytes - len(where_the_rest_is) - 2, False
    for block in filter(None, blocks):
        if (size := len(block.encode()) + 2) <= room:
            kept.append(block)
            room -= size
        else:
            is_cut = True
    return "\n\n".join([*kept, *[where_the_rest_is] * is_cut]) + "\n"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
