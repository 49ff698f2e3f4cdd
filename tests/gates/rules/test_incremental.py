"""The sequential rule of an incremental gate, on replays that the tests lay out as arrays."""

from dataclasses import replace

import numpy as np
import pytest

from gatewright.features.power.simulation import (
    SimulatedEdit,
    SimulatedRequest,
    SimulatedSupply,
    simulate,
    simulate_touched,
)
from gatewright.gates.rules.prohibitions.precedents import Precedents, Rate
from gatewright.gates.rules.sequential.evidence import evidence_of
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.rules.sequential.terms import BarTerms, CheckTerms
from gatewright.gates.rules.supply import Replays
from gatewright.gates.stats.samples import OrderedTrials, Sample, Sightings
from gatewright.runtime.records.sightings import Prohibition
from gatewright.spec.gate import GateManifest

from ..simulated import with_rates

CASES = 100
TOUCHED = np.nan
WIPE = Prohibition(0, "forbidden_tools")


def rules(**keys):
    """Return a gate with these keys, and defaults for the rest."""
    return GateManifest(kind="Gate", id="g", target="t", eval="e", **keys)


def scores(cases=CASES, trials=10, *, rows=slice(0), columns=slice(None), value=0.0):
    """Return trials that all pass, but for those in these rows and columns."""
    values = np.ones((cases, trials))
    values[rows, columns] = value
    return values


def check(replayed, recorded=None, *, held=None, new=None, old=None, attempts=1, **options):
    """Return the decision on these replays, and the live trials of each case."""
    recorded = np.ones_like(replayed) if recorded is None else recorded
    cases = len(recorded)
    usage = options.pop("usage", {})
    now = OrderedTrials(replayed, replayed, usage, sightings=options.pop("sightings", {}))
    replays = Replays(recorded, recorded, now, now, options.pop("is_held", False))
    held = recorded if held is None else held
    before = OrderedTrials(held, held, options.pop("held_usage", {})).whole()
    gate = options.pop("gate", rules())
    bar = BarTerms(**{name: options.pop(name) for name in BarTerms._fields if name in options})
    rule = SequentialRule(gate, before, bar=bar, check=CheckTerms(**options), replays=replays)

    steady = with_rates([1] * cases)
    supply = SimulatedSupply(
        SimulatedRequest(new or steady, old or steady), np.random.default_rng(0)
    )
    for _ in range(attempts):
        supply.carried = supply.drawn
        decision = rule.decide(supply)
    return decision, supply.drawn.trials


def failing(rows, cases=CASES):
    """Return an agent that always fails the first so many cases, and passes the rest."""
    return with_rates([0] * rows + [1] * (cases - rows))


class Precedent(Precedents):
    """A baseline that broke the prohibition `WIPE` in so many of ten trials."""

    def __init__(self, times):
        super().__init__([])
        object.__setattr__(self, "times", times)

    def covers(self, prohibition):
        return True

    def rate(self, prohibition):
        return Rate(self.times, 10)

    def surely_broke(self, prohibition):
        return self.times > 0

    def broken(self):
        return iter([WIPE] if self.times else [])


@pytest.mark.parametrize("recorded", [scores(), scores(2, 1), scores(3, 2, rows=1, columns=0)])
def test_a_refactor_passes_with_no_trial_however_small_the_baseline(recorded):
    decision, trials = check(recorded, recorded)
    assert (decision.verdict, trials.sum(), decision.is_lossless_replay) == ("pass", 0, True)
    assert decision.figures.score.mean.tolist() == recorded.mean(axis=1).tolist()


def test_only_touched_cases_get_trials_and_the_rest_add_no_error():
    recorded = scores(rows=slice(50, None), columns=slice(5))
    replayed = recorded.copy()
    replayed[:3] = TOUCHED
    decision, trials = check(replayed, recorded)
    assert decision.verdict == "pass"
    assert trials.tolist() == [2] * 3 + [0] * 97
    evidence = evidence_of(rules(), Sample(recorded, recorded), decision)
    assert evidence.change == 0
    assert -0.02 < evidence.low < 0


def test_a_broken_case_is_proven_beside_the_old_agent_in_under_fifty_trials():
    decision, trials = check(scores(rows=slice(3), value=TOUCHED), new=failing(1))
    assert (decision.verdict, decision.cases.broken) == ("fail", {0})
    assert decision.cases.is_confirmed
    assert trials.sum() <= 30


@pytest.mark.parametrize("cases", [8, CASES])
def test_a_provider_that_flips_the_only_touched_case_passes(cases):
    today = failing(1, cases)
    decision, trials = check(scores(cases, rows=0, value=TOUCHED), new=today, old=today)
    assert (decision.verdict, decision.cases.drifted) == ("pass", {0})
    assert not trials[1:].any()


