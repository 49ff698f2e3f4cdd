"""Arguments that several commands share, and the project that they all start from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gatewright.cli.output import Format, output

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan
    from gatewright.runtime.experiment import RunSettings

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Formats = Annotated[
    Format, Option("--format", help="How to print problems. `github` adds annotations.")
]
Gates = Annotated[list[str] | None, Argument(metavar="[GATE]...", help="By default, every gate.")]
Concurrency = Annotated[
    int | None,
    Option(min=1, max=1024, metavar="N", help="Trials at once. By default, the agent's setting."),
]
RunsDir = Annotated[
    Path | None, Option(metavar="FOLDER", help="Keep runs here, not in the Project's `runs_dir`.")
]


def open_project(as_json: bool, format: Format = "text") -> "Plan":
    output.choose(as_json, format)
    from gatewright.compiler.resolve import load_plan

    plan = load_plan(Path.cwd())
    output.diagnose(plan.warnings)
    return plan


@contextmanager
def running(
    concurrency: int | None, runs_dir: Path | None, seed: int | None = None
) -> "Iterator[RunSettings]":
    from gatewright.runtime.experiment import RunSettings

    with output.progress() as on_progress:
        yield RunSettings(concurrency, seed, runs_dir and runs_dir.resolve(), on_progress)
