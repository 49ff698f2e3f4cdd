"""The error rates and the spending of the sequential rule, by seeded simulation."""

import numpy as np
import pytest

from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedRequest,
    SimulatedSupply,
    simulate,
    simulate_check,
)
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.rules.sequential.terms import CheckTerms
from gatewright.gates.stats.samples import Sample
from gatewright.spec.gate import GateManifest

from ..simulated import with_rates

NOISY = with_rates([0.3, 0.35, 0.45, 0.55, 0.65, 0.75, 0.9, 0.95])
STEADY = with_rates([1] * 10)


def rules(**keys):
    """Return a gate with these keys, and defaults for the rest."""
    return GateManifest(kind="Gate", id="g", target="t", eval="e", **keys)


def rates(base, new, old, requests=100, attempts=1, **keys):
    """Return how pull requests end in which `base` has become `new`, and today behaves as `old`."""
    request = SimulatedRequest(new, old, attempts)
    return simulate(rules(**keys), base, lambda _: request, requests, seed=3, check_limits=True)


def decide(base, new, old, waives_drift=True, **keys):
    """Return the decision on one pull request, and the supply that it drew from."""
    random = np.random.default_rng(1)
    gate = rules(**keys)
    rule = SequentialRule(
        gate, base.sized_baseline(gate, random), check=CheckTerms(waives_drift=waives_drift)
    )
    supply = SimulatedSupply(SimulatedRequest(new, old), random)
    return rule.decide(supply), supply


def scoring(scores, pass_mark):
    """Return an agent that draws each case's score from its row."""
    scores = np.array(scores, float)
    return SimulatedAgent(Sample(scores, (scores >= pass_mark).astype(float)))


@pytest.mark.parametrize("old", [NOISY, None], ids=["with the old agent", "without"])
def test_a_small_noisy_suite_passes_unchanged_and_stops_a_real_drop(old):
    unchanged = rates(NOISY, NOISY, old)
    assert unchanged.blocked <= 0.03
    assert unchanged.trials.sum() <= 230
    assert rates(NOISY, NOISY.dropped(0.1), old).blocked >= 0.9


def test_drift_passes_beside_the_old_agent_and_fails_where_it_is_not_waived():
    today = NOISY.dropped(0.13)
    assert rates(NOISY, today, today, requests=40).fail == 0
    decision, supply = decide(NOISY, today, today, waives_drift=False)
    assert decision.verdict == "fail"
    assert not supply.drawn.suite_pairs.any()


def test_drift_hides_no_drop():
    assert rates(NOISY, NOISY.dropped(0.15), NOISY.dropped(0.05), requests=40).blocked >= 0.95


@pytest.mark.parametrize(("broken", "verdict"), [(2, "pass"), (3, "fail")])
def test_the_old_agent_may_fall_by_twice_the_drop_and_no_more(broken, verdict):
    today = with_rates([0] * broken + [1] * (10 - broken))
    decision, _ = decide(STEADY, today, today)
    assert (decision.confirmation.drift_verdict, decision.verdict) == (verdict, verdict)


def test_a_collapsed_provider_ends_the_pairs_early_and_is_no_fall_of_the_change():
    today = NOISY.dropped(0.45)
    decision, supply = decide(NOISY, today, today)
    assert decision.verdict == "fail" != decision.suite
    assert supply.drawn.suite_pairs.sum() < 150


def test_nothing_passes_beside_an_old_agent_that_scores_nothing():
    agent = with_rates([0.15] * 10)
    dead = with_rates([0] * 10)
    decision, _ = decide(agent, dead, dead)
    assert decision.confirmation.drift_verdict == "fail"


@pytest.mark.parametrize("baseline_trials", [None, 10])
def test_pairs_waive_no_drift_in_a_scheduled_run(baseline_trials):
    random = np.random.default_rng(2)
    gate = rules(baseline_trials=baseline_trials)
    today = NOISY.dropped(0.2 if baseline_trials else 0.1)
    verdicts = []
    for _ in range(40):
        rule = SequentialRule(
            gate, NOISY.sized_baseline(gate, random), check=CheckTerms(waives_drift=False)
        )
        verdicts.append(simulate_check(rule, SimulatedRequest(today, today), random).verdict)
    assert verdicts.count("pass") <= 3


def test_a_collapse_shows_in_one_trial_a_case():
    decision, _ = decide(STEADY, with_rates([0] * 10), STEADY, max_trials=1)
    assert decision.verdict == "fail"


def test_cases_that_are_mended_or_new_do_not_multiply_the_trials():
    mended = with_rates([1] * 50)
    _, supply = decide(with_rates([1] + [0] * 49), mended, None)
    assert supply.drawn.trials.sum() <= 100

    scores = np.full((50, 20), np.nan)
    scores[:3] = 1
    supply = SimulatedSupply(SimulatedRequest(mended, None), np.random.default_rng(1))
    assert SequentialRule(rules(), Sample(scores, scores)).decide(supply).verdict == "pass"
    assert supply.drawn.trials[3:].max() == 1


