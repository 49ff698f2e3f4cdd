"""The coverage of confidence intervals, by seeded simulation."""

import numpy as np
import pytest

from gatewright.gates.stats.intervals import amount_change_interval, share_change_interval
from gatewright.gates.stats.samples import Moments

from ..simulated import with_rates


@pytest.mark.parametrize("rates", [[0.5] * 8, [0.97] * 30, [0, 0.25, 0.5, 0.75, 1] * 10])
@pytest.mark.parametrize(("old", "new"), [(1, 1), (10, 1), (10, 4)])
def test_intervals_cover_the_truth_and_have_width(rates, old, new):
    random = np.random.default_rng(1)
    agent = with_rates(rates)
    intervals = []
    for _ in range(300):
        before = agent.baseline(old, random)
        after = agent.dropped(0.1).baseline(new, random)
        intervals.append(share_change_interval(before.score, after.score, 0.025))
    assert np.mean([low <= -0.1 <= high for _, low, high in intervals]) >= 0.92
    assert all(low < high for _, low, high in intervals)


@pytest.mark.parametrize(("cases", "new"), [(2, 3), (30, 1), (30, 3)])
def test_intervals_of_skewed_amounts_cover_the_truth(cases, new):
    random = np.random.default_rng(2)
    sizes = np.geomspace(100, 2000, cases)[:, None]

    def spent(trials):
        return Moments.of(sizes * random.lognormal(0, 0.6, (cases, trials)))

    intervals = [amount_change_interval(spent(10), spent(new), 0.025) for _ in range(300)]
    assert np.mean([low <= 0 <= high for _, low, high in intervals]) >= 0.92
