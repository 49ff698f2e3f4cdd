"""The hunks of a unified diff of two texts."""

import io
from difflib import SequenceMatcher
from typing import Any

from rapidfuzz.distance import Indel

_NO_NEWLINE = "\n\\ No newline at end of file\n"


class _LineMatcher(SequenceMatcher[str]):
    """Matches lines with rapidfuzz. difflib's own way takes minutes where many lines changed."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__()
        self._opcodes = Indel.opcodes(before, after).as_list()

    def get_opcodes(self) -> Any:
        return self._opcodes


def unified_hunks(before: str, after: str) -> str:
    """Return the hunks, each with three lines of context."""
    old_lines = _lines_of(before)
    new_lines = _lines_of(after)
    lines = []
    for group in _LineMatcher(old_lines, new_lines).get_grouped_opcodes():
        old_range = _range(group[0][1], group[-1][2])
        new_range = _range(group[0][3], group[-1][4])
        lines.append(f"@@ -{old_range} +{new_range} @@\n")
        # Within one edit, what was removed comes before what was added.
        added: list[str] = []
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                lines += added + [f" {line}" for line in old_lines[old_start:old_end]]
                added = []
            else:
                lines += [f"-{line}" for line in old_lines[old_start:old_end]]
                added += [f"+{line}" for line in new_lines[new_start:new_end]]
        lines += added
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def _lines_of(text: str) -> list[str]:
    """Return the lines with their ends. As in git, only a line feed ends one."""
    return io.StringIO(text, newline="\n").readlines()


def _range(start: int, end: int) -> str:
    """Return the first line and the count. A range with no lines names the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"
