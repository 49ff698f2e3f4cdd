"""Find the runs that an evidence pack is made of, and read what their targets were."""

from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.features.redteam.results import redteam_report
from gatewright.gates.comparing.staleness import staleness
from gatewright.gates.stored.lookup import find_run
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.runs import Run, finished_runs
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_TOOL_PREFIX = "tool:"


def find_release_run(plan: Plan, runs_dir: Path, name: str) -> StoredRun:
    """Return the run that a pack is about.

    The latest is never one of a red-team suite, which is only evidence beside another run.
    """
    folder, run = find_run(runs_dir, name, plan, lambda run: not _is_redteam_run(plan, run))
    return StoredRun(plan, runs_dir, folder, run)


def find_redteam_run(stored: StoredRun, name: str | None) -> StoredRun | None:
    """Return the named red-team run, or else the latest that attacked the very same target.

    A run of a whole suite is preferred to a later smoke run.
    """
    if name:
        return _named_redteam_run(stored, name)
    candidates = [
        run
        for run in finished_runs(stored.runs_dir)
        if _is_redteam_run(stored.plan, run) and not run.is_auxiliary
        if is_same_target_version(run, stored.run)
    ]
    if not candidates:
        return None
    latest = max(candidates, key=lambda run: (not run.smoke, run.started))
    return StoredRun(stored.plan, stored.runs_dir, stored.runs_dir / latest.id, latest)


def is_same_target_version(first: Run, second: Run) -> bool:
    """Return whether two runs are of one target with the same surfaces, whatever their evals."""
    changes = staleness(first, second)
    return not (changes.former_target or changes.surfaces)


def tool_name(surface: str) -> str | None:
    """Return the name by which a surface is called, or None if it is no tool.

    The tool of a workload's member has that member's id before its name.
    """
    if not surface.startswith(_TOOL_PREFIX):
        return None
    return surface.removeprefix(_TOOL_PREFIX).rpartition("/")[2]


def _is_redteam_run(plan: Plan, run: Run) -> bool:
    return run.eval in plan.evals and plan.evals[run.eval].is_redteam


def _named_redteam_run(stored: StoredRun, name: str) -> StoredRun:
    redteam_run = StoredRun.named(stored.plan, stored.runs_dir, name)
    if redteam_report(redteam_run) is None:
        message = f"run {redteam_run.run.id} is of no red-team suite"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, "name one that is"))
    return redteam_run
