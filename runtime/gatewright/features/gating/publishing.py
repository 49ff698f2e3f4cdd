"""Write verdicts in every form that was asked for."""

from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.commands.output import output
from gatewright.commands.result import Exit

if TYPE_CHECKING:
    from gatewright.gates.verdict import Verdicts


def publish(
    verdicts: "Verdicts", summary: Path | None, junit: Path | None, results: Path | None
) -> Exit:
    """The gates that ran have been shown already, each as it ended."""
    from gatewright.compiler.repository.files import write_output
    from gatewright.features.gating.report import closing_lines

    output.show(closing_lines(verdicts))
    if output.format == "github":
        from gatewright.features.gating.annotations import gate_annotations

        for annotation in gate_annotations(verdicts):
            output.say(annotation.workflow_command())
    if summary:
        from gatewright.features.gating import summary as report
        from gatewright.output import markdown_text as markdown

        append(summary, report.summary(verdicts, markdown.SUMMARY_BYTES))
    if junit:
        from gatewright.features.gating.junit import junit as as_junit

        write_output(junit, as_junit(verdicts), b"<testsuite")
    output.document(verdicts.model_dump(mode="json"), results)
    return {"fail": Exit.FAILED, "unknown": Exit.UNKNOWN, None: Exit.DONE}[verdicts.blocking]


def append(file: Path | None, text: str) -> None:
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as opened:
            opened.write(text)
