"""How far the old agent has itself moved from its baseline, as it does when a provider drifts."""

from dataclasses import dataclass
from math import sqrt

from gatewright.gates.stats.samples import Sample
from gatewright.gates.stats.shift import Shift
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.arithmetic import EPSILON

# An old agent that has fallen by more than this many drops to catch is no yardstick any more.
MOST_DROPS_OF_DRIFT = 2
# By so many standard errors, the fall must be beyond that to fail early, or within it to pass.
_ERRORS_TO_FAIL = 3
_ERRORS_TO_PASS = 1.3
# Once the old agent's standard error is this share of the limit, the estimate decides.
_SMALL_ENOUGH_ERROR = 0.1
# A fall of this many standard errors is reported as drift.
_ERRORS_TO_REPORT = 2
# A small baseline may have been lucky by so many of its standard errors. That is no fall.
_ERRORS_OF_LUCK = 2.5


@dataclass(frozen=True)
class OldAgentFall:
    """The baseline's mean score minus what its own agent scores now."""

    size: float
    standard_error: float
    # The part of it that more pairs would shrink.
    error_of_run: float
    # The error of a baseline of that size, if it varied as its agent does now.
    error_of_baseline: float

    @classmethod
    def of(cls, before: Sample, old: Sample, share_of_cases: float) -> "OldAgentFall":
        """Return the fall of a suite of which `share_of_cases` was run. The rest cannot fall."""
        shift = Shift.between(before.score, old.score)
        backwards = Shift.between(old.score, before.score)
        return cls(
            size=-shift.change * share_of_cases,
            standard_error=sqrt(shift.old_error + shift.new_error) * share_of_cases,
            error_of_run=sqrt(shift.new_error) * share_of_cases,
            error_of_baseline=sqrt(backwards.usual_error) * share_of_cases,
        )

    @property
    def is_evident(self) -> bool:
        """Return whether the old agent has fallen by more than noise usually makes it."""
        return self.size > _ERRORS_TO_REPORT * self.standard_error + EPSILON

    def verdict(self, drop_to_catch: float, is_last: bool) -> Verdict:
        """Return whether the old agent is still close enough to its baseline to compare with."""
        limit = MOST_DROPS_OF_DRIFT * drop_to_catch
        excess = self.size - max(limit, _ERRORS_OF_LUCK * self.error_of_baseline) - EPSILON
        if excess > _ERRORS_TO_FAIL * self.standard_error:
            return "fail"
        if excess <= -_ERRORS_TO_PASS * self.standard_error:
            return "pass"
        if is_last or self.error_of_run <= _SMALL_ENOUGH_ERROR * limit:
            return "fail" if excess > 0 else "pass"
        return "inconclusive"
