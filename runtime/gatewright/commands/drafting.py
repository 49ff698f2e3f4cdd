"""Write drafted manifests, for the commands that make them."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from gatewright.commands.output import output

if TYPE_CHECKING:
    from gatewright.compiler.drafts import Drafts


DryRun = Annotated[bool, Option("--dry-run", help="Write nothing.")]


def write(drafts: "Drafts", dry_run: bool = False) -> list[str]:
    """What is written stays even if it is not valid, so that it can be mended."""
    from gatewright.compiler.resolving.resolve import load_plan
    from gatewright.output.text import printable, shown_path

    files = [*map(shown_path, drafts.files if dry_run else drafts.write())]
    for file in files:
        output.say(f"{'would write' if dry_run else 'wrote'} {printable(file)}")
    if files and not dry_run:
        known = {*drafts.plan.warnings}
        output.diagnose(
            [each for each in load_plan(drafts.plan.root).warnings if each not in known]
        )
    return files
