"""The recordings that an incremental check may replay: those that the baseline vouches for."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.baseline import Baseline, read_baseline
from gatewright.gates.baselines.recording_folders import (
    best_folder,
    copy_recordings,
    possible_folders,
    usual_folder,
    why_never_recorded,
)
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.runtime.records.survey import RecordedTrial


@dataclass(frozen=True)
class BaselineRecordings:
    """A baseline, and those of its recordings that can be used."""

    # Its `recordings` are left out, as in the baseline of a Bar.
    baseline: Baseline
    # Stands for the project's `recordings/`, and holds the files of `trials` alone.
    folder: Path
    # The trials of each case whose recordings are all there and undamaged. It may be empty.
    trials: Mapping[str, Sequence[RecordedTrial]]
    # For every other case of the eval, a clause that says why not.
    problems: Mapping[str, str]


@contextmanager
def open_recordings(
    plan: Plan, gate: Gate, base: BaseCommit | None
) -> Iterator[BaselineRecordings | None]:
    """Yield a copy of the recordings of a gate's baseline, or None if it was written without any.

    With a base commit, both come from there, and nothing from the working tree.
    """
    baseline = _baseline_in(base, gate) if base else read_baseline(gate.baseline_file)
    if baseline is None or not baseline.recordings or why_never_recorded(gate):
        yield None
        return

    folders = possible_folders(gate, baseline)
    if base:
        folders = [base.folder(folder) for folder in folders]
    source, file_problems = best_folder(folders, baseline)
    problems = file_problems | _changed_cases(gate, baseline)
    usable = {id: baseline.recordings[id] for id in gate.eval.by_id if id not in problems}

    with tempfile.TemporaryDirectory(prefix="gatewright-") as scratch:
        copy = Path(scratch).resolve() / "recordings"
        destination = copy / usual_folder(gate).relative_to(plan.root / "recordings")
        destination.mkdir(parents=True)
        names = (name for id, case in usable.items() for name in source.files_of(id, case))
        copy_recordings(dict.fromkeys(names, source), destination)
        yield BaselineRecordings(
            baseline=baseline.with_recordings({}),
            folder=copy,
            trials={id: case.trials for id, case in usable.items()},
            problems={id: problems[id] for id in gate.eval.by_id if id in problems},
        )


def _baseline_in(base: BaseCommit, gate: Gate) -> Baseline | None:
    """Return the base commit's baseline of a gate, which the change may have renamed."""
    baseline = base.baseline(gate.id)
    if baseline or gate.id in base.rules:
        return baseline
    own = read_baseline(gate.baseline_file)
    for former_id in sorted(base.rules.keys() - base.head.gates.keys()):
        former = base.baseline(former_id)
        if former and own and former.cases == own.cases:
            return former
    return None


def _changed_cases(gate: Gate, baseline: Baseline) -> dict[str, str]:
    problems = {}
    for case in gate.eval.cases:
        if case.id not in baseline.cases:
            problems[case.id] = "it was added after the baseline"
        elif baseline.cases[case.id].fingerprint != case.fingerprint:
            problems[case.id] = "it was edited after the baseline"
    return problems
