"""Keep the runs that a later attempt may continue, for a machine that starts with none."""

import shutil
from collections import defaultdict
from pathlib import Path

from gatewright.compiler.repository.files import make_ignored_folder
from gatewright.gates.reruns.attempts import ATTEMPT_FILE, open_attempts
from gatewright.runtime.records.runs import RUN_FILE, SNAPSHOT_FOLDER, find_runs, read_run_outline

# Of each gate. A pull request that goes back to one of these versions continues its evidence.
_MOST_ATTEMPTS = 20


def keep_attempts(runs_dir: Path, store: Path) -> int:
    """Copy the attempts in `runs_dir` to `store`, delete the needless ones, and count the rest."""
    make_ignored_folder(store)
    for folder in _attempt_folders(runs_dir):
        if not (store / folder.name).exists():
            ignore = shutil.ignore_patterns(SNAPSHOT_FOLDER)
            shutil.copytree(folder, store / folder.name, symlinks=True, ignore=ignore)

    folders = _attempt_folders(store)
    kept = set(latest_open_attempts(folders, _MOST_ATTEMPTS))
    for folder in set(folders) - kept:
        shutil.rmtree(folder)
    return len(kept)


def latest_open_attempts(folders: list[Path], most: int) -> list[Path]:
    """Return those of these runs that a re-run may continue, and at most so many of each gate."""
    runs = find_runs((folder / RUN_FILE for folder in open_attempts(folders)), read_run_outline)
    by_gate: dict[str, list[Path]] = defaultdict(list)
    for folder, run in sorted(runs, key=lambda stored: stored[1].started, reverse=True):
        by_gate[run.purpose].append(folder)
    return [folder for latest_first in by_gate.values() for folder in latest_first[:most]]


def _attempt_folders(runs_dir: Path) -> list[Path]:
    return [file.parent for file in runs_dir.glob(f"*/{ATTEMPT_FILE}")]
