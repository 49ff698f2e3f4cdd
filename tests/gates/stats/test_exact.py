"""The tests of one case and of a suite, against scipy and brute force."""

import itertools

import numpy as np
import pytest
from scipy import stats

from gatewright.gates.stats.broken import has_broken
from gatewright.gates.stats.exact import case_p_value, suite_p_value


def test_the_case_test_is_fishers():
    for old, new, trials in itertools.product((0, 4, 9, 10), (0, 1, 3), (3, 20)):
        table = [[old, 10 - old], [new, trials - new]]
        wanted = stats.fisher_exact(table, alternative="greater").pvalue
        assert case_p_value(old, 10, new, trials) == pytest.approx(wanted)


@pytest.mark.parametrize("old_trials", [3, 10, 25])
@pytest.mark.parametrize("level", [0.05, 0.001, 0.00001])
def test_asking_after_every_trial_keeps_a_cases_error_rate(old_trials, level):
    rates = np.linspace(0.01, 0.99, 99)
    alarms = 0
    for old in range(old_trials + 1):
        # For each number of new passes, the chance of getting there with no alarm so far.
        alive = stats.binom.pmf(old, old_trials, rates)[None, :]
        for trials in range(1, 51):
            none = np.zeros((1, rates.size))
            alive = np.vstack([alive * (1 - rates), none]) + np.vstack([none, alive * rates])
            for passes in range(trials + 1):
                if has_broken(old, old_trials, passes, trials, level):
                    alarms = alarms + alive[passes]
                    alive[passes] = 0
    assert np.max(alarms) <= level
    assert np.max(alarms) > 0 or old_trials == 3


@pytest.mark.parametrize("seed", range(12))
def test_the_suite_test_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    levels = 1 + seed % 4
    before, after = (random.integers(0, levels + 1, (3, n)) / levels for n in (3, 2))
    before[0, 0] = after[1, 1] = np.nan
    totals = []
    for old, new in zip(before, after, strict=True):
        both = [value for value in (*old, *new) if not np.isnan(value)]
        ways_to_pick = itertools.combinations(both, sum(~np.isnan(new)))
        totals.append([sum(picked) for picked in ways_to_pick])
    as_low = [sum(way) <= np.nansum(after) + 1e-9 for way in itertools.product(*totals)]
    assert suite_p_value(before, after) == pytest.approx(np.mean(as_low))


def test_the_suite_test_holds_for_thousands_of_cases():
    before = np.repeat([1.0, 0.0], [2600, 2400])[:, None]
    assert suite_p_value(before, 1 - before) == pytest.approx(stats.binom.cdf(2400, 5000, 0.5))


@pytest.mark.parametrize(
    ("old", "new", "steps"), [(10, 1200, 1), (900, 900, 1), (10, 700, 4), (80, 80, 4)]
)
def test_the_suite_test_holds_for_long_runs(old, new, steps):
    random = np.random.default_rng(9)
    before, after = (random.binomial(steps, 0.5, (2, n)) / steps for n in (old, new))
    z = (after.mean() - before.mean()) / np.sqrt(0.25 / steps * (1 / old + 1 / new) / 2)
    assert suite_p_value(before, after) == pytest.approx(stats.norm.cdf(z), abs=0.1)
