"""Arguments that several commands share, and the project that they all start from."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gatewright.cli.output import Format, output

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Formats = Annotated[
    Format, Option("--format", help="How to print problems. `github` adds annotations.")
]
Gates = Annotated[list[str] | None, Argument(metavar="[GATE]...", help="By default, every gate.")]
RunsDir = Annotated[
    Path | None, Option(metavar="FOLDER", help="Keep runs here, not in the Project's `runs_dir`.")
]


def open_project(as_json: bool, format: Format = "text") -> "Plan":
    output.choose(as_json, format)
    from gatewright.compiler.resolve import load_plan

    # The plan lives as long as the process, so the collector has nothing to find in it.
    gc.disable()
    try:
        plan = load_plan(Path.cwd())
    finally:
        gc.freeze()
        gc.enable()
    output.diagnose(plan.warnings)
    return plan
