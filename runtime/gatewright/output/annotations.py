"""Workflow commands that put a message on a line of a pull request."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.output.text import excerpt, shown_path
from gatewright.spec.cuts import keep_start
from gatewright.spec.diagnostics import Diagnostic, Severity

Level = Literal["error", "warning", "notice"]

# GitHub cuts an annotation at 4,096 characters.
_MOST_CHARACTERS = 4000
_LINE_CHARACTERS = 600
_NEW_LINE = "%0A"
_LEVELS: dict[Severity, Level] = {"error": "error", "warning": "warning", "info": "notice"}


class Annotation(NamedTuple):
    """A message for GitHub to show beside the code."""

    level: Level
    title: str
    lines: Sequence[str]
    # GitHub's properties `file`, `line`, `col` and `endColumn`, as far as they are known.
    position: Mapping[str, object] = {}

    def workflow_command(self) -> str:
        """Return the line that has GitHub's runner show it."""
        properties = {**self.position, "title": self.title}
        named = ",".join(
            f"{key}={_escaped_property(str(value))}" for key, value in properties.items()
        )
        message = _NEW_LINE.join(_lines_that_fit(self.lines))
        return f"::{self.level} {named}::{message}"


def diagnostic_annotation(diagnostic: Diagnostic, repository: Path) -> Annotation:
    """Return the annotation that marks the text which a diagnostic is about."""
    position: dict[str, object] = {}
    location = diagnostic.location
    if location:
        position = {
            "file": shown_path(location.file, repository),
            "line": location.line,
            "col": location.column,
            "endColumn": location.column + location.length - 1,
        }
    lines = [diagnostic.message, f"hint: {diagnostic.hint}"]
    return Annotation(_LEVELS[diagnostic.severity], diagnostic.code.value, lines, position)


def _lines_that_fit(lines: Sequence[str]) -> Iterator[str]:
    room = _MOST_CHARACTERS
    for line in map(_escaped_data, lines):
        room -= len(line) + len(_NEW_LINE)
        if room < 0:
            yield "…"
            return
        yield line


def _escaped_data(text: str) -> str:
    # Escapes of control characters may have made the excerpt longer again.
    shortened = keep_start(excerpt(text, _LINE_CHARACTERS), _LINE_CHARACTERS)
    return shortened.replace("%", "%25")


def _escaped_property(text: str) -> str:
    return _escaped_data(text).replace(":", "%3A").replace(",", "%2C")
