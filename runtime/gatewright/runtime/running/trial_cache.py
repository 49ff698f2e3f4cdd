"""Trials that earlier runs paid for, to be used in place of running them again."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.compiler.plan import Case
from gatewright.runtime.contract.reasoning import set_recorded_reasoning_apart
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE, Run, Shard, find_runs
from gatewright.runtime.records.trial import Trial, read_trial
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, listed

# The fields in which a run must be like another for its trials to be reused there.
_MUST_MATCH = ("target", "prompt_variant", "eval", "mode", "surfaces", "scorers")


class _TrialLocation(NamedTuple):
    """Where a stored trial is. Trials are not held in memory, since outputs may be large."""

    file: Path
    offset: int
    # Of its case, when it was run.
    fingerprint: str


class _FinishedShard(NamedTuple):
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
    # How many trials have been taken.
    reused: int = 0
    _locations: dict[tuple[str, int], _TrialLocation] = field(default_factory=dict)

    def add_run(
        self, folder: Path, is_wanted: Callable[[Mapping[str, object]], bool] = lambda trial: True
    ) -> int:
        """Add the trials of a stored run, and return how many were found."""
        self.runs.append(folder.name)
        file = folder / TRIALS_FILE
        if not file.is_file():
            return 0
        offset = 0
        added = 0
        with file.open("rb") as lines:
            for line in lines:
                # A kill or a full disk may have torn a line. Its trial is run again.
                with suppress(ValueError, LookupError, TypeError):
                    trial = json.loads(line)
                    if line.endswith(b"\n") and is_wanted(trial):
                        location = _TrialLocation(file, offset, trial[self.matched_by])
                        self._locations[trial["case"], trial["number"]] = location
                        added += 1
                offset += len(line)
        return added

    def has(self, case: Case, number: int) -> bool:
        """Return whether this trial is stored, for the case as it is now."""
        location = self._locations.get((case.id, number))
        if location is None:
            return False
        is_by_input = self.matched_by == "input"
        return location.fingerprint == (case.input_fingerprint if is_by_input else case.fingerprint)

    def take(self, case: Case, number: int) -> Trial | None:
        """Return this trial if it is stored and can be read."""
        if not self.has(case, number):
            return None
        location = self._locations.pop((case.id, number))
        with location.file.open("rb") as lines:
            lines.seek(location.offset)
            try:
                trial = read_trial(lines.readline())
            except ValueError:
                return None
        # Only release 0.1.0 left this out, and it took thoughts for a part of the answer.
        if trial.tools_visible is None:
            set_recorded_reasoning_apart(trial)
        self.reused += 1
        return trial

    def has_valid_scores(self, trial: Trial, case: Case) -> bool:
        """Return whether a trial's scores stand.

        A stored answer has lost its secrets, so its old scores are truer than new ones would be.
        """
        if trial.score is None or trial.fingerprint != case.fingerprint:
            return False
        return not (self.scorers_changed or trial.why_unseen)


def cache_for(run: Run, cases: Sequence[Case], runs_dir: Path, settings: RunSettings) -> TrialCache:
    """Return the trials that a new run may use: to score again, to merge, or to resume from."""
    if settings.rescore:
        return _cache_to_rescore(*settings.rescore, run)
    cache = _cache_to_merge(settings.merge, run, cases) if settings.merge else TrialCache()
    # Replayed and stubbed trials are free, and their recordings may have changed.
    is_paid_for = run.mode == "live" or run.recorded
    if settings.resume and is_paid_for:
        _add_resumed(cache, runs_dir, run, settings.seed)
    return cache


def _cache_to_rescore(folder: Path, stored: Run, wanted: Run) -> TrialCache:
    cache = TrialCache(
        matched_by="input",
        why_incomplete="the stored run has no answer to this input",
        scorers_changed=stored.scorers != wanted.scorers,
    )
    cache.add_run(folder)
    return cache


def _add_resumed(cache: TrialCache, runs_dir: Path, wanted: Run, seed: int | None) -> None:
    """Add the measured trials of the latest run like `wanted`, and of the runs that it resumed.

    Old runs are only read, so a second kill loses nothing and a run still going is not harmed.
    """
    files = runs_dir.glob(f"*-{wanted.target}-{wanted.eval}-*/{RUN_FILE}")
    alike = [run for _, run in find_runs(files) if _can_resume(run, wanted, seed)]
    if not alike:
        return
    # A smoke run in between must not hide the full one.
    latest = max(alike, key=lambda run: (run.smoke == wanted.smoke, run.started))
    cache.seed = latest.seed
    for run_id in [*latest.draws_on, latest.id]:
        cache.add_run(runs_dir / run_id, _is_measured)


def _can_resume(run: Run, wanted: Run, seed: int | None) -> bool:
    names = (*_MUST_MATCH, "purpose", "shard", "recorded", "environment")
    return not _differences(run, wanted, names) and seed in (None, run.seed)


def _is_measured(trial: Mapping[str, object]) -> bool:
    return "answer" in trial or trial["status"] == "error"


def _cache_to_merge(folders: Iterable[Path], wanted: Run, cases: Sequence[Case]) -> TrialCache:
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
        _check_shard(
            folder, run, wanted, {id: fingerprints[id] for id in shard.select_cases(fingerprints)}
        )
        if cache.add_run(folder) < run.summary.trials:
            missing.append(str(shard))
        cache.seed = run.seed
    if missing:
        cache.why_incomplete = f"shard {listed(missing)} is missing or incomplete"
    return cache


def _finished_shards(folders: Iterable[Path], wanted: Run) -> dict[Shard, _FinishedShard]:
    """Return the latest run of each shard with the same purpose, target and eval."""
    files = sorted({file for folder in folders for file in folder.rglob(RUN_FILE)})
    shards = {}
    for folder, run in sorted(find_runs(files), key=lambda stored: stored[1].started):
        is_ours = not _differences(run, wanted, ("purpose", "target", "eval"))
        if run.shard and run.finished and is_ours:
            shards[run.shard] = _FinishedShard(folder, run)
    return shards


def _check_shard(folder: Path, run: Run, wanted: Run, fingerprints: Mapping[str, str]) -> None:
    differences = _differences(run, wanted, _MUST_MATCH)
    if {id: case.fingerprint for id, case in run.cases.items()} != fingerprints:
        differences.append("cases")
    if differences:
        message = f"shard {run.shard} differs from this checkout in its {listed(differences)}"
        hint = "run every shard, and the merge, from one commit and with the same options"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(folder / RUN_FILE)))


def _differences(run: Run, wanted: Run, names: Iterable[str]) -> list[str]:
    return [name for name in names if getattr(run, name) != getattr(wanted, name)]
