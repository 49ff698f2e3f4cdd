"""The command that brings another tool's agents and evals into a project."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from gatewright.commands.drafting import DryRun, write
from gatewright.commands.options import Json, open_any
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult
from gatewright.features.importing.importers import known_tools
from gatewright.output.blocks import Line
from gatewright.output.diagnostics import diagnostics_json
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted


def import_(
    path: Annotated[Path, Argument(metavar="PATH", exists=True, help=f"Of {known_tools()}.")],
    dry_run: DryRun = False,
    json: Json = False,
) -> CommandResult:
    """Write manifests from another eval tool's files."""
    from gatewright.features.importing.detection import convert_path

    conversion = convert_path(open_any(), path)
    warnings = conversion.problems.finish()
    if not conversion.drafts.files:
        nothing = Diagnostic(Code.EMPTY_SELECTION, "there is nothing to import", "check PATH")
        raise BadInput(*warnings, nothing)

    if not json:
        # They come before the writing, since they may explain why what is written is not valid.
        output.diagnose(warnings)
    files = write(conversion.drafts, dry_run)

    counts = conversion.counts
    imported = ", ".join(counted(number, noun) for noun, number in counts.items())
    left_out = counted(len(warnings), "thing")
    summary = Line(f"Imported {imported}; {left_out} not carried over as written.")
    document = {
        "written": files,
        **{f"{noun}s": number for noun, number in counts.items()},
        "diagnostics": diagnostics_json(warnings),
    }
    return CommandResult([summary], document)
