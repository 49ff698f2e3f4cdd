"""The summary that `gatewright lint` prints after its diagnostics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gatewright.output.blocks import Block, Line
from gatewright.output.diagnostics import diagnostics_json
from gatewright.spec.diagnostics import Diagnostic, counted


@dataclass(frozen=True)
class LintResult:
    """What lint found in some files."""

    file_count: int
    diagnostics: Sequence[Diagnostic]
    # Whether a warning is enough to fail.
    is_strict: bool

    @property
    def error_count(self) -> int:
        """Return the number of errors."""
        return sum(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    @property
    def warning_count(self) -> int:
        """Return the number of diagnostics that are not errors."""
        return len(self.diagnostics) - self.error_count

    @property
    def has_failed(self) -> bool:
        """Return whether the files fail the lint."""
        if self.is_strict:
            return bool(self.diagnostics)
        return self.error_count > 0


def lint_blocks(result: LintResult) -> Iterator[Block]:
    """Count the files, the errors and the warnings."""
    files = counted(result.file_count, "file")
    errors = counted(result.error_count, "error")
    warnings = counted(result.warning_count, "warning")
    yield Line(f"{files}, {errors}, {warnings}")


def lint_json(result: LintResult) -> dict[str, object]:
    """Return the result as `--json` prints it."""
    return {
        "verdict": "fail" if result.has_failed else "pass",
        "files": result.file_count,
        "errors": result.error_count,
        "warnings": result.warning_count,
        "diagnostics": diagnostics_json(result.diagnostics),
    }
