"""Say in plain words why YAML was refused, or why it may not mean what its author meant."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import Marks, SourceFile, TextRange
from gatewright.spec.diagnostics import Code

# A `#` that follows unquoted text and has no space after it.
_GLUED_COMMENT = re.compile(r"(?<=[^\s\"'\]}]) +(#[^\s#])")
_GENERAL_HINT = "check the indentation, and that every quote and bracket is closed"


class YamlRefusal(Exception):
    """A document cannot be read."""

    def __init__(self, code: Code, text_range: TextRange, message: str, hint: str) -> None:
        self.code = code
        self.text_range = text_range
        self.message = message
        self.hint = hint


class RepeatedKey(NamedTuple):
    """A key that one mapping gives twice."""

    name: str
    first: TextRange
    again: TextRange


def refusal_of(error: YAMLError, text: str, first_line: int) -> YamlRefusal:
    """Translate the parser's error in `text`, which starts at `first_line` of its file."""
    if isinstance(error, ReaderError):
        before = text[: error.position]
        line = first_line + before.count("\n")
        column = len(before.rpartition("\n")[2])
        hint = "remove it, and save the file as UTF-8"
        return _syntax_refusal(line, column, "a control character", hint)
    if not isinstance(error, MarkedYAMLError):
        return _syntax_refusal(first_line, 0, str(error), _GENERAL_HINT)

    problem = str(error.problem)
    mark = error.problem_mark or error.context_mark
    if error.context_mark and ("end of stream" in problem or "stream end" in problem):
        # Point at what was left open, and not at the end of the file.
        mark = error.context_mark
    return _syntax_refusal(first_line + mark.line, mark.column, problem, _hint_for(problem))


def report_repeated_keys(
    keys: Iterable[RepeatedKey], source: SourceFile, problems: Problems
) -> None:
    """Report each key where it is given again."""
    for key in keys:
        first_line = key.first[0] + 1
        hint = f"keep one; the first is on line {first_line}"
        if key.name == "kind":
            hint = "separate manifests with a line `---`"
        location = source.range_location(key.again)
        problems.error(Code.DUPLICATE_KEY, location, f"`{key.name}` is given twice", hint)


def may_lose_text(source: SourceFile) -> bool:
    """Tell, cheaply, whether `warn_of_lost_text` could find anything in the file."""
    return _GLUED_COMMENT.search(source.text) is not None


def warn_of_lost_text(marks: Marks, source: SourceFile, problems: Problems) -> None:
    """Warn of text that YAML takes for a comment, as in `see issue #42` or `colour: #FF0000`."""
    for line, column in _ends_of_keys_and_values(marks):
        if line >= len(source.lines):
            continue
        comment = _GLUED_COMMENT.match(source.lines[line], column)
        if comment:
            location = source.location(line, comment.start(1))
            hint = "put the text in quotes, or a space after `#` if it is a comment"
            problems.warning(Code.SYNTAX, location, "YAML reads this as a comment", hint)


def _ends_of_keys_and_values(marks: Marks) -> Iterator[tuple[int, int]]:
    """Yield the line and column after each value that is not empty, and after each key's colon."""
    for key_range, value_range in marks.values():
        line, column, end_line, end_column = value_range
        if (line, column) != (end_line, end_column):
            yield end_line, end_column
        if key_range:
            _, _, key_line, key_end = key_range
            yield key_line, key_end + len(":")


def _hint_for(problem: str) -> str:
    if "mapping values are not allowed" in problem:
        return "put text that holds `: ` in quotes, or mend the indentation"
    if "'\\t'" in problem:
        return "indent with spaces, not tabs"
    return _GENERAL_HINT


def _syntax_refusal(line: int, column: int, problem: str, hint: str) -> YamlRefusal:
    one_character = (line, column, line, column + 1)
    return YamlRefusal(Code.SYNTAX, one_character, f"invalid YAML: {problem}", hint)
