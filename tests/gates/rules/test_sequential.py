"""The looks and the error rates of the sequential rule, by seeded simulation."""

import numpy as np
import pytest

from gatewright.features.power.simulation import simulate, simulate_check
from gatewright.gates.rules.sequential import SequentialRule, planned_looks
from gatewright.gates.stats.samples import Moments, OrderedTrials, Sample
from gatewright.spec.gate import GateManifest

from ..simulated import with_rates


def rules(**keys):
    """Return a gate with these keys, and defaults for the rest."""
    return GateManifest(kind="Gate", id="g", target="t", eval="e", **keys)


@pytest.mark.parametrize("baseline", [1, 3, 10, 40, 200])
@pytest.mark.parametrize("keys", [{}, {"max_trials": 1}, {"min_stability_runs": 5}])
def test_the_looks_share_one_budget_and_respect_the_most_trials(baseline, keys):
    looks = planned_looks(rules(**keys), baseline)
    trials = [look.trials for look in looks]
    assert sum(look.weight for look in looks) == pytest.approx(1)
    assert trials == sorted(set(trials))
    assert (trials[0], trials[-1]) == (rules(**keys).first_trials, rules(**keys).max_trials)


@pytest.mark.parametrize("rates", [[0.5] * 5, [0.1] * 60, [0.9] * 40])
def test_a_generous_false_alarm_rate_is_used_but_not_exceeded(rates):
    agent = with_rates(rates)
    loose = rules(false_alarm_rate=0.3, drop_to_catch=0.04, tolerance=0)
    assert 0.03 < simulate(loose, agent, lambda _: agent, 200, seed=3).fail <= 0.3


def test_the_default_gate_on_a_real_profile():
    agent = with_rates(np.repeat([0, 0.25, 0.5, 0.75, 1], [14, 12, 10, 4, 10]))
    same, drop, broke = (
        simulate(rules(), agent, lambda _, changed=changed: changed, 200, seed=4)
        for changed in (agent, agent.dropped(0.1), agent.with_broken(49))
    )
    assert same.fail <= 0.03 and same.inconclusive <= 0.05 and same.trials.mean() <= 3
    assert drop.fail >= 0.93 and broke.fail >= 0.98


def test_a_case_that_mostly_passed_is_caught_among_many():
    agent = with_rates([0.95] + [1] * 999)
    assert simulate(rules(), agent, lambda _: agent.with_broken(0), 100, seed=5).fail >= 0.97


def test_limits_on_their_bounds_share_the_gates_false_alarm_rate():
    random = np.random.default_rng(6)
    agent = with_rates([0.5] * 30)
    on_bounds = rules(
        false_alarm_rate=0.1,
        min_average_score=0.5,
        min_passed_case_delta=0,
        min_pass_hat_k={"2": 0.25},
        min_pass_at_k={"2": 0.75},
        max_average_score_stddev=float(np.sqrt(0.25 / 30)),
        max_tokens_growth=0,
        max_average_tokens=float(np.exp(5.125)),
    )

    def verdict(growth):
        old = agent.trials(10, random)
        new = agent.trials(50, random)
        before = Sample(old.scores, old.passes, {"tokens": Moments.of(tokens(10))})
        after = OrderedTrials(new.scores, new.passes, {"tokens": tokens(50) * growth})
        return SequentialRule(on_bounds, before).decide(lambda wanted: after).verdict

    def tokens(trials):
        return random.lognormal(5, 0.5, (30, trials))

    assert np.mean([verdict(1) == "fail" for _ in range(150)]) <= 0.1
    assert np.mean([verdict(1.3) == "fail" for _ in range(40)]) >= 0.9


@pytest.mark.parametrize(("cases", "rate"), [(5, 0.98), (10, 0.99)])
def test_a_nearly_perfect_agent_does_not_trip_a_delta_of_zero(cases, rate):
    random = np.random.default_rng(7)
    agent = with_rates([rate] * cases)
    verdicts = []
    for _ in range(150):
        rule = SequentialRule(rules(min_passed_case_delta=0), agent.baseline(10, random))
        verdicts.append(simulate_check(rule, agent, random).verdict)
    assert verdicts.count("fail") / len(verdicts) <= 0.03


def test_a_generous_ceiling_holds_through_the_looks_that_can_only_pass():
    random = np.random.default_rng(8)
    passes = np.ones((3, 50))
    tokens = random.normal([[1000], [100], [100]], [[100], [5], [5]], (3, 60))
    before = Sample(passes[:, :10], passes[:, :10], {"tokens": Moments.of(tokens[:, :10])})
    after = OrderedTrials(passes, passes, {"tokens": tokens[:, 10:]})
    decision = SequentialRule(rules(max_average_tokens=1e6), before).decide(lambda wanted: after)
    assert (decision.verdict, decision.counted.min() > 10) == ("pass", True)
