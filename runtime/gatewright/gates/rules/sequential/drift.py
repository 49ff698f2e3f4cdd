"""How far the old agent has itself moved from its baseline, as it does when a provider drifts."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from gatewright.gates.stats.samples import Sample
from gatewright.gates.stats.shift import Shift
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.arithmetic import EPSILON

# An old agent that has fallen by more than this many drops to catch is not fit to compare with.
_MOST_DROPS_OF_DRIFT = 2
# A run that looks for drift allows only this many.
_MOST_DROPS_IF_NOT_WAIVED = 0.5
# By so many standard errors, the fall must be beyond that to fail early, or within it to pass.
_ERRORS_TO_FAIL = 3
_ERRORS_TO_PASS = 1.3
# Once the old agent's standard error is this share of the limit, the estimate decides.
_SMALL_ENOUGH_ERROR = 0.1
# A fall of this many standard errors is reported as drift.
_ERRORS_TO_REPORT = 2
# A small baseline may have been lucky by so many of its standard errors. That is no fall.
_ERRORS_OF_LUCK = 2.5
# With fewer rounds than this, a fall may be bad luck that all the cases of a round shared.
_ROUNDS_TO_EVEN_OUT = 10


def most_drift(drop_to_catch: float, *, is_waived: bool) -> float:
    """Return how far the old agent may fall from its baseline in a check that passes."""
    return drop_to_catch * (_MOST_DROPS_OF_DRIFT if is_waived else _MOST_DROPS_IF_NOT_WAIVED)


@dataclass(frozen=True)
class OldAgentFall:
    """The baseline's mean score minus what its own agent scores now."""

    size: float
    # The most that is allowed.
    limit: float
    has_scored: bool
    standard_error: float
    # The part of it that more pairs would shrink.
    error_of_run: float
    # What that part would be if the cases of a round all shared their luck.
    error_of_rounds: float
    # The error of a baseline of that size, if it varied as its agent does now.
    error_of_baseline: float

    @classmethod
    def of(cls, before: Sample, old: Sample, share_of_cases: float, limit: float) -> "OldAgentFall":
        """Return the fall of a suite of which `share_of_cases` was run. The rest cannot fall."""
        shift = Shift.between(before.score, old.score)
        backwards = Shift.between(old.score, before.score)
        new_error = max(shift.new_error, shift.usual_error)
        return cls(
            size=-shift.change * share_of_cases,
            limit=limit,
            has_scored=bool(old.score.mean.any()),
            standard_error=sqrt(shift.old_error + new_error) * share_of_cases,
            error_of_run=sqrt(new_error) * share_of_cases,
            error_of_rounds=_error_of_rounds(before, old) * share_of_cases,
            error_of_baseline=sqrt(backwards.usual_error) * share_of_cases,
        )

    @property
    def is_evident(self) -> bool:
        """Return whether the old agent has fallen by more than noise usually makes it."""
        return self.size > _ERRORS_TO_REPORT * self.standard_error + EPSILON

    def verdict(self, is_last: bool) -> Verdict:
        """Return whether the old agent is still close enough to its baseline to compare with."""
        # No change can do worse than an agent that scores nothing, however short its fall was.
        limit = self.limit if self.has_scored else 0
        allowed = max(limit, _ERRORS_OF_LUCK * self.error_of_baseline)
        excess = self.size - allowed - EPSILON
        if excess > _ERRORS_TO_FAIL * max(self.standard_error, self.error_of_rounds):
            return "fail"
        if excess <= -_ERRORS_TO_PASS * self.standard_error:
            return "pass"
        error = max(self.error_of_run, self.error_of_rounds)
        if is_last or error <= _SMALL_ENOUGH_ERROR * allowed:
            return "fail" if excess > 0 else "pass"
        return "inconclusive"


def _error_of_rounds(before: Sample, old: Sample) -> float:
    rounds = int(old.score.size.max())
    if rounds >= _ROUNDS_TO_EVEN_OUT:
        return 0
    deviations = np.sqrt(before.score.variance[old.score.size > 0])
    return float(deviations.mean()) / sqrt(rounds)
