"""Whether single cases broke, judged against their stored results.

One broken case hardly moves the mean of a large suite, so each case is also watched alone. Every
such test could raise a false alarm, so the chance that is allowed is shared out among them.
"""

from dataclasses import dataclass
from enum import Enum, auto
from math import log
from typing import NamedTuple

import numpy as np

from gatewright.gates.stats.exact import case_p_value
from gatewright.gates.stats.samples import Counts, Flags, Floats, Sample
from gatewright.runtime.records.arithmetic import EPSILON

# A case that passed this often is cleared once its trials speak against `_BROKEN_RATE`.
_RELIABLE_RATE = 0.8
_BROKEN_RATE = 0.2
# These odds take two passes in a row. In a large suite one must do, or every check would double.
_ODDS_TO_CLEAR = 8
_ODDS_TO_CLEAR_IN_LARGE_SUITE = 3
_LARGE_SUITE = 100
# One pass clears a case that passed only this often. Below it, only the mean watches a case.
_FLAKY_RATE = 0.5
# The chances of suspecting an unchanged case: at most for one, and for the whole suite.
_SUSPICION_OF_ONE = 0.002
_SUSPICION_OF_ANY = 0.05
# A suspect passes at no more than this share of its old rate.
_CLEARLY_WORSE = 2 / 3
# A case that is no suspect after so many trials is put down to a lucky baseline. It gets more
# while it passes at no more than this share of its old rate.
_TRIALS_TO_WATCH = 20
_TRIALS_IF_MUCH_WORSE = 48
_MUCH_WORSE = 0.4
# A case that passed this often, and now never has, is not passed for lack of trials.
_MOSTLY_PASSED = 2 / 3


class Standing(Enum):
    """Where a case stands that its trials have not cleared, from the best to the worst."""

    # It needs more trials before anything can be said.
    OPEN = auto()
    SUSPECT = auto()
    BROKEN = auto()


class _CaseCounts(NamedTuple):
    """How one case did in the baseline and in the run."""

    old_passes: int
    old_trials: int
    passes: int
    trials: int

    def is_at_most(self, share_of_old_rate: float) -> bool:
        """Return whether the new pass rate is at most this share of the old one."""
        limit = share_of_old_rate * self.old_passes * self.trials
        return self.passes * self.old_trials <= limit + EPSILON

    @property
    def fall(self) -> float:
        """Return the old pass rate minus the new one."""
        return self.old_passes / max(self.old_trials, 1) - self.passes / self.trials

    @property
    def has_stopped_passing(self) -> bool:
        """Return whether the case mostly passed, and now has not passed once."""
        return self.passes == 0 and self.old_passes >= _MOSTLY_PASSED * self.old_trials - EPSILON


@dataclass(frozen=True)
class _Criterion:
    """One meaning of "to pass", with what the baseline's trials did by it."""

    old_passes: Counts
    # The score that a trial of each case must reach, or None if it must pass its checks.
    floors: Floats | None = None

    def passes(self, sample: Sample, rows: int | slice = slice(None)) -> Counts:
        """Return how many trials pass, of each case or of the one in a row."""
        if self.floors is None:
            is_pass = sample.passes[rows] == 1
        else:
            is_pass = sample.scores[rows] >= self.floors[rows]
        counts: Counts = is_pass.sum(axis=-1)
        return counts