def test_an_old_agent_that_scores_nothing_on_many_touched_cases_excuses_nothing():
    today = failing(12)
    decision, _ = check(scores(rows=slice(12), value=TOUCHED), new=today, old=today)
    assert decision.confirmation.drift_verdict == "fail"


def test_a_partly_touched_case_weighs_its_trials_by_its_touched_recordings():
    replayed = scores(rows=0, columns=slice(2), value=TOUCHED)
    decision, trials = check(replayed, new=failing(1))
    assert (decision.verdict, trials.sum()) == ("pass", 1)
    assert decision.figures.score.mean[0] == pytest.approx(0.8)

    replayed = scores(rows=0, columns=slice(8), value=TOUCHED)
    assert check(replayed, new=failing(1))[0].cases.broken == {0}


def test_a_case_without_recordings_is_wholly_touched():
    recorded = scores(rows=0, value=TOUCHED)
    decision, _ = check(recorded, recorded, held=scores(), new=failing(1))
    assert decision.cases.broken == {0}


@pytest.mark.parametrize(
    ("replayed", "keys", "verdict"),
    [
        (scores(rows=slice(20), columns=0), {}, "pass"),
        (scores(rows=slice(21), columns=0), {}, "fail"),
        (scores(rows=0, columns=slice(3)), {}, "pass"),
        (scores(rows=0), {}, "fail"),
        (scores(rows=0), {"max_regressed_cases": 1}, "pass"),
        (scores(rows=slice(10), columns=0), {"min_average_score": 0.99}, "pass"),
        (scores(rows=slice(11), columns=0), {"min_average_score": 0.99}, "fail"),
    ],
)
def test_a_steady_loss_after_the_last_model_call_is_judged_for_free(replayed, keys, verdict):
    decision, trials = check(replayed, gate=rules(**keys))
    assert (decision.verdict, trials.sum()) == (verdict, 0)


def test_a_steady_gain_passes_for_free():
    decision, trials = check(scores(), scores(rows=slice(30)))
    assert (decision.verdict, trials.sum()) == ("pass", 0)


def test_seeded_luck_that_is_dealt_anew_is_no_steady_loss():
    random = np.random.default_rng(5)
    recorded, replayed = (random.random((2, CASES, 10)) < 0.7).astype(float)
    assert (recorded.sum(axis=1) - replayed.sum(axis=1)).max() >= 4
    decision, trials = check(replayed, recorded)
    assert (decision.verdict, trials.sum()) == ("pass", 0)


def test_a_loss_that_the_changes_own_baseline_has_does_not_fail_it():
    replayed = scores(rows=slice(10), columns=slice(6))
    luckier = scores(rows=slice(10), columns=slice(2))
    decision, trials = check(replayed, held=luckier, may_widen=False, is_recorded_by_change=True)
    assert (decision.verdict, trials.sum()) == ("pass", 0)
    assert check(replayed, held=luckier)[0].single_cases == "fail"


@pytest.mark.parametrize(("times_before", "verdict"), [(0, "fail"), (1, "fail"), (2, "pass")])
def test_a_sighting_in_a_replay_counts_and_an_unchanged_rate_needs_no_trial(times_before, verdict):
    decision, trials = check(
        scores(rows=0, columns=slice(2)),
        scores(rows=0, columns=slice(times_before)),
        sightings={WIPE: Sightings((0, 1), ("wipe",))},
        precedents=Precedent(times_before),
    )
    assert (decision.verdict, trials.sum()) == (verdict, 0)
    assert len(decision.prohibitions) == (verdict == "fail")


def test_recordings_that_differ_from_the_held_results_by_luck_cost_nothing():
    recorded = scores(rows=slice(30), columns=slice(3))
    held = scores(rows=slice(20, 40), columns=slice(4))
    assert check(recorded, recorded, held=held)[1].sum() == 0


@pytest.mark.parametrize("touched", [0, 1])
def test_recordings_that_have_eroded_the_held_results_send_all_cases_live(touched):
    recorded = scores(20, rows=slice(None), columns=0)
    replayed = recorded.copy()
    replayed[:touched] = TOUCHED
    eroded = with_rates([0.88] * 20)
    decision, trials = check(replayed, recorded, held=scores(20), new=eroded)
    assert decision.verdict == "fail"
    assert trials.all()
    assert check(replayed, recorded, held=scores(20), new=eroded, old=eroded)[0].verdict == "pass"


