"""The paired test keeps its error rates, however often it looks and whatever the scores are."""

from itertools import product

import numpy as np
import pytest

from gatewright.gates.stats.betting import Stakes, weigh_pairs

STAKES = Stakes(tolerated=0.02, drop=0.1, expected_square=0.3, weight_of_guess=2)
FALLS = np.array([-1, 0, 0.4, 1])


def chances_with_mean(mean, random):
    """Return random chances of `FALLS`, moved towards one end until they have this mean."""
    chances = random.dirichlet(np.ones(len(FALLS)))
    end = np.eye(len(FALLS))[-1 if chances @ FALLS < mean else 0]
    share = (mean - chances @ FALLS) / ((end - chances) @ FALLS)
    return chances + share * (end - chances)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("mean", "gambler"), [(0.02, "of_fall"), (0.1, "of_no_drop")])
def test_a_bet_against_a_true_claim_gains_nothing_on_average(seed, mean, gambler):
    random = np.random.default_rng(seed)
    apart = random.uniform(0, 0.5)
    of_cases = [chances_with_mean(mean + offset, random) for offset in (-apart, apart)]
    expected_money = 0
    for picks in product(range(len(FALLS)), repeat=4):
        rounds = np.reshape(picks, (2, 2))
        chance = np.prod([chances[row] for chances, row in zip(of_cases, rounds, strict=True)])
        expected_money += chance * np.exp(getattr(weigh_pairs(FALLS[rounds], STAKES), gambler))
    assert 0.5 < expected_money <= 1


def test_pairs_that_were_not_measured_add_nothing():
    falls = np.array([[1, 0, 1, -1.0]])
    with_gaps = np.array([[1, np.nan, 0, 1, np.nan, -1], [np.nan] * 6])
    assert weigh_pairs(with_gaps, STAKES) == pytest.approx(weigh_pairs(falls, STAKES))
