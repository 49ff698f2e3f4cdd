"""Exact tests of whether scores have fallen.

If nothing changed, a case's old and new trials are interchangeable: any of them could as well have
been the new ones. So the p-value is the share of all the ways to pick the new trials in which they
do as badly as the real ones, or worse. This is a *permutation test*. It assumes nothing about how
scores are distributed, and holds for any number of trials.
"""

from collections import Counter
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import comb, ndtr

from gatewright.gates.stats.samples import Counts, Floats

# Graded scores are rounded to this many steps. Rounding both sides alike keeps the test exact.
_STEPS = 24
# In place of the points of a trial that was not measured. It sorts before all real points.
_NOT_MEASURED = -1
# Smaller chances are dropped from the ends of a distribution, which bounds the work.
_NEGLIGIBLE = 1e-18
# With more graded trials of a case than this on both sides, their sum is taken to be normal.
_MOST_COUNTED_EXACTLY = 50


@lru_cache(maxsize=65536)
def case_p_value(old_passes: int, old_trials: int, passes: int, trials: int) -> float:
    """Return the chance that, of all of a case's passes, so few or fewer are among the new trials.

    This is Fisher's exact test, one-sided.
    """
    all_passes = old_passes + passes
    ways_as_bad = 0
    for new_passes in range(passes + 1):
        ways_as_bad += _choose(trials, new_passes) * _choose(old_trials, all_passes - new_passes)
    return ways_as_bad / _choose(old_trials + trials, all_passes)


def suite_p_value(before: Floats, after: Floats) -> float:
    """Return the chance of so low a total of new scores, or a lower one, if nothing changed.

    Trials are interchanged only within their case, so it does not matter that some cases are harder
    than others. The ways to do that are too many to list. But with scores as whole points, the
    distribution of each case's new total can be worked out, and those of all cases added.
    """
    # A case counts if it has trials on both sides, and they do not all agree.
    lowest = np.minimum(_extreme(np.fmin, before), _extreme(np.fmin, after))
    highest = np.maximum(_extreme(np.fmax, before), _extreme(np.fmax, after))
    varies = lowest < highest
    points = _as_points(np.hstack([after[varies], before[varies]]))
    if points is None:
        return 1
    new_points = points[:, : after.shape[1]]
    is_new_trial = new_points != _NOT_MEASURED

    distribution = _distribution_of_total(points, is_new_trial.sum(axis=1))
    observed_total = int(new_points[is_new_trial].sum())
    p_value = distribution.chance_of_at_most(observed_total)
    return min(max(p_value, _NEGLIGIBLE), 1)


