"""Exact tests of a fall. If nothing changed, a case's old and new trials are interchangeable."""

from collections import Counter
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import comb, ndtr

from gatewright.gates.stats.samples import Floats

# Graded scores are rounded to this many steps. Rounding both sides alike keeps the test exact.
_STEPS = 24
# Tails are dropped below this, which bounds the work for large suites.
_NEGLIGIBLE = 1e-18
# With more graded trials of a case than this on both sides, their sum is taken to be normal.
_MOST_COUNTED = 50


@lru_cache(maxsize=65536)
def case_p_value(old_passes: int, old_trials: int, passes: int, trials: int) -> float:
    """Fisher's one-sided test: the chance of so few of all the passes being new ones."""
    total = old_passes + passes
    ways = sum(_ways(trials, new) * _ways(old_trials, total - new) for new in range(passes + 1))
    return ways / _ways(old_trials + trials, total)


class _Distribution(NamedTuple):
    """Of a whole number: the chances of `lowest`, `lowest + 1`, and so on."""

    lowest: int
    chances: Floats

    def plus(self, other: "_Distribution") -> "_Distribution":
        chances = np.convolve(self.chances, other.chances).astype(np.float64, copy=False)
        first, last = np.flatnonzero(chances > _NEGLIGIBLE)[[0, -1]]
        return _Distribution(self.lowest + other.lowest + int(first), chances[first : last + 1])

    def times(self, count: int) -> "_Distribution":
        if count == 1:
            return self
        twice = self.plus(self).times(count // 2)
        return twice.plus(self) if count % 2 else twice


@lru_cache(maxsize=4096)
def _sum_of_some(drawn: int, levels: tuple[int, ...]) -> _Distribution:
    """The sum of `drawn` of `levels`, chosen at random. They are sorted, and start at 0."""
    size, top = len(levels), levels[-1]
    if 2 * drawn > size:
        rest = _sum_of_some(size - drawn, levels)
        return _Distribution(sum(levels) - rest.lowest - len(rest.chances) + 1, rest.chances[::-1])
    chances = np.zeros(drawn * top + 1)
    if (tops := levels.count(top)) + levels.count(0) == size:
        # Hypergeometric, as for pass and fail.
        ways = [_ways(tops, n) * _ways(size - tops, drawn - n) for n in range(drawn + 1)]
        chances[::top] = [each / _ways(size, drawn) for each in ways]
    elif drawn > _MOST_COUNTED:
        spread = sqrt(np.var(levels) * drawn * (size - drawn) / (size - 1))
        edges = np.arange(len(chances) + 1) - 0.5 - drawn * np.mean(levels)
        chances = np.diff(ndtr(edges / spread))
    else:
        table = np.zeros((drawn + 1, len(chances)))
        table[0, 0] = 1
        for level in levels:
            table[1:, level:] += table[:-1, : len(chances) - level].copy()
        chances = table[drawn] / table[drawn].sum()
    return _Distribution(0, chances)


@lru_cache(maxsize=4096)
def _ways(size: int, drawn: int) -> int:
    return int(comb(size, drawn, exact=True))


def suite_p_value(before: Floats, after: Floats) -> float:
    """The permutation test stratified by case: the chance of so low a total of new scores."""
    shared = ~(np.isnan(before).all(axis=1) | np.isnan(after).all(axis=1))
    pooled = np.hstack([after[shared], before[shared]])
    pooled -= np.nanmin(pooled, axis=1, keepdims=True)
    if not pooled.size or (widest := np.nanmax(pooled)) <= 0:
        return 1
    levels = np.nan_to_num(np.rint(pooled * _STEPS / widest), nan=-1).astype(np.int64)
    levels = levels[levels.max(axis=1) > 0]
    levels //= np.gcd.reduce(levels[levels > 0])
    new = levels[:, : after.shape[1]]

    rows = zip((new >= 0).sum(axis=1).tolist(), np.sort(levels).tolist(), strict=True)
    strata = Counter((drawn, tuple(row[row.count(-1) :])) for drawn, row in rows)
    parts = [_sum_of_some(*stratum).times(count) for stratum, count in strata.items()]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [one.plus(other) for one, other in pairs] + parts[len(parts) // 2 * 2 :]
    below = max(int(new[new >= 0].sum()) - parts[0].lowest + 1, 0)
    return min(max(float(parts[0].chances[:below].sum()), _NEGLIGIBLE), 1)
