"""The commands that decide whether a result may be kept, or may ship: `promote` and `assurance`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gatewright.commands.options import Json, Run, RunsDir, examine, open_project
from gatewright.commands.result import CommandResult, Exit

_FOLDER_HELP = "By default, .gatewright/assurance."

_Redteam = Annotated[
    str | None, Option(metavar="RUN", help="By default, the latest of the same target.")
]
_Folder = Annotated[Path | None, Option("--output", "-o", metavar="FOLDER", help=_FOLDER_HELP)]
_FailBelow = Annotated[
    Literal["blocked", "needs_review", "ready"], Option(help="Exit 3 below this readiness.")
]


def report(
    run: Run = "latest",
    redteam: _Redteam = None,
    folder: _Folder = None,
    fail_below: _FailBelow = "blocked",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Write the evidence for a release, in JSON and Markdown."""
    from gatewright.features.release.assurance import readiness_rank
    from gatewright.features.release.evidence import write_pack
    from gatewright.features.release.report import assurance_blocks
    from gatewright.features.release.runs import find_redteam_run, find_release_run

    plan = open_project()
    stored = find_release_run(plan, runs_dir or plan.runs_dir, run)
    redteam_run = find_redteam_run(stored, redteam)
    folder = folder or plan.scratch("assurance")
    pack = write_pack(folder, stored, redteam_run)
    has_failed = readiness_rank(pack.readiness) < readiness_rank(fail_below)
    return CommandResult(
        blocks=assurance_blocks(pack, folder),
        document={**pack.model_dump(mode="json"), "folder": str(folder)},
        exit_code=Exit.FAILED if has_failed else Exit.DONE,
    )


def check(
    run: Run = "latest",
    redteam: _Redteam = None,
    folder: _Folder = None,
    fail_below: _FailBelow = "ready",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Write the same evidence, and fail unless it is ready."""
    return report(run, redteam, folder, fail_below, runs_dir, json)


def verify(
    folder: Annotated[Path | None, Argument(metavar="[FOLDER]", help=_FOLDER_HELP)] = None,
    json: Json = False,
) -> CommandResult:
    """Check a pack's fingerprints, and judge its run again."""
    from gatewright.compiler.repository.paths import project_at
    from gatewright.features.release.evidence import verify_pack
    from gatewright.features.release.report import verification_blocks

    if folder is None:
        root = project_at(Path.cwd()) or Path()
        folder = root / ".gatewright/assurance"
    faults, not_checked = verify_pack(folder)
    return CommandResult(
        blocks=verification_blocks(faults, not_checked),
        document={"verified": not faults, "faults": faults, "not_checked": not_checked},
        exit_code=Exit.FAILED if faults else Exit.DONE,
    )


def promote(
    run: Run = "latest",
    gate: Annotated[str | None, Option(metavar="ID", help="Where several could take it.")] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Make a stored run the baseline."""
    from gatewright.features.release.promotion import promote_run
    from gatewright.features.release.report import promotion_blocks
    from gatewright.gates.stored.rejudging import choose_gate

    stored = examine(run, runs_dir)
    # A run that is named by a gate's id is meant for that gate.
    implied_gate = run if run in stored.plan.gates else None
    promotion = promote_run(stored, choose_gate(stored.plan, stored.run, gate or implied_gate))

    if promotion.promoted:
        exit_code = Exit.DONE
    elif any(refusal.verdict == "fail" for refusal in promotion.refusals):
        exit_code = Exit.FAILED
    else:
        exit_code = Exit.UNKNOWN
    return CommandResult(promotion_blocks(promotion), promotion, exit_code)
