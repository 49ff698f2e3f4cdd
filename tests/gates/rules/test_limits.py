"""What floors and ceilings let through and what they block, by seeded simulation."""

from dataclasses import replace

import numpy as np
import pytest

from gatewright.features.power.simulation import SimulatedRequest, simulate
from gatewright.gates.rules.baseline_size import wanted_baseline_trials
from gatewright.gates.rules.limits.gate_limits import limits_of
from gatewright.gates.stats.samples import Moments, Sample
from gatewright.spec.gate import GateManifest

from ..simulated import with_rates

# Its mean is 0.62.
NOISY = with_rates([0.28, 0.37, 0.45, 0.55, 0.66, 0.79, 0.89, 0.97])
RELIABLE = with_rates([1] * 10)


def rules(**keys):
    return GateManifest(kind="Gate", id="g", target="t", eval="e", **keys)


def spending(sigma, factor=1, retries=0):
    """Return a reliable agent with lognormal tokens, of which a retry spends ten times as many."""

    def draw_tokens(random, shape):
        sizes = np.geomspace(500, 5000, shape[0])[:, None] * factor
        tries = np.where(random.random(shape) < retries, 10, 1)
        return sizes * tries * random.lognormal(0, sigma, shape)

    return replace(RELIABLE, draw_tokens=draw_tokens)


def outcomes(keys, base, new=None, *, count=60, has_old_agent=True, attempts=1):
    """Return how pull requests end that turn `base` into `new`, or leave it as it is."""
    request = SimulatedRequest(new or base, base if has_old_agent else None, attempts)
    return simulate(rules(**keys), base, lambda _: request, count, seed=1, check_limits=True)


def sample_of(tokens):
    passes = np.ones(tokens.shape)
    return Sample(passes, passes, {"tokens": Moments.of(tokens)})


def judged(keys, before, after, *, is_last=False):
    (limit,) = limits_of(rules(**keys), len(after.scores))
    return limit.judge(before, after, 0.006, is_last)


def test_a_floor_tells_apart_means_half_a_drop_above_and_below_it():
    cleared = outcomes({"min_average_score": 0.57}, NOISY)
    assert cleared.blocked <= 0.02 and cleared.trials.sum() < 350
    assert outcomes({"min_average_score": 0.67}, NOISY, count=40, attempts=3).blocked >= 0.92