class CaseWatch:
    """Watches each case of a suite.

    A graded case can break without failing more often. So there a trial must also keep up with the
    baseline: come within `margin` of its scores, once their worst fifth is left out.
    """

    def __init__(self, before: Sample, margin: float, level: float, cases: int) -> None:
        """`level` is the chance of calling any of so many unchanged cases broken."""
        self._old_trials = before.score.size
        self._criteria = [_Criterion((before.passes == 1).sum(axis=1))]
        if before.is_graded:
            self._criteria.append(_keeping_up(before, margin))
        self._level = level / (cases * len(self._criteria))
        self._suspicion = min(_SUSPICION_OF_ONE, _SUSPICION_OF_ANY / cases)
        self._odds = _ODDS_TO_CLEAR_IN_LARGE_SUITE if cases > _LARGE_SUITE else _ODDS_TO_CLEAR

    def uncleared(self, after: Sample) -> dict[int, Standing]:
        """Return the standing of each case, by its row, that these trials do not clear."""
        trials = after.score.size
        standings: dict[int, Standing] = {}
        for criterion in self._criteria:
            passes = criterion.passes(after)
            old_rate = criterion.old_passes / np.maximum(self._old_trials, 1)
            is_cleared = self._is_cleared(criterion, old_rate, passes, trials)
            is_low = (passes <= _CLEARLY_WORSE * old_rate * trials + EPSILON) & (old_rate > 0)
            for row in np.flatnonzero((is_low | ~is_cleared) & (trials > 0)).tolist():
                counts = self._counts(criterion, after, row)
                standing = self._standing(counts, bool(is_cleared[row]))
                if standing:
                    known = standings.get(row, standing)
                    standings[row] = max(known, standing, key=lambda each: each.value)
        return standings

    def has_stopped_passing(self, after: Sample, row: int) -> bool:
        """Return whether a case that mostly passed, by any criterion, has not done so once."""
        return any(
            self._counts(criterion, after, row).has_stopped_passing for criterion in self._criteria
        )

    def is_clearly_worse(self, after: Sample, row: int) -> bool:
        """Return whether a case passes much less often than it did, by any criterion."""
        return any(
            self._counts(criterion, after, row).is_at_most(_CLEARLY_WORSE)
            for criterion in self._criteria
            if criterion.old_passes[row]
        )

    def has_fallen_by(self, after: Sample, row: int, fall: float) -> bool:
        """Return whether a case's rate is at least this much lower, by any criterion."""
        return any(
            self._counts(criterion, after, row).fall >= fall - EPSILON
            for criterion in self._criteria
        )

    def _counts(self, criterion: _Criterion, after: Sample, row: int) -> _CaseCounts:
        return _CaseCounts(
            old_passes=int(criterion.old_passes[row]),
            old_trials=int(self._old_trials[row]),
            passes=int(criterion.passes(after, row)),
            trials=int(after.score.size[row]),
        )

    def _is_cleared(
        self, criterion: _Criterion, old_rate: Floats, passes: Counts, trials: Counts
    ) -> Flags:
        """Return which cases have passed often enough not to have broken."""
        has_passed: Flags = (passes > 0) | (old_rate < _FLAKY_RATE)
        if criterion.floors is not None:
            return has_passed
        for_a_pass = log(_RELIABLE_RATE / _BROKEN_RATE)
        for_a_failure = log((1 - _RELIABLE_RATE) / (1 - _BROKEN_RATE))
        is_likelier = passes * for_a_pass + (trials - passes) * for_a_failure >= log(self._odds)
        return np.where(old_rate >= _RELIABLE_RATE - EPSILON, is_likelier, has_passed)

    def _standing(self, counts: _CaseCounts, is_cleared: bool) -> Standing | None:
        if counts.is_at_most(_CLEARLY_WORSE):
            if has_broken(*counts, self._level):
                return Standing.BROKEN
            if case_p_value(*counts) <= self._suspicion:
                return Standing.SUSPECT
        if is_cleared:
            return None
        if counts.has_stopped_passing and counts.trials >= _TRIALS_IF_MUCH_WORSE:
            # Too thin a baseline proves nothing, but the old agent may.
            return Standing.SUSPECT
        most_trials = _TRIALS_IF_MUCH_WORSE if counts.is_at_most(_MUCH_WORSE) else _TRIALS_TO_WATCH
        return Standing.OPEN if counts.trials < most_trials else None


def has_broken(old_passes: int, old_trials: int, passes: int, trials: int, level: float) -> bool:
    """Return whether a case has so few new passes that luck does not explain it.

    For an unchanged case the chance of True is at most `level`, even if this is asked after every
    trial. Asking again usually adds to that chance. But for one given number of new passes it does
    not, since a longer run of failures contains the shorter ones. So the level is shared out among
    those numbers: 1/2 of it for no pass, 1/6 for one, 1/12 for two, and so on, which adds up to 1.
    """
    level_for_these_passes = level / ((passes + 1) * (passes + 2))
    return case_p_value(old_passes, old_trials, passes, trials) <= level_for_these_passes


def _keeping_up(before: Sample, margin: float) -> _Criterion:
    lowest_first = np.sort(before.scores)
    worst_fifth = before.score.size // 5
    lowest_kept = np.take_along_axis(lowest_first, worst_fifth[:, None], axis=1)
    floors = lowest_kept - margin - EPSILON
    # A case whose floor any score reaches has nothing to keep up with.
    old_passes = (before.scores >= floors).sum(axis=1) * (floors[:, 0] > 0)
    return _Criterion(old_passes, floors)
