"""Whether a suite's mean score, or its pass rate, has fallen: against a baseline, and in pairs."""

from dataclasses import dataclass
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gatewright.gates.rules.levels import MISS_AGAINST_BASELINE, MISS_IN_PAIRS
from gatewright.gates.stats.betting import Stakes, weigh_pairs
from gatewright.gates.stats.intervals import SHOWN_TAIL
from gatewright.gates.stats.ratio import is_proof, log_ratio
from gatewright.gates.stats.samples import Floats, Moments, Sample
from gatewright.gates.stats.shift import Shift
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.spec.gate import GateManifest

MEAN_SCORE = "the mean score"
PASS_RATE = "the pass rate"

# Scores near the pass mark make the pass rate noisy, so it may fall this many times as far.
_PASS_RATE_FACTOR = 2
# A failure bets on the drop, on a fall of this many drops, and on a collapse, with these shares.
# A few trials can show the larger falls.
_LARGE_FALL_FACTOR = 3
_SHARES_OF_BET = (0.8, 0.1, 0.1)
# A pass bets on a fall of this share of the drop, which a lucky baseline often fakes.
_LUCK_OF_BASELINE = 0.15
# The screen gives up once the drop is this many times as likely as no change.
_ODDS_TO_GIVE_UP = 30
# The baseline's variance guides the stakes as much as this many pairs do.
_WEIGHT_OF_BASELINE = 30
_LARGEST_STAKED_DROP = 0.9


class Reading(NamedTuple):
    """What the trials so far say of one mean, against the stored baseline."""

    verdict: Verdict
    # Whether the drop has become much likelier than no change.
    looks_worse: bool = False
    # The baseline's squared error over the run's. When it is large, more trials hardly help.
    baseline_noise_ratio: float = 0


@dataclass(frozen=True)
class MeanTest:
    """The test of one figure of a suite. Its samples have the same rows as `before`."""

    name: str
    before: Sample
    # A pass rules out a fall of `drop`, and a failure shows one of more than `tolerated`.
    drop: float
    tolerated: float

    def against_baseline(self, shift: Shift | None, level: float) -> Reading:
        """Judge the shift from the stored baseline. This may be asked after every round."""
        if shift is None:
            return Reading("inconclusive")
        if is_proof(self._evidence_of_fall(shift), level):
            return Reading("fail", looks_worse=True)

        new_error = shift.new_error_after(self.drop)
        error = new_error + shift.old_error_upwards
        luck = _LUCK_OF_BASELINE * self.drop
        evidence = log_ratio(shift.change, error, doubted=-self.drop, favoured=-luck)
        if is_proof(evidence, MISS_AGAINST_BASELINE):
            return Reading("pass")
        looks_worse = evidence <= -log(_ODDS_TO_GIVE_UP)
        noise_ratio = shift.old_error_upwards / new_error if new_error else 0
        return Reading("inconclusive", looks_worse, noise_ratio)

    def at_one_look(self, after: Sample, level: float) -> Verdict:
        """Judge results whose trials were fixed in advance against the stored baseline."""
        shift = Shift.if_measured(self.moments(self.before), self.moments(after))
        if shift is None:
            return "inconclusive"
        error = shift.new_error_after(self.tolerated) + shift.old_error_downwards
        if shift.change - ndtri(level) * sqrt(error) < -self.tolerated - EPSILON:
            return "fail"
        error = shift.new_error_after(self.drop) + shift.old_error_upwards
        is_ruled_out = shift.change + ndtri(SHOWN_TAIL) * sqrt(error) > -self.drop
        return "pass" if is_ruled_out else "inconclusive"

    def in_pairs(self, old: Sample, new: Sample, share_of_cases: float, level: float) -> Verdict:
        """Judge pairs of trials. They cover `share_of_cases`, and the other cases cannot fall."""
        drop = min(self.drop / share_of_cases, _LARGEST_STAKED_DROP)
        tolerated = min(self.tolerated / share_of_cases, drop / 2)
        baseline = self.moments(self.before)
        variance = float(baseline.variance[baseline.size > 0].mean()) / share_of_cases
        stakes = Stakes(tolerated, drop, 2 * variance + drop / 2, _WEIGHT_OF_BASELINE)
        evidence = weigh_pairs(self._values(old) - self._values(new), stakes)
        if is_proof(evidence.of_fall, level):
            return "fail"
        return "pass" if is_proof(evidence.of_no_drop, MISS_IN_PAIRS) else "inconclusive"

    def moments(self, sample: Sample) -> Moments:
        """Return the moments of the figure that is tested."""
        return sample.passing if self.name == PASS_RATE else sample.score

    def _evidence_of_fall(self, shift: Shift) -> float:
        def evidence(fall: float) -> float:
            # With the variance a third of the way there, a normal ratio fits passes and failures.
            new_error = shift.new_error_after(self.tolerated + (fall - self.tolerated) / 3)
            error = new_error + shift.old_error_downwards
            return log_ratio(shift.change, error, doubted=-self.tolerated, favoured=-fall)

        collapse = max(shift.old_mean, self.drop)
        large_fall = min(_LARGE_FALL_FACTOR * self.drop, collapse)
        bets = zip((self.drop, large_fall, collapse), _SHARES_OF_BET, strict=True)
        return float(np.logaddexp.reduce([evidence(fall) + log(share) for fall, share in bets]))

    def _values(self, sample: Sample) -> Floats:
        return sample.passes if self.name == PASS_RATE else sample.scores


def mean_tests(rules: GateManifest, before: Sample) -> list[MeanTest]:
    """Return the test of the mean score, and one of the pass rate where the two differ.

    A mean that is lower than the drop to catch must be shown not to have vanished. With a mean of
    0 there is nothing to test.
    """
    is_known = before.score.size > 0
    if not before.score.mean.any():
        return []
    drop = min(rules.drop_to_catch, float(before.score.mean[is_known].mean()))
    tests = [MeanTest(MEAN_SCORE, before, drop, min(rules.ignored_drop, drop / 2))]

    drop_in_passes = _PASS_RATE_FACTOR * rules.drop_to_catch
    if before.is_graded and before.passing.mean[is_known].mean() > drop_in_passes:
        tolerated = _PASS_RATE_FACTOR * rules.ignored_drop
        tests.append(MeanTest(PASS_RATE, before, drop_in_passes, tolerated))
    return tests
