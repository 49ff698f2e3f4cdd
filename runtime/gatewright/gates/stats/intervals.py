"""Confidence intervals for a suite's mean, and for the change in it between two measurements.

A *share* is a figure between 0 and 1, such as a score or a pass rate. An *amount* has no upper
bound, like tokens or seconds. A suite's mean gives each case the same weight.

`tail` is the chance that the truth lies beyond the interval on one given side, so 0.025 gives a
95% interval. With None the measurement is taken as exact, and the interval has no width.
"""

from functools import cache
from math import hypot, inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from gatewright.gates.stats.samples import Counts, Flags, Floats, Moments

# Reports show 95% intervals.
SHOWN_TAIL = 0.025
# With this many trials a case, a baseline is taken to be no better than its own spread allows.
ENOUGH_TRIALS = 5
# Pairs that all agreed do not prove that every pair would, so this many are added that differ.
_UNSEEN_DISAGREEMENTS = 3


class Interval(NamedTuple):
    """An estimate, and the limits between which the truth probably lies."""

    value: float
    low: float
    high: float


class ShareNoise(NamedTuple):
    """The noise of a suite's mean share, and what it would be if the share were lower."""

    mean: float
    # The squared error that the trials showed.
    seen: float
    # Scales the squared error that would be added if some of the trials scored 0 instead.
    unseen: float

    @classmethod
    def of(cls, means: Floats, variance: Floats, size: Counts) -> "ShareNoise":
        """Return the noise, from each case's mean, variance and trials."""
        cases = means.size
        mean = float(means.sum()) / cases
        seen = _squared_error(variance, size, max(mean * (1 - mean), 0))
        # The square of an estimate is too large on average, by that estimate's own squared error.
        squared_means = means**2 - variance / size
        estimated_unseen = float((squared_means / size).sum()) / cases**2
        least_unseen = mean**2 / (cases * float(size.max()))
        return cls(mean, seen, max(estimated_unseen, least_unseen))

    def squared_error(self, fall: float) -> float:
        """Return the squared error if so many trials scored 0 that the mean fell by this much."""
        zeros = fall / self.mean if fall else 0
        return (1 - zeros) * (self.seen + zeros * self.unseen)


def measured_in_both(before: Moments, after: Moments) -> Flags:
    """Return which cases were measured on both sides."""
    return (before.size > 0) & (after.size > 0)


def case_variances(side: Moments, other: Moments) -> Floats:
    """Estimate the variance between the trials of each case of `side`, which all have a trial.

    A single trial shows no variance, so its squared distance from the other side's mean stands in,
    less the part that the other side's own noise explains. A real change adds to that distance,
    which errs towards a wider interval. The estimate for one case can be negative: it is their sum
    that is right on average.
    """
    if side.size.min() > 1:
        return side.variance
    # A case that the other side lacks is measured from the suite's mean.
    reference = np.where(other.size > 0, other.mean, side.mean.mean())
    squared_distance = (side.mean - reference) ** 2
    noise_of_other = other.variance / np.maximum(other.size, 1)
    # Between two single trials, each side is taken to cause half.
    stand_in = np.where(other.size == 1, squared_distance / 2, squared_distance - noise_of_other)
    return np.where(side.size > 1, side.variance, stand_in)


def share_interval(means: Floats, variance: Floats, size: Counts, tail: float | None) -> Interval:
    """Return the interval for a suite's mean share, from each case's mean, variance and trials."""
    mean = float(means.mean())
    z = _z_score(tail)
    below = _margin_below(means, variance, size, z)
    # How far the share could be higher is how far its shortfall from 1 could be lower.
    above = _margin_below(1 - means, variance, size, z)
    return Interval(mean, mean - below, mean + above)


def share_change_interval(before: Moments, after: Moments, tail: float | None) -> Interval:
    """Return the interval for the mean share of `after` minus that of `before`.

    Only the cases that both sides measured count, and there must be one. Each side gets its own
    interval, and the two are joined by Newcombe's method: the change is at its lowest when the new
    mean is low and the old one high, and those two margins add as the sides of a right triangle do.
    """
    in_both = measured_in_both(before, after)
    before = before.where(in_both)
    after = after.where(in_both)
    new = share_interval(after.mean, case_variances(after, before), after.size, tail)
    old = share_interval(before.mean, case_variances(before, after), before.size, tail)
    if before.size.min() >= ENOUGH_TRIALS:
        # Without this, a small suite could never pass while one of its cases always fails.
        largest_variance = old.value * (1 - old.value)
        squared_error = _squared_error(before.variance, before.size, largest_variance)
        old = old._replace(high=old.value + _z_score(tail) * sqrt(squared_error))

    change = new.value - old.value
    below = hypot(new.value - new.low, old.high - old.value)
    above = hypot(new.high - new.value, old.value - old.low)
    return Interval(change, max(change - below, -1), min(change + above, 1))


