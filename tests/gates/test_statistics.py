"""The mathematics, against scipy, brute force, and seeded simulation."""

import itertools

import numpy as np
import pytest
from scipy import stats

from gatewright.features.power.simulation import SimulatedAgent, simulate, simulate_check
from gatewright.gates.rules.sequential import SequentialRule, planned_looks
from gatewright.gates.stats.broken import has_broken
from gatewright.gates.stats.exact import case_p_value, suite_p_value
from gatewright.gates.stats.intervals import amount_change_interval, share_change_interval
from gatewright.gates.stats.samples import Moments, OrderedTrials, Sample
from gatewright.runtime.records.reliability import pass_at_k, pass_hat_k
from gatewright.spec.gate import GateManifest


def rules(**keys):
    """Return a gate with these keys, and defaults for the rest."""
    return GateManifest(kind="Gate", id="g", target="t", eval="e", **keys)


def with_rates(rates):
    """Return an agent whose cases pass at these true rates."""
    passes_in_a_hundred = np.rint(np.reshape(rates, (-1, 1)) * 100)
    passes = (np.arange(100) < passes_in_a_hundred).astype(float)
    return SimulatedAgent(Sample(passes, passes))


def test_pass_k_uses_the_unbiased_estimators():
    assert (pass_hat_k(2, 4, 2), pass_at_k(2, 4, 2)) == pytest.approx((1 / 6, 5 / 6))
    chances = stats.binom.pmf(range(7), 6, 0.3)
    assert chances @ [pass_hat_k(n, 6, 3) for n in range(7)] == pytest.approx(0.3**3)
    assert chances @ [pass_at_k(n, 6, 3) for n in range(7)] == pytest.approx(1 - 0.7**3)
    with pytest.raises(ValueError, match="number of trials"):
        pass_hat_k(2, 4, 5)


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

    intervals = [amount_change_interval(spent(10), spent(new), 1, 0.025) for _ in range(300)]
    assert np.mean([low <= 0 <= high for _, low, high in intervals]) >= 0.92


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


@pytest.mark.parametrize(
    ("old", "new", "steps"), [(10, 1200, 1), (900, 900, 1), (10, 700, 4), (80, 80, 4)]
)
def test_the_suite_test_holds_for_long_runs(old, new, steps):
    random = np.random.default_rng(9)
    before, after = (random.binomial(steps, 0.5, (2, n)) / steps for n in (old, new))
    z = (after.mean() - before.mean()) / np.sqrt(0.25 / steps * (1 / old + 1 / new) / 2)
    assert suite_p_value(before, after) == pytest.approx(stats.norm.cdf(z), abs=0.1)