@pytest.mark.parametrize("old", [NOISY, None], ids=["with the old agent", "without"])
def test_reruns_draw_new_trials_and_wear_no_red_check_down(old):
    once = rates(NOISY, NOISY.dropped(0.1), old, requests=60)
    five_times = rates(NOISY, NOISY.dropped(0.1), old, requests=60, attempts=5)
    assert five_times.blocked >= 0.9
    assert five_times.trials.sum() > once.trials.sum()


@pytest.mark.parametrize("most", [1, 2, 3, 7, 50])
@pytest.mark.parametrize("drop", [0, 0.07, 0.5])
def test_max_trials_binds_both_agents_together(most, drop):
    _, supply = decide(NOISY, NOISY.dropped(drop).with_broken(7), NOISY, max_trials=most)
    assert 1 <= supply.drawn.trials.min() <= supply.drawn.trials.max() <= most


def test_a_failure_stands_if_max_trials_leaves_too_few_pairs():
    agent = with_rates([1] * 50)
    decision, _ = decide(agent, agent.dropped(0.6), agent, max_trials=1)
    assert (decision.verdict, decision.why_unconfirmed) == (
        "fail",
        "`max_trials` leaves no room for it",
    )


@pytest.mark.parametrize("pass_rates", [[0.5] * 5, [0.9] * 40])
def test_a_generous_false_alarm_rate_is_used_but_not_exceeded(pass_rates):
    agent = with_rates(pass_rates)
    today = agent.dropped(0.15)
    assert 0.02 < rates(agent, today, today, false_alarm_rate=0.3, tolerance=0).fail <= 0.3


def test_a_larger_drop_to_catch_is_cheaper():
    usual = rates(NOISY, NOISY, NOISY, requests=40).trials.sum()
    assert rates(NOISY, NOISY, NOISY, requests=40, drop_to_catch=0.2).trials.sum() < usual / 2


@pytest.mark.parametrize(("cases", "rate", "caught"), [(1000, 0, 0.97), (50, 0.2, 0.8)])
def test_a_case_that_mostly_passed_is_caught_among_many(cases, rate, caught):
    agent = with_rates([0.95] + [1] * (cases - 1))
    broken = with_rates([rate] + [1] * (cases - 1))
    assert rates(agent, broken, agent, requests=70).fail >= caught


def test_lucky_cases_in_a_large_baseline_block_nothing():
    agent = with_rates(np.linspace(0.05, 0.95, 500))
    assert rates(agent, agent, None, requests=30).blocked == 0


def test_cases_that_never_scored_by_bad_luck_are_paired_too():
    agent = with_rates([0.12] * 50)
    _, supply = decide(agent, agent.dropped(0.1), agent)
    assert supply.drawn.suite_pairs.min() > 0


def test_a_score_on_the_pass_mark_holds_up_no_pass():
    agent = scoring(np.random.default_rng(0).normal(0.8, 0.02, (12, 500)), pass_mark=0.8)
    assert rates(agent, agent, None, requests=50).blocked == 0


@pytest.mark.parametrize(("score", "broken"), [(0.87, set()), (0.6, {0})])
def test_a_steady_graded_case_breaks_only_by_a_fall_that_matters(score, broken):
    agent = scoring([[0.9]] * 50, pass_mark=0.5)
    decision, _ = decide(agent, scoring([[score]] + [[0.9]] * 49, pass_mark=0.5), agent)
    assert (decision.cases.broken, decision.suite) == (broken, "pass")


def test_a_mean_below_the_drop_to_catch_must_not_vanish():
    agent = with_rates([0.3] * 4 + [0] * 16)
    assert rates(agent, with_rates([0] * 20), agent, requests=30).blocked == 1
    assert rates(agent, agent, agent, requests=30).blocked == 0


def test_a_small_baseline_only_costs_more_trials():
    small = rates(NOISY, NOISY, NOISY, requests=60, baseline_trials=3)
    assert small.blocked == 0
    assert small.confirmed > 0.5


@pytest.mark.parametrize(("cases", "rate"), [(5, 0.98), (10, 0.99)])
def test_a_nearly_perfect_agent_does_not_trip_a_delta_of_zero(cases, rate):
    random = np.random.default_rng(7)
    agent = with_rates([rate] * cases)
    verdicts = []
    for _ in range(100):
        rule = SequentialRule(rules(min_passed_case_delta=0), agent.baseline(10, random))
        verdicts.append(simulate_check(rule, SimulatedRequest(agent, agent), random).verdict)
    assert verdicts.count("pass") >= 97
