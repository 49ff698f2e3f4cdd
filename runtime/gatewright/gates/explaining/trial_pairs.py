"""The fair pair of a case: its worst new trial, and a typical trial of the old agent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gatewright.gates.earlier_answer import EarlierSource, RunKind
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.trial import Status, Trial
from gatewright.runtime.records.trial_index import TrialIndex

_BEST_FIRST: tuple[Status, ...] = ("passed", "unknown", "failed", "error")


class TrialPair(NamedTuple):
    """The two trials of one case that reports show. Both were asked the same."""

    after: Trial
    # The place of that trial among its case's, counted from 1.
    after_place: int
    # Both are None if there is no earlier trial.
    before: Trial | None = None
    source: EarlierSource | None = None


@dataclass(frozen=True)
class EarlierRun:
    """A stored run of the old agent. Its folder is named by its id."""

    kind: RunKind
    folder: Path
    commit: str | None
    # Whether it may be of another agent, and so counts only where it does as the baseline did.
    is_doubtful: bool = False
    # The only cases that it will be asked for, if those are known. That spares memory.
    case_ids: frozenset[str] | None = None

    @classmethod
    def of_stored(cls, folder: Path, run: Run, *, is_doubtful: bool = False) -> "EarlierRun":
        """Return a run that another command made."""
        return cls("stored", folder, None if run.uncommitted_changes else run.commit, is_doubtful)

    def trials_of(self, case_id: str) -> list[Trial]:
        """Return a case's trials, in the order of their numbers."""
        return list(self._index.read(self._index.lines_of(case_id)))

    @cached_property
    def _index(self) -> TrialIndex:
        return TrialIndex(self.folder, self.case_ids)


def choose_pair(
    new_trials: Sequence[Trial], runs: Iterable[EarlierRun], baseline: Mapping[str, CaseResult]
) -> TrialPair:
    """Return the pair of a case, given its new trials in order and the runs to draw on, best first.

    The earlier trial is chosen without a look at how the new ones came out.
    """
    place = max(range(len(new_trials)), key=lambda index: _badness(new_trials[index]))
    pair = TrialPair(new_trials[place], place + 1)
    for run in runs:
        earlier = _typical_trial(run, pair.after, baseline.get(pair.after.case))
        if earlier:
            before, source = earlier
            return pair._replace(before=before, source=source)
    return pair


def has_same_question(one: Trial, other: Trial) -> bool:
    """Return whether two trials were given the same input and turns. Their checks may differ."""
    return one.input == other.input


def _badness(trial: Trial) -> tuple[bool, int]:
    """Return the key by which the worst trial is found. Nothing is worse than a forbidden act."""
    has_sighting = any((trial.sightings or {}).values())
    return has_sighting, _BEST_FIRST.index(trial.status)


def _typical_trial(
    run: EarlierRun, after: Trial, recorded: CaseResult | None
) -> tuple[Trial, EarlierSource] | None:
    """Return the first of a run's trials that have its median result in a case, if it has any."""
    trials = run.trials_of(after.case)
    alike = [trial for trial in trials if has_same_question(trial, after)]
    measured = [trial for trial in alike if trial.status != "unknown"]
    # An answer that could not be graded is still an answer.
    candidates = measured or [trial for trial in alike if trial.answer]
    if not candidates:
        return None
    ranked = sorted(candidates, key=_rank)
    median = _rank(ranked[(len(ranked) - 1) // 2])
    typical = next(trial for trial in candidates if _rank(trial) == median)

    passes = typical.status == "passed"
    has_passed = recorded is not None and 2 * recorded.passes >= recorded.measured
    if run.is_doubtful and passes != has_passed:
        return None
    is_case_edited = recorded is not None and recorded.fingerprint != after.fingerprint
    both_fail = {typical.status, after.status} <= {"failed", "error"}
    source = EarlierSource(
        kind=run.kind,
        run=run.folder.name,
        commit=run.commit,
        source=typical.source,
        trial=trials.index(typical) + 1,
        status=typical.status,
        passes=sum(trial.status == "passed" for trial in measured),
        trials=len(measured),
        is_case_edited=is_case_edited,
        fails_too=both_fail and has_passed and run.kind != "stored",
    )
    return typical, source


def _rank(trial: Trial) -> tuple[int, float]:
    return _BEST_FIRST.index(trial.status), -(trial.score or 0)
