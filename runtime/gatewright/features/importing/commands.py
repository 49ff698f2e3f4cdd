"""Commands that bring an existing agent, or existing evals, into a project."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from gatewright.commands.drafting import DryRun, write
from gatewright.commands.options import Json, open_any
from gatewright.commands.output import output
from gatewright.output.diagnostics import diagnostics_json
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted
from gatewright.spec.registry import PROJECT_IMPORTERS

if TYPE_CHECKING:
    pass


def import_(
    path: Annotated[
        Path,
        Argument(
            metavar="PATH",
            exists=True,
            help=f"Of {', '.join(PROJECT_IMPORTERS)}, promptfoo, pydantic-evals or ADK.",
        ),
    ],
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Write manifests from another eval tool's files."""
    from gatewright.features.importing.formats import carry_over

    carrier = carry_over(open_any(), path)
    left = carrier.problems.finish()
    if not carrier.drafts.files:
        raise BadInput(
            *left, Diagnostic(Code.EMPTY_SELECTION, "there is nothing to import", "check PATH")
        )
    if not json:
        output.diagnose(left)
    files = write(carrier.drafts, dry_run)
    counts = ", ".join(counted(number, noun) for noun, number in carrier.counts.items())
    output.say(f"Imported {counts}; {counted(len(left), 'thing')} not carried over as written.")
    plurals = {f"{noun}s": number for noun, number in carrier.counts.items()}
    output.document({"written": files, **plurals, "diagnostics": diagnostics_json(left)})
