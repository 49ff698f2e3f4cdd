"""The report of a lint whose diagnostics are about subjects, such as scorers, and not files."""

from collections.abc import Iterator, Sequence

from gatewright.output.blocks import Block, Line, bold, state
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import Diagnostic, counted

_MESSAGE_CHARACTERS = 600


def lint_blocks(diagnostics: Sequence[Diagnostic], checked: str) -> Iterator[Block]:
    """Show a line for each diagnostic, and then count them. `checked` is such as `3 scorers`."""
    for diagnostic in diagnostics:
        message = excerpt(diagnostic.message, _MESSAGE_CHARACTERS)
        yield Line(bold(f"{diagnostic.subject}: "), state(diagnostic.severity), ": ", message)
    errors = count_errors(diagnostics)
    warnings = len(diagnostics) - errors
    yield Line(f"{checked}: {counted(errors, 'error')}, {counted(warnings, 'warning')}")


def lint_document(diagnostics: Sequence[Diagnostic]) -> dict[str, object]:
    """Return the diagnostics as `--json` prints them."""
    findings = [
        {
            "subject": diagnostic.subject,
            "severity": diagnostic.severity,
            "message": diagnostic.message,
        }
        for diagnostic in diagnostics
    ]
    return {"findings": findings}


def count_errors(diagnostics: Sequence[Diagnostic]) -> int:
    """Return how many of the diagnostics are errors, any one of which fails the lint."""
    return sum(diagnostic.severity == "error" for diagnostic in diagnostics)
