"""Workflow commands that put a message on a line of a pull request."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.output.text import excerpt, shown_path
from gatewright.spec.cuts import keep_start
from gatewright.spec.diagnostics import Diagnostic, Severity

Level = Literal["error", "warning", "notice"]

# GitHub cuts an annotation at 4,096 characters.
_MOST_LINES = 5
_LINE_CHARACTERS = 600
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
        message = "%0A".join(_escaped_data(line) for line in self.lines[:_MOST_LINES])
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


def _escaped_data(text: str) -> str:
    # Escapes of control characters may have made the excerpt longer again.
    shortened = keep_start(excerpt(text, _LINE_CHARACTERS), _LINE_CHARACTERS)
    return shortened.replace("%", "%25")


def _escaped_property(text: str) -> str:
    return _escaped_data(text).replace(":", "%3A").replace(",", "%2C")
