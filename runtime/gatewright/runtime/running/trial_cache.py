"""Trials that earlier runs paid for, to be used in place of running them again."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gatewright.compiler.plan import Case
from gatewright.compiler.plan.services import outside_service
from gatewright.runtime.contract.reasoning import set_recorded_reasoning_apart
from gatewright.runtime.dependencies.changes import TreeChanges
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.loaded import changed_since
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.repeated_texts import PackedTrials
from gatewright.runtime.records.runs import (
    RUN_FILE,
    TRIALS_FILE,
    Run,
    Shard,
    find_runs,
    latest_runs,
)
from gatewright.runtime.records.survey import SurveyedCases
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, listed

# The fields in which a run must be like another for its trials to be reused there. Its surfaces
# and its other files must be the same too.
_MUST_MATCH = ("target", "prompt_variant", "eval", "mode", "is_incremental", "scorers")


class _TrialLocation(NamedTuple):
    """Where a stored trial is. Trials are not held in memory, since outputs may be large."""

    file: Path
    offset: int
    # Of its case, when it was run.
    fingerprint: str


class _StoredRun(NamedTuple):
    folder: Path
    run: Run


@dataclass
class TrialCache:
    """The stored trials that a run may use, each of which it takes once."""

    # The field of a trial that must fit its case: the whole case's fingerprint, or the input's.
    matched_by: Literal["fingerprint", "input"] = "fingerprint"
    # If set, no trial is run beside those in the cache, and this is the reason for any missing.
    why_incomplete: str | None = None
    # Whether its scores are void even for a case that is unchanged.
    scorers_changed: bool = False
    # The runs that it draws on, and the seed that they had.
    runs: list[str] = field(default_factory=list)
    seed: int | None = None
    # The files that the trials of those runs rest on. None stands for a run that listed none.
    used_files: list[UsedFiles | None] = field(default_factory=list)
    # The interpreters of the shards, which may have run on other machines.
    interpreters: list[UsedInterpreter] = field(default_factory=list)
    # What the shards of an incremental check found in their replays.
    survey: SurveyedCases = field(default_factory=dict)
    # How many trials have been taken.
    reused: int = 0
    _locations: dict[tuple[str, int], _TrialLocation] = field(default_factory=dict)
    _files: dict[Path, PackedTrials] = field(default_factory=dict)

    def add_run(
        self,
        folder: Path,
        is_wanted: Callable[[Mapping[str, object]], bool] = lambda trial: True,
        most_trials: int | None = None,
    ) -> int:
        """Add those of a stored run's first trials that the cache lacks, and return how many."""
        file = folder / TRIALS_FILE
        self._files[file] = PackedTrials(file)
        added = 0
        for offset, trial in islice(_stored_trials(file), most_trials):
            with suppress(LookupError, TypeError):
                key = (trial["case"], trial["number"])
                if is_wanted(trial) and key not in self._locations:
                    self._locations[key] = _TrialLocation(file, offset, trial[self.matched_by])
                    added += 1
        return added

    def draw_on(self, folder: Path, used_files: UsedFiles | None) -> None:
        """Note a run whose trials were added."""
        self.runs.append(folder.name)
        self.used_files.append(used_files)

    def has_all_of(self, run: Run) -> bool:
        """Return whether a finished run has no trial that the cache lacks."""
        return run.finished and all(
            (case_id, run.first_trials.get(case_id, 0) + number) in self._locations
            for case_id, case in run.cases.items()
            for number in range(case.trials)
        )

    def has(self, case: Case, number: int) -> bool:
        """Return whether this trial is stored, for the case as it is now."""
        location = self._locations.get((case.id, number))
        if location is None:
            return False
        is_by_input = self.matched_by == "input"
        return location.fingerprint == (case.input_fingerprint if is_by_input else case.fingerprint)

    def drop(self, case: Case, number: int) -> None:
        """Have this trial run again, even if it is stored."""
        self._locations.pop((case.id, number), None)

    def take(self, case: Case, number: int) -> Trial | None:
        """Return this trial if it is stored and can be read."""
        if not self.has(case, number):
            return None
        location = self._locations.pop((case.id, number))
        with location.file.open("rb") as lines:
            lines.seek(location.offset)
            try:
                trial = self._files[location.file].read(lines.readline())
            except ValueError:
                return None
        # That release took thoughts for a part of the answer.
        if trial.is_from_0_1:
            set_recorded_reasoning_apart(trial)
        self.reused += 1
        return trial

    def take_all(self, cases: Mapping[str, Case]) -> Iterator[Trial]:
        """Yield every trial that is left of these cases."""
        for case_id, number in list(self._locations):
            trial = self.take(cases[case_id], number) if case_id in cases else None
            if trial:
                yield trial

    def has_valid_scores(self, trial: Trial, case: Case) -> bool:
        """Return whether a trial's scores stand.

        A stored answer has lost its secrets, so its old scores are truer than new ones would be.
        """
        if trial.score is None or trial.fingerprint != case.fingerprint:
            return False
        return not (self.scorers_changed or trial.why_unseen)


