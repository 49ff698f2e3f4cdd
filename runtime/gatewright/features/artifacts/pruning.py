"""Choose and delete the stored runs that nothing needs any longer."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.paths import BASELINES
from gatewright.features.artifacts.listing import ListedRun, listed_run
from gatewright.gates.baselines.baseline import parse_baseline
from gatewright.gates.reruns.keeping import latest_open_attempts
from gatewright.gates.stored.checks import forget_check, latest_check, run_ids_of_check
from gatewright.gates.stored.lookup import grades_of, subject_of
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE, Run, find_runs
from gatewright.runtime.running.environments.cache import CachedEnvironment, cached_environments
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.fingerprint import fingerprint

# A run that has not finished, and has written this recently, may still be going.
_LONGEST_SILENCE = timedelta(days=1)
# An environment is far larger than a run, and can be built again.
_MOST_ENVIRONMENTS = 3


class PruneResult(Record):
    """What `artifacts prune --json` prints."""

    # The ids of the runs that were deleted, or that a dry run would delete.
    pruned: list[str]
    bytes: int
    dry_run: bool
    # The same of the environments that were built from other commits' locks. `bytes` includes them.
    environments: list[str] = []


@dataclass(frozen=True)
class _Candidate:
    """All that pruning needs to know of a run. Its results by case are not kept in memory."""

    listed: ListedRun
    # The same for the runs of one command, and for its shards.
    command: str
    subject: str
    grades: str
    is_paid_for: bool
    # Whether it measured all that its command asked for. A shard alone has not.
    is_complete: bool
    trials: int

    @classmethod
    def of(cls, folder: Path, run: Run) -> "_Candidate":
        command = [run.purpose, run.target, run.prompt_variant, run.arm, run.eval, run.mode]
        if run.smoke and not run.shard:
            command.append("smoke")
        trials = _measured_trials(folder, run)
        return cls(
            listed=listed_run(folder, run),
            command=fingerprint(command),
            subject=subject_of(run),
            grades=grades_of(run.without_reruns()),
            is_paid_for=run.is_paid_for,
            is_complete=run.finished and trials > 0 and not (run.summary.unknown or run.shard),
            trials=trials,
        )

    @property
    def is_empty(self) -> bool:
        return self.trials == 0


def prunable_runs(plan: Plan, runs_dir: Path, keep: int, days: float) -> list[ListedRun]:
    """Return the runs that are not recent and that nothing needs, the latest first."""
    stored = find_runs(runs_dir.glob(f"*/{RUN_FILE}"))
    runs = [_Candidate.of(folder, run) for folder, run in stored]
    runs.sort(key=lambda run: run.listed.started, reverse=True)
    now = datetime.now(UTC)

    kept = [
        *_recent(runs, keep, since=now - timedelta(days=days)),
        *_behind_baselines(runs, plan),
        *_resumable(runs),
        *(run for run in runs if _may_be_going(run.listed, now)),
    ]
    # A re-run of each gate continues from its latest attempt, unless that has passed.
    folders = [Path(run.listed.folder) for run in runs]
    needed = {folder.name for folder in latest_open_attempts(folders, most=1)}
    if keep:
        needed.update(_runs_for_report(runs_dir))
    for run in kept:
        needed.add(run.listed.id)
        if not run.is_complete:
            needed.update(run.listed.draws_on)
    return [run.listed for run in runs if run.listed.id not in needed]


def prunable_environments(plan: Plan, keep: int, days: float) -> list[CachedEnvironment]:
    """Return the cached environments that are not among the last used."""
    since = (datetime.now(UTC) - timedelta(days=days)).timestamp()
    environments = cached_environments(plan)
    last_used = environments[: min(keep, _MOST_ENVIRONMENTS)]
    kept = [environment for environment in last_used if environment.last_used]
    return [each for each in environments if each not in kept and each.last_used <= max(since, 0)]


def delete_runs(runs_dir: Path, runs: Sequence[ListedRun]) -> None:
    """Delete the runs' folders, and a check that rests on any. Of a link, only the link goes."""
    if not run_ids_of_check(runs_dir).isdisjoint(run.id for run in runs):
        forget_check(runs_dir)
    for run in runs:
        folder = Path(run.folder)
        if folder.is_symlink():
            folder.unlink()
        else:
            shutil.rmtree(folder)


def _runs_for_report(runs_dir: Path) -> set[str]:
    """Return the runs of the check that a bare `report` shows, however many gates it has."""
    with suppress(BadInput):
        if latest_check(runs_dir):
            return run_ids_of_check(runs_dir)
    return set()


def _measured_trials(folder: Path, run: Run) -> int:
    if run.finished:
        return sum(case.measured for case in run.cases.values())
    # Only a finished run has counted its trials.
    file = folder / TRIALS_FILE
    if not file.exists():
        return 0
    with file.open("rb") as lines:
        return sum(1 for _ in lines)


def _recent(runs: Sequence[_Candidate], keep: int, since: datetime) -> Iterator[_Candidate]:
    """Yield the latest runs. One that measured nothing does not take the place of one that did."""
    places_left = keep
    empty_places_left = keep
    for run in runs:
        has_place = places_left > 0 and (empty_places_left > 0 or not run.is_empty)
        if has_place or run.listed.started > since:
            yield run
        if run.is_empty:
            empty_places_left -= 1
        else:
            places_left -= 1


def _resumable(runs: Sequence[_Candidate]) -> Iterator[_Candidate]:
    """Yield the runs with paid trials for `--resume` or `--merge`, until their command is done.

    A smaller run of the same target, as with `--trials 1` or `--new-cases`, does not finish it.
    """
    # For each command, the most trials that a later complete run has, by its subject.
    completed: dict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        most_trials = completed[run.command]
        if run.is_complete:
            most_trials[run.subject] = max(most_trials[run.subject], run.trials)
            continue
        if run.subject in most_trials:
            is_done = most_trials[run.subject] >= run.trials
        else:
            is_done = bool(most_trials)
        if run.is_paid_for and not run.is_empty and not is_done:
            yield run


def _behind_baselines(runs: Sequence[_Candidate], plan: Plan) -> Iterator[_Candidate]:
    """Yield the runs that the baselines came from, even where a gate has been renamed since."""
    recorded_by_purpose = defaultdict(list)
    latest_alike: dict[tuple[str, str], _Candidate] = {}
    for run in runs:
        if run.is_complete:
            recorded_by_purpose[run.listed.purpose].append(run)
            latest_alike.setdefault((run.subject, run.grades), run)

    for file in (plan.root / BASELINES).glob("*.json"):
        try:
            baseline = parse_baseline(file.read_bytes(), file)
        except BadInput:
            # Any of the gate's runs may be the only copy of what the file held.
            yield from recorded_by_purpose[f"baseline:{file.stem}"]
            continue
        subject = subject_of(baseline)
        grades = grades_of(baseline)
        own = recorded_by_purpose[f"baseline:{baseline.gate}"]
        parts = [run for run in own if run.subject == subject]
        wholes = [run for run in parts if run.grades == grades]
        if wholes:
            yield wholes[0]
            continue
        # The baseline was pooled from several runs, or promoted from a run of another command.
        yield from parts
        if (subject, grades) in latest_alike:
            yield latest_alike[subject, grades]


def _may_be_going(run: ListedRun, now: datetime) -> bool:
    if run.finished:
        return False
    trials_file = Path(run.folder, TRIALS_FILE)
    last_written = run.started
    if trials_file.exists():
        last_written = datetime.fromtimestamp(trials_file.stat().st_mtime, UTC)
    return now - last_written < _LONGEST_SILENCE
