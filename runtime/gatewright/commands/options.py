"""The arguments and options that several commands share, and the project that they start from."""

import gc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from gatewright.commands.output import Format, output
from gatewright.output.hiding import hide_secrets_of
from gatewright.spec.diagnostics import BadInput

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan
    from gatewright.gates.stored.stored_run import StoredRun


def _id_completer(kind: Literal["gates", "targets", "evals"]) -> Callable[[], list[str]]:
    """Return a function that lists ids for a shell. It is silent if the project cannot be read."""

    def declared() -> list[str]:
        from gatewright.compiler.resolving.resolve import load_plan

        with suppress(BadInput, OSError):
            return list(getattr(load_plan(Path.cwd()), kind))
        return []

    return declared


TargetId = Annotated[
    str,
    Argument(
        metavar="TARGET",
        help="The id of an agent or a workload.",
        autocompletion=_id_completer("targets"),
    ),
]
EvalId = Annotated[
    str, Argument(metavar="EVAL", help="The id of an eval.", autocompletion=_id_completer("evals"))
]
WriterMode = Annotated[Literal["live", "stub"], Option(help="Who answers for the writer.")]
NoWriter = Annotated[bool, Option("--offline", help="Do without the Project's `writer`.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Formats = Annotated[
    Format, Option("--format", help="How to print problems. `github` adds annotations.")
]
Gates = Annotated[
    list[str] | None,
    Argument(
        metavar="[GATE]...", help="By default, every gate.", autocompletion=_id_completer("gates")
    ),
]
Base = Annotated[
    str | None, Option(metavar="REF", help="Take the baselines and rules from this commit.")
]
Triggers = Annotated[
    # In the order of `Trigger`, since `typing` keeps whichever of the two it meets first.
    Literal["manual", "schedule", "pull_request"] | None,
    Option(help="Only the gates that CI runs on this. With --base, it is a pull request."),
]
Summary = Annotated[Path | None, Option(metavar="FILE", help="Append a Markdown summary to FILE.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML to FILE.")]
Results = Annotated[
    Path | None, Option(metavar="FILE", help="Write the document of --json to FILE.")
]
ProjectFolder = Annotated[
    Path | None,
    Option(metavar="FOLDER", exists=True, file_okay=False, help="By default, the current one."),
]
RunsDir = Annotated[
    Path | None, Option(metavar="FOLDER", help="Keep runs here, not in the Project's `runs_dir`.")
]
Run = Annotated[
    str,
    Argument(
        metavar="[RUN]", help="A run's id or path, a bundle, or a gate or eval for its latest."
    ),
]

_VERY_MANY_CASES = 30_000


def open_project(folder: Path | None = None) -> "Plan":
    """Load the project in the folder or the working one, and print its warnings."""
    from gatewright.compiler.resolving.obstacles import require_judges
    from gatewright.compiler.resolving.resolve import empty_plan, load_plan

    # The plan lives as long as the process, so the collector has nothing to find in it.
    gc.disable()
    try:
        plan = load_plan(folder or Path.cwd())
    except BadInput:
        hide_secrets_of(empty_plan(folder or Path.cwd()))
        raise
    finally:
        gc.freeze()
        gc.enable()
    if sum(len(eval.cases) for eval in plan.evals.values()) > _VERY_MANY_CASES:
        from gatewright.commands.memory import spare_memory

        spare_memory()
    hide_secrets_of(plan)
    require_judges(plan.warnings)
    output.diagnose(plan.warnings)
    return plan


def open_any() -> "Plan":
    """Load the project, or return an empty Plan where there is none."""
    from gatewright.compiler.repository.paths import project_at
    from gatewright.compiler.resolving.resolve import empty_plan

    if project_at(Path.cwd()):
        return open_project()
    plan = empty_plan(Path.cwd())
    hide_secrets_of(plan)
    return plan


def examine(run: str, runs_dir: Path | None, against: str | None = None) -> "StoredRun":
    """Find the stored run that the user has named, and what it is to be compared with."""
    from gatewright.gates.stored.stored_run import StoredRun

    folder = runs_dir.resolve() if runs_dir else None
    return StoredRun.named(open_any(), folder, run, against)