def cache_for(
    run: Run, declared: DeclaredFiles, cases: Sequence[Case], settings: RunSettings
) -> TrialCache:
    """Return the trials that a new run may use: to score again, to merge, or to resume from."""
    changes = TreeChanges(declared)
    if settings.rescore:
        return _cache_to_rescore(*settings.rescore, run, declared)
    cache = TrialCache()
    if settings.merge:
        cache = _cache_to_merge(settings.merge, run, cases, changes)
    # Replayed and stubbed trials are free, and their recordings may have changed.
    # No file says whether a service that runs elsewhere is still the one that gave a trial.
    if settings.resume and run.is_paid_for and not outside_service(declared.target):
        runs_dir = settings.runs_dir or declared.tree.plan.runs_dir
        _add_resumed(cache, _resumable_runs(runs_dir, run, settings.seed), cases, changes)
    return cache


def _stored_trials(file: Path) -> Iterator[tuple[int, Any]]:
    """Yield the offset and the JSON of each whole trial in a file."""
    if not file.is_file():
        return
    offset = 0
    with file.open("rb") as lines:
        for line in lines:
            # A kill or a full disk may have torn a line. Its trial is run again.
            with suppress(ValueError):
                trial = json.loads(line)
                if line.endswith(b"\n") and isinstance(trial, dict):
                    yield offset, trial
            offset += len(line)


def _cache_to_rescore(
    folder: Path, stored: Run, wanted: Run, declared: DeclaredFiles
) -> TrialCache:
    changed_files = changed_since(declared.tree, stored.scorer_files)
    cache = TrialCache(
        matched_by="input",
        why_incomplete="the stored run has no answer to this input",
        scorers_changed=stored.scorers != wanted.scorers or bool(changed_files),
    )
    cache.add_run(folder)
    cache.runs.append(folder.name)
    return cache


def _resumable_runs(runs_dir: Path, wanted: Run, seed: int | None) -> Iterator[_StoredRun]:
    """Yield the stored runs of the same command as `wanted`, the latest first."""
    alike = latest_runs(
        runs_dir, wanted.target, wanted.eval, lambda run: _can_resume(run, wanted, seed)
    )
    for folder, run in alike:
        is_whole = run.finished and not (run.summary.unknown or run.edited_files)
        if is_whole and wanted.first_trials and run.first_trials != wanted.first_trials:
            # It became the baseline that is being added to. Older trials are no new evidence.
            break
        yield _StoredRun(folder, run)


def _add_resumed(
    cache: TrialCache, stored: Iterable[_StoredRun], cases: Sequence[Case], changes: TreeChanges
) -> None:
    """Add the measured trials of those of the runs that were made in this working tree.

    Old runs are only read, so a second kill loses nothing and a run still going is not harmed.
    """
    fingerprints = {case.id: case.fingerprint for case in cases}

    def is_wanted(trial: Mapping[str, object]) -> bool:
        is_current = fingerprints.get(str(trial["case"])) == trial["fingerprint"]
        # A check replays anew, since that is free.
        return is_current and is_measured(trial) and not _is_surveyed(trial)

    most_added = 0
    for folder, run in stored:
        if cache.has_all_of(run) or not _has_an_answer(folder):
            continue
        used_files = changes.files_used_by(folder)
        most_trials = _count_still_valid(_StoredRun(folder, run), used_files, changes)
        added = cache.add_run(folder, is_wanted, most_trials)
        if added:
            cache.draw_on(folder, used_files)
        if added > most_added:
            most_added = added
            cache.seed = run.seed


def _count_still_valid(
    stored: _StoredRun, used_files: UsedFiles | None, changes: TreeChanges
) -> int | None:
    """Return how many of a run's first trials hold for this working tree, or None if all do.

    A run that was cut short keeps the trials that ended before it first used a changed file. That
    file may be what stopped it.
    """
    folder, run = stored
    if not changes.has_same_surfaces(run, used_files):
        return 0
    changed = changes.since(folder, run, used_files)
    if not changed:
        return used_files.sound_trials if used_files else None
    if used_files is None or (run.finished and not run.summary.unknown):
        return 0
    ahead = changes.trials_ahead_of(changed, used_files)
    return ahead if used_files.sound_trials is None else min(ahead, used_files.sound_trials)


