"""The reports of `check`, `status` and `doctor`, as blocks and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from gatewright.features.health.findings import CATEGORIES, severity_name
from gatewright.features.health.status import GateStatus, LastRun
from gatewright.output import figures
from gatewright.output.blocks import (
    Blank,
    Block,
    Facts,
    Heading,
    Line,
    Span,
    Table,
    bold,
    colour_of,
    dim,
)
from gatewright.output.text import excerpt, shown_path
from gatewright.spec.diagnostics import Diagnostic, Severity
from gatewright.spec.readiness import FindingSeverity, Threshold

_MOST_FINDINGS_OF_A_CODE = 20
_FINDING_CHARACTERS = 600
_DOCTOR_MESSAGE_CHARACTERS = 400
_DOCTOR_RESULTS: dict[Severity, str] = {"info": "pass", "warning": "warning", "error": "fail"}


def check_blocks(findings: Sequence[Diagnostic]) -> Iterator[Block]:
    """Yield the first findings of each code, and then a count of all by severity."""
    by_code: Counter[str] = Counter()
    for finding in findings:
        by_code[finding.code] += 1
        if by_code[finding.code] <= _MOST_FINDINGS_OF_A_CODE:
            yield from _finding_blocks(finding)
    for code, count in by_code.items():
        hidden = count - _MOST_FINDINGS_OF_A_CODE
        if hidden > 0:
            yield Line(f"{hidden:,} more of {code}; --json lists them all")

    by_severity = Counter(severity_name(finding) for finding in findings)
    worst_first = reversed(get_args(FindingSeverity))
    yield Line(", ".join(f"{by_severity[severity]:,} {severity}" for severity in worst_first))


def check_json(
    findings: Sequence[Diagnostic], threshold: Threshold, has_failed: bool
) -> dict[str, object]:
    """Return the document of `check`."""
    return {
        "verdict": "fail" if has_failed else "pass",
        "fail_on": threshold,
        "findings": [finding_json(finding) for finding in findings],
    }


def finding_json(finding: Diagnostic) -> dict[str, object]:
    """Return one finding of `check` as `--json` prints it."""
    location = finding.location
    return {
        "code": finding.code,
        "category": CATEGORIES[finding.code],
        "severity": severity_name(finding),
        "message": finding.message,
        "hint": finding.hint,
        "file": shown_path(location.file) if location else None,
        "line": location.line if location else None,
    }


def status_blocks(statuses: Sequence[GateStatus], ci_steps: Sequence[str]) -> Iterator[Block]:
    """Yield a table of the gates, and then what each of them, and CI, needs next."""
    rows = [
        (status.id, status.baseline, _baseline_score(status), _describe_run(status.last_run))
        for status in statuses
    ]
    yield Table(("gate", "baseline", "score", "last run"), rows, indent=0)

    unfinished = [status for status in statuses if status.next_step]
    for status in unfinished:
        yield from _next_step_blocks(status)
    if ci_steps:
        yield Blank()
        yield Heading("For CI")
        for step in ci_steps:
            yield Facts({"next": step})
    elif not unfinished:
        yield Blank()
        yield Line("Nothing is left to do.")


def status_json(statuses: Sequence[GateStatus], ci_steps: Sequence[str]) -> dict[str, object]:
    """Return the document of `status`."""
    gates = [status.model_dump(mode="json") for status in statuses]
    return {"gates": gates, "next_steps": ci_steps}


def doctor_blocks(diagnostics: Sequence[Diagnostic]) -> Iterator[Block]:
    """Yield a table with a row for each of the doctor's checks."""
    rows = []
    for diagnostic in diagnostics:
        message = excerpt(diagnostic.message, _DOCTOR_MESSAGE_CHARACTERS)
        rows.append((_DOCTOR_RESULTS[diagnostic.severity], diagnostic.subject or "", message))
    yield Table(("result", "of", ""), rows, indent=0)


def doctor_json(diagnostics: Sequence[Diagnostic], has_failed: bool) -> dict[str, object]:
    """Return the document of `doctor`."""
    checks = [
        {
            "subject": diagnostic.subject,
            "state": _DOCTOR_RESULTS[diagnostic.severity],
            "message": diagnostic.message,
        }
        for diagnostic in diagnostics
    ]
    return {"verdict": "fail" if has_failed else "pass", "checks": checks}


def _finding_blocks(finding: Diagnostic) -> Iterator[Block]:
    place = ""
    if finding.location:
        place = f"{shown_path(finding.location.file)}:{finding.location.line}: "
    severity = severity_name(finding)
    label = Span(f"{severity}[{finding.code}]", f"bold {colour_of(severity)}")
    yield Line(bold(place), label, ": ", excerpt(finding.message, _FINDING_CHARACTERS))
    yield Line(dim("  = hint: "), finding.hint)
    yield Blank()


def _baseline_score(status: GateStatus) -> str:
    if status.summary is None:
        return "-"
    return f"{figures.format_share(status.summary.score)} ({status.source})"


def _describe_run(run: LastRun | None) -> str:
    if run is None:
        return "-"
    if run.verdict:
        outcome: str = run.verdict
    elif run.smoke:
        outcome = "smoke"
    else:
        outcome = figures.format_share(run.score)
    return outcome if run.is_current else f"{outcome} (outdated)"


def _next_step_blocks(status: GateStatus) -> Iterator[Block]:
    yield Blank()
    yield Heading(status.id)
    yield Facts(
        {
            "draft": status.unapproved,
            "stale": "; ".join(status.stale) or None,
            "surfaces": figures.describe_drift(status.surfaces) if status.surfaces else None,
            "next": status.next_step,
        }
    )
