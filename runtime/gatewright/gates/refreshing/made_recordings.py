"""The recordings that a refresh has made. They lie in its run's folder until it is written."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.plan import Gate
from gatewright.gates.baselines.recording_folders import (
    Files,
    RecordingFolder,
    has_agents_file,
    why_never_recorded,
)
from gatewright.runtime.gateway.recording.files import case_of_start
from gatewright.runtime.gateway.recording.reading import DamagedRecording, read_recording
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import RECORDINGS_FOLDER, RUN_FILE, TRIALS_FILE, Run, read_run
from gatewright.runtime.records.survey import RecordedTrial
from gatewright.runtime.records.trial import Trial, read_trial
from gatewright.runtime.setup.environment import BASE_URL_VARIABLES
from gatewright.spec.diagnostics import BadInput, listed

# A run stores copies of the trials that it resumes or merges. Their case, number and latency tell
# those from other trials, since no two take exactly as long.
_TrialKey = tuple[str, int, float | None]


@dataclass
class CaseFiles:
    """Some recorded trials of a case, and their files."""

    trials: list[RecordedTrial] = field(default_factory=list)
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class MadeRecordings:
    """What a run has recorded."""

    # The cases in which it has recorded every trial.
    cases: Mapping[str, CaseFiles] = field(default_factory=dict)
    # Why none of its cases can be replayed, if that is so.
    why_none: str | None = None


def made_recordings(
    gate: Gate, outcome: Outcome | None, shard_folders: Sequence[Path] = ()
) -> MadeRecordings:
    """Gather the recordings of a run's trials, also from the runs that it resumes or merges."""
    why_none = why_never_recorded(gate)
    if outcome and not why_none:
        why_none = _why_not_recorded(outcome.run)
    if why_none or outcome is None:
        return MadeRecordings(why_none=why_none)

    stored_files = _StoredFiles(_runs_behind(outcome.folder, shard_folders))
    cases: dict[str, CaseFiles] = defaultdict(CaseFiles)
    lacking = set()
    for trial in _baseline_trials(outcome):
        if trial.direct_calls:
            return MadeRecordings(why_none=_bypass_message(trial.direct_calls))
        files = stored_files.of(trial)
        if _gateway_saw_a_call(gate, trial) and not has_agents_file(
            files, trial.case, trial.number
        ):
            lacking.add(trial.case)
        passed = trial.status == "passed"
        case = cases[trial.case]
        case.trials.append(RecordedTrial(trial.number, trial.seed, trial.score or 0, passed))
        case.files |= files
    return MadeRecordings({id: case for id, case in cases.items() if id not in lacking})


class _StoredFiles:
    """The recordings in the folders of some runs. A later run's replace those of an earlier one."""

    def __init__(self, run_folders: Sequence[Path]) -> None:
        self._by_trial: dict[_TrialKey, Files] = defaultdict(dict)
        # Those of a service's start, by the case that it was started for, or else by "".
        self._start_ups: dict[str, Files] = defaultdict(dict)
        for run_folder in run_folders:
            self._add(run_folder)

    def of(self, trial: Trial) -> Files:
        """Return all the files that a replay of the trial reads."""
        own = self._by_trial[trial.case, trial.number, trial.latency]
        return self._start_ups[""] | self._start_ups[trial.case] | own

    def _add(self, run_folder: Path) -> None:
        folder = RecordingFolder(run_folder / RECORDINGS_FOLDER)
        if not folder.names:
            return
        keys = [(each.case, each.number, each.latency) for each in _stored_trials(run_folder)]
        names = {(id, number): folder.own_files(id, number) for id, number, _ in keys}
        for name in folder.names.difference(*names.values()):
            with suppress(DamagedRecording):
                recording = read_recording(folder.path / name)
                started_for = case_of_start(recording.case)
                if "/" in name:
                    # A judge's or a user's. The case's id is followed by a digest of the question.
                    case_id = recording.case.rpartition("-")[0]
                    names.setdefault((case_id, recording.trial), set()).add(name)
                elif started_for is not None:
                    self._start_ups[started_for][name] = folder
        for key in keys:
            self._by_trial[key] |= dict.fromkeys(names[key[:2]], folder)


def _why_not_recorded(run: Run) -> str | None:
    if run.mode != "live" or not (run.recorded and run.purpose.startswith("baseline:")):
        return "only a live `gatewright baseline update` makes them"
    return None


def _bypass_message(hosts: Sequence[str]) -> str:
    return (
        f"model calls to {listed(hosts)} went round the gateway; their client must take its URL "
        f"from {BASE_URL_VARIABLES}"
    )


def _gateway_saw_a_call(gate: Gate, trial: Trial) -> bool:
    """Return whether the gateway saw a call. An agent's own report of one does not count."""
    if gate.target.traits.is_model_loop:
        return any(step.kind == "model" for step in trial.trajectory or ())
    return trial.traffic is not None


def _baseline_trials(outcome: Outcome) -> Iterator[Trial]:
    """Yield the trials that a baseline takes. A run whose budget ended has some more."""
    run = outcome.run
    for trial in _stored_trials(outcome.folder):
        if trial.number < run.first_trials.get(trial.case, 0) + run.cases[trial.case].trials:
            yield trial


def _stored_trials(run_folder: Path) -> Iterator[Trial]:
    """Yield a run's trials, and skip any line that a kill has torn."""
    with suppress(OSError), (run_folder / TRIALS_FILE).open("rb") as lines:
        for line in lines:
            with suppress(ValueError):
                yield read_trial(line)


def _runs_behind(last: Path, shard_folders: Sequence[Path]) -> list[Path]:
    """Return the folders of all the runs that one draws on, and last its own."""
    shard_files = [file for folder in shard_folders for file in folder.rglob(RUN_FILE)]
    shards = {file.parent.name: file.parent for file in shard_files}
    folders = [last]
    for folder in folders:
        with suppress(BadInput, OSError):
            for name in read_run(folder / RUN_FILE).draws_on:
                earlier = shards.get(name, last.parent / Path(name).name)
                if earlier not in folders:
                    folders.append(earlier)
    return folders[::-1]