def _has_an_answer(folder: Path) -> bool:
    """Return whether the agent ever answered. If not, it may only have been set up wrongly."""
    return any("answer" in trial for _, trial in _stored_trials(folder / TRIALS_FILE))


def _can_resume(run: Run, wanted: Run, seed: int | None) -> bool:
    if run.out_of_sync and run.out_of_sync != wanted.out_of_sync:
        # Its trials ran on packages that have been replaced since.
        return False
    names = (*_MUST_MATCH, "purpose", "shard", "recorded", "environment")
    if _differences(run, wanted, names) or seed not in (None, run.seed):
        return False
    # An earlier release noted no interpreter, and one that was missing has made no trial.
    return _environments(run) <= _environments(wanted)


def _environments(run: Run) -> set[tuple[str, Path, str]]:
    """Return for each target and the scorers the folder and the version of their interpreter."""
    return {
        (user, Path(used.executable).parent, used.version)
        for used in run.interpreters
        for user in used.used_by
        # What a Dask worker has is not known before a run.
        if used.version and not used.machine
    }


def is_measured(trial: Mapping[str, object]) -> bool:
    """Return whether a stored trial is worth reusing: it has an answer, or is an error.

    One whose workspace a check could not look at is not, since that workspace is gone.
    """
    end_state = trial.get("end_state")
    observations = end_state.get("observations", ()) if isinstance(end_state, dict) else ()
    if any("why_unknown" in observation for observation in observations):
        return False
    return "answer" in trial or trial["status"] == "error"


def _is_surveyed(trial: Mapping[str, object]) -> bool:
    replay = trial.get("replay")
    return isinstance(replay, dict) and bool(replay.get("is_surveyed"))


def _cache_to_merge(
    folders: Iterable[Path], wanted: Run, cases: Sequence[Case], changes: TreeChanges
) -> TrialCache:
    """Return the trials of the shards under `folders`. Raises BadInput for a shard that differs."""
    shards = _finished_shards(folders, wanted)
    if not shards:
        return TrialCache(why_incomplete="no finished shard was found")
    # The latest shard says how many there are.
    shard_count = max(shards, key=lambda shard: shards[shard].run.started).of
    fingerprints = {case.id: case.fingerprint for case in cases}
    cache = TrialCache()
    missing = []
    for number in range(1, shard_count + 1):
        shard = Shard(number, shard_count)
        if shard not in shards:
            missing.append(str(shard))
            continue
        folder, run = shards[shard]
        own_cases = {id: fingerprints[id] for id in shard.select_cases(fingerprints)}
        used_files = changes.files_used_by(folder)
        _check_shard(shards[shard], used_files, wanted, own_cases, changes)
        if cache.add_run(folder) < run.summary.trials or run.edited_files:
            missing.append(str(shard))
        cache.draw_on(folder, used_files)
        cache.seed = run.seed
        cache.survey |= run.survey or {}
        cache.interpreters += [used for used in run.interpreters if used not in cache.interpreters]
    if missing:
        cache.why_incomplete = f"shard {listed(missing)} is missing or incomplete"
    return cache


def _finished_shards(folders: Iterable[Path], wanted: Run) -> dict[Shard, _StoredRun]:
    """Return the latest run of each shard with the same purpose, target and eval."""
    files = sorted({file for folder in folders for file in folder.rglob(RUN_FILE)})
    shards = {}
    for folder, run in sorted(find_runs(files), key=lambda stored: stored[1].started):
        is_ours = not _differences(run, wanted, ("purpose", "target", "eval"))
        if run.shard and run.finished and is_ours:
            shards[run.shard] = _StoredRun(folder, run)
    return shards


def _check_shard(
    shard: _StoredRun,
    used_files: UsedFiles | None,
    wanted: Run,
    fingerprints: Mapping[str, str],
    changes: TreeChanges,
) -> None:
    folder, run = shard
    differences = _differences(run, wanted, _MUST_MATCH)
    if not changes.has_same_surfaces(run, used_files):
        differences.append("surfaces")
    differences += changes.since_elsewhere(run, used_files)
    if {id: case.fingerprint for id, case in run.cases.items()} != fingerprints:
        differences.append("cases")
    if differences:
        message = f"shard {run.shard} differs from this checkout in its {listed(differences)}"
        hint = "run every shard, and the merge, from one commit and with the same options"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(folder / RUN_FILE)))


def _differences(run: Run, wanted: Run, names: Iterable[str]) -> list[str]:
    return [name for name in names if getattr(run, name) != getattr(wanted, name)]