class _Distribution(NamedTuple):
    """The distribution of a whole number: the chances of `lowest`, `lowest + 1`, and so on."""

    lowest: int
    chances: Floats

    def plus(self, other: "_Distribution") -> "_Distribution":
        """Return the distribution of the sum of this number and an independent one."""
        chances = np.convolve(self.chances, other.chances).astype(np.float64, copy=False)
        possible = np.flatnonzero(chances > _NEGLIGIBLE)
        first = int(possible[0])
        last = int(possible[-1])
        return _Distribution(self.lowest + other.lowest + first, chances[first : last + 1])

    def times(self, count: int) -> "_Distribution":
        """Return the distribution of the sum of `count` independent such numbers, by doubling."""
        if count == 1:
            return self
        of_even_count = self.plus(self).times(count // 2)
        if count % 2:
            return of_even_count.plus(self)
        return of_even_count

    def subtracted_from(self, total: int) -> "_Distribution":
        """Return the distribution of `total` minus this number."""
        highest = self.lowest + len(self.chances) - 1
        return _Distribution(total - highest, self.chances[::-1])

    def chance_of_at_most(self, value: int) -> float:
        """Return the chance that the number is `value` or less."""
        count = max(value - self.lowest + 1, 0)
        return float(self.chances[:count].sum())


def _extreme(choose: np.ufunc, scores: Floats) -> Floats:
    """Return the lowest or the highest score of each case, or NaN for one that has none."""
    extremes: Floats = choose.reduce(scores, axis=1, initial=np.nan)
    return extremes


def _as_points(scores: Floats) -> Counts | None:
    """Turn scores into the smallest whole numbers that keep their differences within each case.

    A case's worst trial gets 0 points. Cases whose trials all agree say nothing of a change, and
    are left out. Return None if that leaves none.
    """
    above_worst = scores - np.nanmin(scores, axis=1, keepdims=True)
    if not above_worst.size:
        return None
    widest_range = np.nanmax(above_worst)
    if widest_range <= 0:
        return None
    steps = np.rint(above_worst * _STEPS / widest_range)
    points = np.nan_to_num(steps, nan=_NOT_MEASURED).astype(np.int64)
    points = points[points.max(axis=1) > 0]
    common_divisor = np.gcd.reduce(points[points > 0])
    # Division rounds down, so `_NOT_MEASURED` stays as it is.
    smallest: Counts = points // common_divisor
    return smallest


def _distribution_of_total(points: Counts, new_trials: Counts) -> _Distribution:
    """Return the distribution of the total, if each case's new trials were picked at random."""
    # Many cases have the same points and number of new trials, and are worked out only once.
    alike_cases: Counter[tuple[int, tuple[int, ...]]] = Counter()
    rows = map(np.ndarray.tolist, np.sort(points))
    for picked, row in zip(new_trials.tolist(), rows, strict=True):
        measured = tuple(row[row.count(_NOT_MEASURED) :])
        alike_cases[picked, measured] += 1

    distributions = [
        _sum_of_picked(picked, measured).times(count)
        for (picked, measured), count in alike_cases.items()
    ]
    while len(distributions) > 1:
        distributions = _added_in_pairs(distributions)
    return distributions[0]


def _added_in_pairs(distributions: list[_Distribution]) -> list[_Distribution]:
    """Add each two neighbours. That keeps the arrays shorter than a running total would."""
    pairs = zip(distributions[::2], distributions[1::2], strict=False)
    sums = [first.plus(second) for first, second in pairs]
    if len(distributions) % 2:
        sums.append(distributions[-1])
    return sums


@lru_cache(maxsize=4096)
def _sum_of_picked(picked: int, points: tuple[int, ...]) -> _Distribution:
    """Return the distribution of the sum of `picked` of the points, chosen at random.

    The points are sorted, and start at 0.
    """
    trials = len(points)
    if 2 * picked > trials:
        # It is less work to pick those that are left over.
        return _sum_of_picked(trials - picked, points).subtracted_from(sum(points))
    if points.count(0) + points.count(points[-1]) == trials:
        return _Distribution(0, _chances_with_two_values(picked, points))
    if picked > _MOST_COUNTED_EXACTLY:
        return _Distribution(0, _chances_by_normal_curve(picked, points))
    return _Distribution(0, _chances_by_counting(picked, points))


def _chances_with_two_values(picked: int, points: tuple[int, ...]) -> Floats:
    """Return the chance of each sum from 0 up, where trials only pass or fail.

    The number of passes that are picked has the hypergeometric distribution.
    """
    points_of_pass = points[-1]
    passes = points.count(points_of_pass)
    failures = len(points) - passes
    all_ways = _choose(len(points), picked)
    chances = np.zeros(picked * points_of_pass + 1)
    for picked_passes in range(picked + 1):
        ways = _choose(passes, picked_passes) * _choose(failures, picked - picked_passes)
        chances[picked_passes * points_of_pass] = ways / all_ways
    return chances


def _chances_by_normal_curve(picked: int, points: tuple[int, ...]) -> Floats:
    """Return the chance of each sum from 0 up, as the area of a bell curve within 0.5 of it."""
    trials = len(points)
    deviation = sqrt(np.var(points) * picked * (trials - picked) / (trials - 1))
    possible_sums = picked * points[-1] + 1
    edges_from_mean = np.arange(possible_sums + 1) - 0.5 - picked * np.mean(points)
    area_below_edges: Floats = ndtr(edges_from_mean / deviation)
    return np.diff(area_below_edges)


def _chances_by_counting(picked: int, points: tuple[int, ...]) -> Floats:
    """Return the chance of each sum from 0 up, by counting the ways to reach it."""
    possible_sums = picked * points[-1] + 1
    # ways[n, total] is the number of ways in which n of the trials so far add up to `total`.
    ways = np.zeros((picked + 1, possible_sums))
    ways[0, 0] = 1
    for value in points:
        ways[1:, value:] += ways[:-1, : possible_sums - value].copy()
    chances: Floats = ways[picked] / ways[picked].sum()
    return chances


@lru_cache(maxsize=4096)
def _choose(size: int, picked: int) -> int:
    """Return the number of ways to pick so many of `size` things."""
    return int(comb(size, picked, exact=True))
