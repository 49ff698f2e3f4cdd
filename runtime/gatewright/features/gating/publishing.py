"""Publish verdicts in every form that was asked for."""

from pathlib import Path

from gatewright.commands.result import CommandResult, Exit
from gatewright.compiler.repository.files import write_output
from gatewright.features.gating.annotations import gate_annotations
from gatewright.features.gating.report import closing_blocks
from gatewright.features.gating.saving import append_text, reporting_even_on_error, write_document
from gatewright.gates.verdict import Verdicts

_EXIT_BY_BLOCKING_VERDICT = {"fail": Exit.FAILED, "unknown": Exit.UNKNOWN, None: Exit.DONE}


def publish_verdicts(
    verdicts: Verdicts,
    *,
    summary: Path | None = None,
    junit: Path | None = None,
    results: Path | None = None,
) -> CommandResult:
    """Write the verdicts to the files that are given, and return the command's result.

    Its blocks leave out the gates that ran, since a command shows each of those as it ends.
    """
    result = CommandResult(
        blocks=closing_blocks(verdicts),
        document=verdicts,
        exit_code=_EXIT_BY_BLOCKING_VERDICT[verdicts.blocking],
        annotations=gate_annotations(verdicts),
    )
    with reporting_even_on_error(result):
        if summary:
            _append_summary(summary, verdicts)
        if junit:
            _write_junit(junit, verdicts)
        if results:
            write_document(results, verdicts)
    return result


def _append_summary(file: Path, verdicts: Verdicts) -> None:
    from gatewright.features.gating.summary import render_summary
    from gatewright.output.markdown import SUMMARY_BYTES

    append_text(file, render_summary(verdicts, SUMMARY_BYTES))


def _write_junit(file: Path, verdicts: Verdicts) -> None:
    from gatewright.features.gating.junit import junit_xml

    write_output(file, junit_xml(verdicts), mark=b"<testsuite")
