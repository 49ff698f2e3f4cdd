"""Write drafted manifests, for the commands that make them."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from gatewright.commands.output import output
from gatewright.output.blocks import Line
from gatewright.output.text import shown_path

if TYPE_CHECKING:
    from gatewright.compiler.drafts import Drafts
    from gatewright.compiler.plan import Plan

DryRun = Annotated[bool, Option("--dry-run", help="Write nothing.")]


def write(drafts: "Drafts", dry_run: bool = False) -> list[str]:
    """Write the drafts, list them, and load the project again. Return the files' names.

    If the project is then not valid, BadInput is raised. What was written stays, so that it can be
    mended, which is why it is listed at once and not in the command's result.
    """
    if dry_run:
        names = [shown_path(file) for file in drafts.files]
        output.show(Line(f"would write {name}") for name in names)
        return names

    names = [shown_path(file) for file in drafts.write()]
    output.show(Line(f"wrote {name}") for name in names)
    if names:
        _show_new_warnings(drafts.plan)
    return names


def _show_new_warnings(plan_before: "Plan") -> None:
    from gatewright.compiler.resolving.resolve import load_plan

    known = set(plan_before.warnings)
    warnings = load_plan(plan_before.root).warnings
    output.diagnose([warning for warning in warnings if warning not in known])