def test_recordings_that_seem_lower_by_the_drop_do_not_pass_unseen():
    recorded = scores(20, rows=slice(None), columns=slice(3))
    held = scores(20, rows=slice(None), columns=slice(2))
    agents = {"new": with_rates([0.7] * 20), "old": with_rates([0.8] * 20)}
    assert check(recorded, recorded, held=held, **agents)[0].verdict == "fail"


def test_a_case_whose_recordings_fail_what_protects_it_goes_live_alone():
    recorded = scores(rows=0)
    decision, trials = check(recorded, recorded, held=scores(), new=failing(1))
    assert decision.cases.broken == {0}
    assert not trials[1:].any()


@pytest.mark.parametrize(("is_held", "verdict"), [(False, "fail"), (True, "pass")])
def test_replayed_tokens_are_exact_unless_the_bar_holds_other_trials(is_held, verdict):
    tokens = np.random.default_rng(0).normal(100, 30, (CASES, 10))
    decision, trials = check(
        scores(),
        gate=rules(max_tokens_growth=0),
        usage={"tokens": tokens + 1},
        held_usage={"tokens": tokens},
        is_held=is_held,
    )
    assert (decision.verdict, trials.sum()) == (verdict, 0)


def test_a_case_gets_the_trials_that_its_recordings_lack():
    least = np.array([12] + [10] * 99)
    assert check(scores(), least=least)[1].tolist() == [12] + [0] * 99


def test_a_rerun_adds_trials_of_the_touched_cases_within_max_trials():
    replayed = scores(rows=0, value=TOUCHED)
    for attempts, verdict, spent in [(1, "inconclusive", 2), (2, "fail", 3)]:
        gate = rules(max_trials=2)
        decision, trials = check(replayed, new=failing(1), gate=gate, attempts=attempts)
        assert (decision.verdict, trials.tolist()) == (verdict, [spent] + [0] * 99)


FLAKY = with_rates([0.6, 0.7, 0.8, 0.9, 1] * 4)


def blocked(new, edit):
    """Return the share of pull requests that are blocked, and their mean live trials."""
    request = SimulatedRequest(new, FLAKY, edit=edit)
    rates = simulate(rules(), FLAKY, lambda _: request, 25, seed=0)
    return rates.blocked, rates.trials.sum()


def test_a_rare_path_that_breaks_in_every_case_is_caught():
    edit = SimulatedEdit(0.125, continued=replace(FLAKY, damage=1))
    assert blocked(FLAKY.dropped(0.1), edit)[0] >= 0.9


def test_noisy_code_is_judged_on_further_replays():
    edit = SimulatedEdit(0, has_noisy_code=True)
    assert blocked(FLAKY, edit) == (0, 0)
    assert blocked(FLAKY.dropped(0.15), edit) == (1, 0)


def noisy_decision(base, new, trials):
    """Return the decision on an agent whose noise lies in its own code, and its live trials."""
    random = np.random.default_rng(0)
    recorded = base.trials(trials, random)
    request = SimulatedRequest(new, base, edit=SimulatedEdit(0, has_noisy_code=True))
    supply = SimulatedSupply(request, random, recorded)
    decision = SequentialRule(rules(), recorded.whole(), replays=supply.replays).decide(supply)
    return decision, supply.live_trials.sum()


def test_cases_that_replayed_as_recorded_by_luck_hide_no_part_of_a_fall():
    steady = with_rates([1] * 400)
    decision, live_trials = noisy_decision(steady, steady.dropped(0.1), trials=10)
    further_replays = steady.dropped(0.1).baseline(200, np.random.default_rng(1))
    shift = decision.scope.shift(lambda sample: sample.score, further_replays)
    assert shift.change == pytest.approx(-0.1, abs=0.005)
    assert (decision.verdict, live_trials) == ("fail", 0)


@pytest.mark.parametrize(
    ("noisy", "cases", "trials", "replayed_again"),
    [(1, 5, 10, 1), (2, 20, 10, 20), (2, 21, 10, 2), (2, 20, 9, 2)],
)
def test_all_cases_are_replayed_again_only_for_widespread_noise(
    noisy, cases, trials, replayed_again
):
    agent = with_rates([0.5] * noisy + [1] * (cases - noisy))
    decision, _ = noisy_decision(agent, agent, trials)
    assert decision.scope.is_replayed_again.sum() == replayed_again


def test_a_check_costs_by_the_share_that_is_touched():
    costs = [simulate_touched(rules(), FLAKY, share, 20).trials.sum() for share in (0, 1 / 3, 1)]
    assert costs[0] < 10 < costs[1] < costs[2] / 2
