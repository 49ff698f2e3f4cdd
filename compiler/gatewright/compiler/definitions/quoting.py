"""Find the quotes that would mend front matter such as `description: Use for: tests`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import Document, SourceFile
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.spec.diagnostics import Diagnostic
from gatewright.spec.patterns import lazy_regex

# A key whose value starts on the same line and is no block of text.
_ENTRY_START = lazy_regex(r"(?P<margin>\s*(?:- +)?)[\w.-]+:[ \t]+(?![|>][-+\d]*\s*$)(?=\S)")
# A key and an unquoted value inside `{ }`.
_PAIR_IN_BRACES = lazy_regex(r"(?<=[{, ])(\w+: )(?![\"'{\[])([^{}]*?)(?=, \w+: |\s*\})")
_MOST_ENTRIES_TRIED = 20
# With more, the quotes at its ends are more likely part of the text, as in `"a" or "b"`.
_MOST_QUOTES_IN_QUOTED_VALUE = 3


class ParsedLines(NamedTuple):
    """The outcome of parsing front matter."""

    # It is None if the lines are empty or broken.
    document: Document | None
    diagnostics: tuple[Diagnostic, ...]

    @property
    def errors(self) -> list[Diagnostic]:
        """Return the diagnostics that are errors."""
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]


class Quoting(NamedTuple):
    """Front matter in which one entry has been put in quotes."""

    lines: list[str]
    # That entry, on one line.
    entry: str


def parse_lines(file: Path, lines: list[str]) -> ParsedLines:
    """Parse lines of YAML as if they were the whole of `file`."""
    problems = Problems()
    documents = read_yaml(SourceFile(file, "\n".join(lines) + "\n"), problems).documents
    return ParsedLines(documents[0] if documents else None, problems.ordered())


def find_quoting(file: Path, lines: list[str], error_line: int) -> Quoting | None:
    """Return the first way of quoting that takes the parser past a line, counted from 1."""
    for start in _entries_around(lines, min(error_line, len(lines)) - 1):
        end = _end_of_entry(lines, start)
        # Empty lines keep the positions of all that follows.
        padding = [""] * (end - start - 1)
        for entry in _quoted_forms(lines[start:end]):
            mended = [*lines[:start], entry, *padding, *lines[end:]]
            if _parses_through(parse_lines(file, mended), end):
                return Quoting(mended, entry.strip())
    return None


def _entries_around(lines: list[str], index: int) -> list[int]:
    """Return the start of each entry that the line at `index` is part of.

    The outermost comes first, since a further line of a value can look like an entry itself.
    """
    starts = [start for start in range(1, index + 1) if _ENTRY_START.match(lines[start])]
    nearest = starts[-_MOST_ENTRIES_TRIED:]
    return [start for start in nearest if _end_of_entry(lines, start) > index]


def _end_of_entry(lines: list[str], start: int) -> int:
    """Return the index of the next line that is indented no further than the entry's key."""
    entry_start = _ENTRY_START.match(lines[start])
    assert entry_start
    key_column = len(entry_start["margin"])
    for index in range(start + 1, len(lines)):
        if lines[index][: key_column + 1].strip():
            return index
    return len(lines)


def _parses_through(parsed: ParsedLines, last_line: int) -> bool:
    if parsed.document is not None:
        return True
    error_lines = [error.location.line for error in parsed.errors if error.location]
    return min(error_lines, default=0) > last_line


def _quoted_forms(entry_lines: list[str]) -> Iterator[str]:
    """Yield the ways to write an entry on one line with quotes, the least drastic first."""
    entry_start = _ENTRY_START.match(entry_lines[0])
    assert entry_start
    key = entry_start[0]
    value_lines = [entry_lines[0].removeprefix(key), *entry_lines[1:]]
    value = " ".join(line.strip() for line in value_lines if line.strip())

    if value.startswith("{") and value.endswith("}"):
        yield key + _PAIR_IN_BRACES.sub(_quoted_pair, value)
    value = _without_own_quotes(value)
    is_unclosed_list = value.startswith("[") and value.count("[") != value.count("]")
    if not is_unclosed_list:
        yield key + _double_quoted(value)


def _quoted_pair(pair: re.Match[str]) -> str:
    key, value = pair.groups()
    if "," in value or ":" in value:
        return key + _double_quoted(value)
    return pair[0]


def _without_own_quotes(value: str) -> str:
    """Remove the quotes of an attempt that failed, as in `'it's here'` or `"never closed`."""
    quote = value[0]
    if quote not in "\"'":
        return value
    count = value.count(quote)
    is_unclosed = count == 1
    is_enclosed = value.endswith(quote) and count <= _MOST_QUOTES_IN_QUOTED_VALUE
    if is_unclosed or is_enclosed:
        return value[1:].removesuffix(quote)
    return value


def _double_quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
