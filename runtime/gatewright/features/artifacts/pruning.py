"""Choose and delete the stored runs that nothing needs any longer."""

import shutil
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.features.artifacts.listing import ListedRun, list_runs
from gatewright.gates.baselines.baseline import read_replaceable_baseline
from gatewright.gates.stored.lookup import run_behind
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import TRIALS_FILE

# A run that has not finished, and has written this recently, may still be going.
_LONGEST_SILENCE = timedelta(days=1)


class PruneResult(Record):
    """What `artifacts prune --json` prints."""

    # The ids of the runs that were deleted, or that a dry run would delete.
    pruned: list[str]
    bytes: int
    dry_run: bool


def prunable_runs(plan: Plan, runs_dir: Path, keep: int, days: float) -> list[ListedRun]:
    """Return the runs that are neither among the latest `keep` nor of the last `days`.

    It spares a run that a baseline came from, one that may still be going, and those that a
    kept but unfinished run draws on.
    """
    runs = list_runs(runs_dir)
    now = datetime.now(UTC)
    behind_baselines = _runs_behind_baselines(plan, runs_dir)

    needed = set()
    for position, run in enumerate(runs):
        is_recent = position < keep or now - run.started < timedelta(days=days)
        if is_recent or run.id in behind_baselines or _may_be_going(run, now):
            needed.add(run.id)
            if not run.finished:
                needed.update(run.draws_on)
    return [run for run in runs if run.id not in needed]


def delete_runs(runs: Iterable[ListedRun]) -> None:
    """Delete the runs' folders. Of a folder that is a link, only the link goes."""
    for run in runs:
        folder = Path(run.folder)
        if folder.is_symlink():
            folder.unlink()
        else:
            shutil.rmtree(folder)


def _runs_behind_baselines(plan: Plan, runs_dir: Path) -> set[str]:
    """Return the ids of the runs that the gates' baselines came from."""
    ids = set()
    for gate in plan.gates.values():
        baseline = read_replaceable_baseline(gate.baseline_file)
        folder = run_behind(runs_dir, baseline) if baseline else None
        if folder:
            ids.add(folder.name)
    return ids


def _may_be_going(run: ListedRun, now: datetime) -> bool:
    if run.finished:
        return False
    trials_file = Path(run.folder, TRIALS_FILE)
    last_written = run.started
    if trials_file.exists():
        last_written = datetime.fromtimestamp(trials_file.stat().st_mtime, UTC)
    return now - last_written < _LONGEST_SILENCE