def paired_change_interval(changes: Floats, tail: float) -> Interval:
    """Return the interval for a mean share's change, from the change in each pair of trials.

    Luck that the two trials of a pair share cancels out. There must be one measured pair.
    """
    by_case = Moments.of(changes)
    by_case = by_case.where(by_case.size > 0)
    change = float(by_case.mean.mean())
    pairs = int(by_case.size.sum())
    squares = float(np.nansum((changes - change) ** 2))
    margin = _z_score(tail) * sqrt(squares + _UNSEEN_DISAGREEMENTS) / pairs
    return Interval(change, max(change - margin, -1), min(change + margin, 1))


def amount_change_interval(before: Moments, after: Moments, tail: float | None) -> Interval:
    """Return the interval for the mean amount of `after` minus that of `before`.

    Only the cases that both sides measured count, and there must be one.
    """
    in_both = measured_in_both(before, after)
    before = before.where(in_both)
    after = after.where(in_both)
    change = float((after.mean - before.mean).mean())
    if tail is None:
        return Interval(change, change, change)
    if after.size.sum() == 1 and before.size.sum() == 1:
        # One trial a side says nothing of the noise.
        return Interval(change, -np.inf, np.inf)
    margin = _welch_margin(before, after, tail)
    return Interval(change, change - margin, change + margin)


def degrees_of_freedom(squared_errors: Floats, trials: Counts) -> float:
    """Return roughly how many trials a sum of squared errors rests on, from those of each.

    This is the Welch-Satterthwaite formula, in which the largest errors count the most.
    """
    spread = float((squared_errors**2 / np.maximum(trials - 1, 1)).sum())
    if spread == 0:
        return inf
    return max(float(squared_errors.sum()) ** 2 / spread, 1)


@cache
def _z_score(tail: float | None) -> float:
    """Return how many standard errors leave `tail` of a normal distribution beyond them."""
    if tail is None:
        return 0
    return float(-ndtri(tail))


def _squared_error(variance: Floats, size: Counts, largest_variance: float) -> float:
    """Return the squared standard error of a suite's mean.

    Variances that were estimated from single trials can be impossible. So the result is kept
    between 0 and what it would be if every case had `largest_variance`.
    """
    total = float((variance / size).sum())
    largest_total = largest_variance * float((1 / size).sum())
    return min(max(total, 0), largest_total) / size.size**2


def _margin_below(means: Floats, variance: Floats, size: Counts, z: float) -> float:
    """Return how far below its estimate a suite's mean share could lie.

    The usual margin, z standard errors, is 0 when every trial agreed, though ten passes do not
    prove that a case always passes. So, like Wilson's interval, this takes the standard error that
    would hold at the limit itself. There some share r of all trials would score 0, and the mean
    would be lower by `mean * r`. The limit is where that distance is z standard errors:

        (mean * r)**2 == z**2 * ((1 - r) * seen + r * (1 - r) * unseen)
    """
    mean, seen, unseen = ShareNoise.of(means, variance, size)
    if mean <= 0 or z == 0:
        return 0

    # The equation as a * r**2 + b * r + c == 0, whose positive root is wanted.
    a = mean**2 + z * z * unseen
    b = z * z * (seen - unseen)
    c = -z * z * seen
    return mean * (sqrt(b * b - 4 * a * c) - b) / (2 * a)


def _welch_margin(before: Moments, after: Moments, tail: float) -> float:
    """Return the margin of a change in amounts by Welch's method, which lets variances differ.

    The variances are only estimates, so the margin comes from Student's t distribution. That is
    wider than the normal one, and more so the fewer its *degrees of freedom*: roughly, the number
    of trials that the variances rest on.
    """
    # A few trials can agree by chance, so assume that they vary at least as they did before.
    new_variance = np.maximum(case_variances(after, before), before.variance)
    old_variance = np.maximum(case_variances(before, after), 0)
    new_errors = new_variance / after.size
    old_errors = old_variance / before.size
    squared_errors = np.concatenate([new_errors, old_errors])
    if not squared_errors.any():
        return 0

    trials_behind_new = np.where(new_variance > before.variance, after.size, before.size)
    trials_behind = np.concatenate([trials_behind_new, before.size])
    freedom = degrees_of_freedom(squared_errors, trials_behind)
    t_score = float(-stdtrit(freedom, tail))
    return t_score * sqrt(squared_errors.sum()) / after.mean.size