@pytest.mark.parametrize(
    ("keys", "agent"),
    [
        ({"min_average_score": 1}, RELIABLE),
        ({"min_average_score": 0.95}, RELIABLE),
        ({"min_average_score": 0.75}, with_rates([1, 1, 1, 0])),
        ({"min_average_score": 0}, with_rates([0.5, 0])),
        ({"min_pass_hat_k": {"5": 1}}, RELIABLE),
        ({"min_pass_at_k": {"5": 1}}, RELIABLE),
        ({"min_pass_hat_k": {"3": 0.25}}, NOISY),
        ({"min_pass_at_k": {"3": 0.8}}, NOISY),
        ({"min_passed_case_delta": 0}, RELIABLE),
        ({"min_passed_case_delta": 0}, NOISY),
        ({"max_average_score_stddev": 0}, RELIABLE),
        ({"max_average_score_stddev": 0.01}, RELIABLE),
        ({"max_average_score_stddev": 0.18}, NOISY),
        ({"max_average_tokens": float(np.geomspace(500, 5000, 10).mean())}, spending(0)),
        ({"max_average_tokens": 5000}, spending(1)),
        ({"max_tokens_growth": 0}, spending(0)),
        ({"max_tokens_growth": 0}, spending(0.3)),
        ({"max_tokens_growth": 0.2}, spending(0.6, retries=0.01)),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_unchanged_agent_that_keeps_a_limit_passes(keys, agent):
    found = outcomes(keys, agent, count=10)
    assert found.blocked == 0 and found.trials.sum() < 800


@pytest.mark.parametrize(
    ("keys", "base", "new"),
    [
        ({"min_average_score": 0.7501}, with_rates([1, 1, 1, 0]), None),
        ({"min_average_score": 1}, with_rates([0.95] * 10), None),
        ({"min_pass_hat_k": {"3": 0.5}}, NOISY, None),
        ({"min_pass_at_k": {"3": 0.97}}, NOISY, None),
        ({"max_average_score_stddev": 0.1}, NOISY, None),
        ({"max_average_tokens": 0}, spending(0.3), None),
        ({"max_average_tokens": 1500}, spending(0.3), None),
        ({"max_tokens_growth": 0}, spending(0), spending(0, 1.0001)),
        ({"max_tokens_growth": 0}, spending(0.01), spending(0.01, 1.03)),
        ({"max_tokens_growth": 0.2}, spending(0, 0), spending(0.3)),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_a_clear_miss_fails_and_so_does_a_steady_one_however_small(keys, base, new):
    assert outcomes(keys, base, new, count=5).fail == 1


@pytest.mark.parametrize("has_old_agent", [True, False])
@pytest.mark.parametrize(
    ("base", "new"),
    [(spending(1), spending(1, 1.5)), (spending(0), spending(0, retries=0.5 / 9))],
    ids=["in every trial", "through new retries"],
)
def test_growth_by_half_does_not_pass_a_ceiling_of_a_fifth(base, new, has_old_agent):
    found = outcomes({"max_tokens_growth": 0.2}, base, new, count=20, has_old_agent=has_old_agent)
    assert found.blocked >= 0.95


def test_limits_on_their_bounds_share_the_false_alarm_rate_over_reruns():
    agent = replace(with_rates([0.5] * 30), draw_tokens=spending(0.5).draw_tokens)
    on_bounds = {
        "false_alarm_rate": 0.1,
        "drop_to_catch": 0.2,
        "min_average_score": 0.5,
        "min_passed_case_delta": 0,
        "min_pass_hat_k": {"2": 0.25},
        "min_pass_at_k": {"2": 0.75},
        "max_average_score_stddev": float(np.sqrt(0.25 / 30)),
        "max_tokens_growth": 0,
        "max_average_tokens": float(np.geomspace(500, 5000, 30).mean() * np.exp(0.125)),
    }
    assert outcomes(on_bounds, agent, count=30, attempts=2).fail <= 0.1


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize("outlier", [1e4, 1e5, 1e9])
@pytest.mark.parametrize("side", ["before", "after"])
def test_one_huge_outlier_gives_no_pass(side, outlier, is_last):
    tokens = {"before": np.full((10, 40), 100.0), "after": np.full((10, 40), 150.0)}
    tokens[side][0, 0] = outlier
    before = sample_of(tokens["before"])
    after = sample_of(tokens["after"])
    assert judged({"max_tokens_growth": 0.2}, before, after, is_last=is_last).verdict != "pass"


@pytest.mark.parametrize("old", [0, 20])
def test_steady_growth_fails_at_the_last_look_however_few_the_trials(old):
    before = sample_of(np.full((1, 3), old))
    after = sample_of(np.full((1, 3), 40))
    assert judged({"max_tokens_growth": 0.2}, before, after).verdict == "inconclusive"
    assert judged({"max_tokens_growth": 0.2}, before, after, is_last=True).verdict == "fail"


def test_a_slow_first_trial_does_not_hold_up_a_generous_ceiling():
    amounts = np.full((10, 4), 0.01)
    amounts[0, 0] = 2
    run = sample_of(amounts)
    assert judged({"max_average_tokens": 30}, run, run).verdict == "pass"


@pytest.mark.parametrize("sd", [30, 1e3, 1e9])
@pytest.mark.parametrize("keys", [{"max_tokens_growth": 0}, {"max_average_tokens": 100}], ids=str)
def test_an_inflated_deviation_in_the_baseline_gives_no_pass(keys, sd):
    honest = sample_of(np.full((10, 40), 100.0))
    inflated = honest.usage["tokens"]._replace(variance=np.full(10, sd**2))
    before = replace(honest, usage={"tokens": inflated})
    for grown in (103.0, 150.0):
        after = sample_of(np.full((10, 200), grown))
        assert judged(keys, before, after, is_last=True).verdict != "pass"


def test_a_pass_says_what_it_ruled_out():
    run = sample_of(np.tile([90.0, 110.0], (10, 10)))
    assert judged({"max_tokens_growth": 0.2}, run, run).message == (
        "the growth in tokens is +0.0% (± 2.0%), and must be at most +20.0%; +30.0% is ruled out"
    )
    assert judged({"min_average_score": 0.9}, run, run).message == (
        "the mean score is 1.000, and must be at least 0.900; 0.850 is ruled out"
    )


def test_a_baseline_grows_with_the_noise_under_a_relative_limit_only():
    def wanted(sigma, **keys):
        baseline = spending(sigma).baseline(100, np.random.default_rng(2))
        return wanted_baseline_trials(rules(**keys), baseline)

    assert wanted(1) == wanted(1, max_average_tokens=5000) == 10
    assert wanted(0, max_tokens_growth=0.2) == 20
    assert 50 < wanted(0.6, max_tokens_growth=0.2) < 100
    assert wanted(1, max_tokens_growth=0) == 300
    assert wanted(1, max_tokens_growth=0, baseline_trials=7) == 7


@pytest.mark.parametrize(
    ("old_seconds", "new_seconds", "verdict"),
    [(0.001, 0.0001, "pass"), (1, 0.1, "inconclusive"), (0.0001, 0.0001, "inconclusive")],
)
def test_one_stall_holds_up_no_latency_that_is_too_short_to_time(old_seconds, new_seconds, verdict):
    def timed(seconds):
        passes = np.ones(seconds.shape)
        return Sample(passes, passes, {"latency": Moments.of(seconds)})

    stalled = np.full((5, 100), new_seconds)
    stalled[0, 0] *= 2000
    before = timed(np.full((5, 10), float(old_seconds)))
    assert judged({"max_latency_growth": 0.2}, before, timed(stalled)).verdict == verdict
