"""Make text from outside safe to print."""

import os
import unicodedata
from pathlib import Path

from gatewright.output.hiding import hidden
from gatewright.spec.cuts import keep_start

# The categories of control characters, surrogates, and separators of lines and paragraphs.
_CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_LONGEST_SECRET = 2**13
_NOT_XML = {"\ufffe", "\uffff"}
_DIRECTION_MARKS = {chr(point) for point in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}


def printable(text: str) -> str:
    """Return the text as one line, with no secret and nothing that a terminal or runner obeys."""
    text = hidden(text)
    if not text.isprintable():
        text = "".join(_escaped(character) for character in text)
    # The runner finds this old form of command anywhere in a line.
    return text.replace("##[", "## [")


def _escaped(character: str) -> str:
    is_control = unicodedata.category(character) in _CONTROL_CATEGORIES
    if is_control or character in _DIRECTION_MARKS or character in _NOT_XML:
        return ascii(character)[1:-1]
    return character


def excerpt(text: str, most: int = 240) -> str:
    """Return the printable start of the text, with a mark that says how much is left out."""
    # Secrets are hidden before the cut, which could leave too little of one to know it by.
    end = most + _LONGEST_SECRET
    return printable(keep_start(hidden(text[:end]) + text[end:], most))


def shown_path(path: Path | str, start: Path | None = None) -> str:
    """Return the path as seen from `start`, which by default is the working folder."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return str(path)  # It is on another drive.
