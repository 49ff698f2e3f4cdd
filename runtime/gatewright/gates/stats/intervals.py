"""Intervals for a suite's mean, and for a paired change in it.

`tail` is the chance left outside on each side. With None the measurement is taken as exact.
"""

from functools import cache
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from gatewright.gates.stats.samples import Counts, Flags, Floats, Moments

# Reports show 95% intervals.
SHOWN_TAIL = 0.025
# With this many trials a case, a baseline is taken to be no better than its own spread allows.
_ENOUGH_TRIALS = 5


class Interval(NamedTuple):
    value: float
    low: float
    high: float


@cache
def _z(tail: float | None) -> float:
    return 0 if tail is None else float(-ndtri(tail))


def paired(before: Moments, after: Moments) -> Flags:
    return (before.size > 0) & (after.size > 0)


def variances(own: Moments, other: Moments) -> Floats:
    """The variance within each case of `own`, which has a trial for each.

    A single trial shows none, so its distance from the other side stands in. A real change
    inflates that, which errs towards a wider interval.
    """
    if own.size.min() > 1:
        return own.variance
    distance = (own.mean - np.where(other.size > 0, other.mean, own.mean.mean())) ** 2
    less_others = distance - other.variance / np.maximum(other.size, 1)
    return np.where(
        own.size > 1, own.variance, np.where(other.size == 1, distance / 2, less_others)
    )


def _squared_error(variance: Floats, size: Counts, most: float = np.inf) -> float:
    return (
        min(max(float((variance / size).sum()), 0), most * float((1 / size).sum())) / size.size**2
    )


def _reach(means: Floats, variance: Floats, size: Counts, z: float) -> float:
    """How far below its estimate the mean of scores in [0, 1] could lie.

    Like Wilson's interval, it takes the variance that would hold at the limit: there a share r of
    trials would score 0. So it has width even when no trial was seen to vary.
    """
    mean, cases = float(means.mean()), means.size
    if mean <= 0 or z == 0:
        return 0
    seen = _squared_error(variance, size, mean * (1 - mean))
    squares = float(((means**2 - variance / size) / size).sum()) / cases**2
    unseen = max(squares, mean**2 / (cases * float(size.max())))
    # (mean r)^2 = z^2 ((1 - r) seen + r (1 - r) unseen)
    a, b, c = mean**2 + z * z * unseen, z * z * (seen - unseen), -z * z * seen
    return mean * (sqrt(b * b - 4 * a * c) - b) / (2 * a)


def share_interval(means: Floats, variance: Floats, size: Counts, tail: float | None) -> Interval:
    """For the mean over cases of something between 0 and 1."""
    mean, z = float(means.mean()), _z(tail)
    down, up = _reach(means, variance, size, z), _reach(1 - means, variance, size, z)
    return Interval(mean, mean - down, mean + up)


def share_change(before: Moments, after: Moments, tail: float | None) -> Interval:
    """For `after` minus `before`, over the cases that both have; there must be one."""
    shared = paired(before, after)
    before, after = before.where(shared), after.where(shared)
    now = share_interval(after.mean, variances(after, before), after.size, tail)
    was = share_interval(before.mean, variances(before, after), before.size, tail)
    if before.size.min() >= _ENOUGH_TRIALS:
        # Or a small suite could never pass while one of its cases always fails.
        error = _squared_error(before.variance, before.size, was.value * (1 - was.value))
        was = was._replace(high=was.value + _z(tail) * sqrt(error))
    # Newcombe's way of joining two intervals.
    change = now.value - was.value
    low = hypot(now.value - now.low, was.high - was.value)
    high = hypot(now.high - now.value, was.value - was.low)
    return Interval(change, max(change - low, -1), min(change + high, 1))


def amount_change(before: Moments, after: Moments, factor: float, tail: float | None) -> Interval:
    """Welch's interval for `after` minus `factor` times `before`, for unbounded amounts.

    With the factor 0 it is for `after` alone, and cases need no partner.
    """
    shared = paired(before, after) if factor else after.size > 0
    before, after = before.where(shared), after.where(shared)
    change = float((after.mean - factor * before.mean).mean())
    if tail is None:
        return Interval(change, change, change)
    if after.size.sum() == 1 and before.size.sum() <= 1:
        return Interval(change, -np.inf, np.inf)

    # A few trials can agree by chance, so assume that they vary at least as they used to.
    now = np.maximum(variances(after, before), before.variance)
    was = np.maximum(variances(before, after), 0) if factor else before.variance
    parts = np.concatenate([now / after.size, factor**2 * was / np.maximum(before.size, 1)])
    if not parts.any():
        return Interval(change, change, change)
    known_by = np.maximum(np.where(now > before.variance, after.size, before.size) - 1, 1)
    freedom = np.concatenate([known_by, np.maximum(before.size - 1, 1)])
    degrees = parts.sum() ** 2 / (parts**2 / freedom).sum()
    margin = float(-stdtrit(degrees, tail)) * sqrt(parts.sum()) / after.mean.size
    return Interval(change, change - margin, change + margin)


def spread_interval(scores: Floats, tail: float | None) -> Interval:
    """For the standard deviation of the suite's mean score between runs of one trial a case."""
    mean, variance, size = Moments.of(scores)
    squares = Moments.of((scores - mean[:, None]) ** 2)
    error = squares.variance / size + 2 * variance**2 / (size * (size - 1))
    total, margin = float(variance.sum()), _z(tail) * sqrt(error.sum())
    # Trials that happened to agree do not show that none would differ.
    unseen = _z(tail) ** 2 / float(size.mean())
    ends = total, max(total - margin, 0), total + hypot(margin, unseen)
    return Interval(*(sqrt(each) / size.size for each in ends))
