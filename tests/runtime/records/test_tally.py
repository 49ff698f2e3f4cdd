"""Trials folded into results, summaries and behaviour."""

import pytest

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.seams import Event, Usage
from gatewright.runtime.records.case_results import Spread
from gatewright.runtime.records.charges import Charge, Rates, Tokens
from gatewright.runtime.records.pooling import pool_results
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import (
    Answer,
    EarlierGrade,
    Fault,
    NewlySeen,
    Score,
    Trial,
    Visit,
)

USER = {"role": "user", "content": "Hello"}
ASSISTANT = {"role": "assistant", "content": "Hi"}


def one_case(input="Hello", turns=()):
    checks = (Check("expected", "contains", None),)
    return Case("case", input, list(turns), (), checks, "fingerprint", "", 1, None)


def answered(value, number=0, **fields):
    passed = value == 1
    score = Score("expected", value, passed, f"scored {value}", 1, "heuristic", "contains", 1)
    status = "passed" if passed else "failed"
    fields = {"score": value, "scores": (score,), "answer": Answer("Hi"), **fields}
    return Trial("case", number, 0, "live", status, **fields)


def crashed():
    return Trial("case", 0, 0, "live", "error", score=0, fault=Fault("crash", "it crashed"))


def unknown():
    return Trial("case", 0, 0, "live", "unknown", fault=Fault("unavailable", "no key"))


def tally_of(*trials, case=None):
    tally = Tally({"case": case or one_case()})
    for trial in trials:
        tally.add(trial)
    return tally


def result_of(*trials):
    return tally_of(*trials).results()["case"]


def test_an_error_scores_zero_and_an_unknown_trial_has_no_score():
    result = result_of(answered(1), crashed(), unknown())
    assert (result.trials, result.passes, result.errors, result.unknown) == (3, 1, 1, 1)
    assert result.scores == [(0, 1), (1, 1)]
    assert result.metrics == {"expected": 0.5}


@pytest.mark.parametrize("trials", [[], [answered(1), unknown()]])
def test_a_summary_has_no_means_unless_all_was_measured(trials):
    summary = summarise(tally_of(*trials).results())
    assert (summary.trials, summary.score, summary.pass_rate) == (len(trials), None, None)


def test_reruns_are_counted_and_stay_out_of_the_means():
    tally = tally_of(answered(1, number=2), answered(0, number=0), answered(1, number=1))
    results = tally.results()
    summary = summarise(results, tally.results_without_reruns(results, {"case": 2}))
    assert (summary.trials, summary.passes, summary.score) == (3, 2, 0.5)
    assert summary.pass_hat_k == {1: 0.5, 2: 0}


def test_a_resource_counts_only_if_every_answered_trial_reports_it():
    with_cost = answered(1, usage=Usage(tokens=10, cost=1))
    without_cost = answered(1, usage=Usage(tokens=20))
    assert result_of(with_cost, without_cost, crashed()).usage == {"tokens": Spread(15, 7.071068)}


@pytest.mark.parametrize("trials", [1, 2])
def test_steps_count_only_if_some_trial_reports_them(trials):
    assert "steps" not in result_of(*[answered(1)] * trials).usage
    assert result_of(*[answered(1, trajectory=[])] * trials).usage["steps"].mean == 0


def test_a_run_prices_all_its_trials_at_the_first_rates():
    def priced(rate):
        charge = Charge(Rates("model", "provider", rate, 0, 0, 0), Tokens(input=1_000_000))
        return answered(1, usage=Usage(cost=rate), charges=[charge])

    result = result_of(priced(2), priced(5))
    assert result.usage["cost"] == Spread(2, 0)
    assert result.models == {"provider/model": Tokens(input=2_000_000)}


def test_what_the_first_release_would_have_seen_is_kept_where_it_differs():
    trial = answered(0, usage=Usage(tokens=30), latency=1, newly_seen=NewlySeen(tokens=10))
    trial.scores[0].in_0_1 = EarlierGrade(1, True, {})
    result = result_of(trial)
    assert result.usage_in_0_1 == {"tokens": Spread(20)}
    assert (result.passes, result.graded_as_in_0_1().passes) == (0, 1)


def test_pooling_two_results_equals_folding_all_their_trials():
    first = [answered(1, latency=1), answered(0.5, latency=3), crashed()]
    second = [answered(0.5, latency=8), unknown()]
    assert pool_results(result_of(*first), result_of(*second)) == result_of(*first, *second)


def test_the_example_of_a_case_is_the_first_of_its_worst_trials():
    tally = tally_of(answered(1), unknown(), answered(0.5), answered(0))
    assert tally.examples["case"].reason == "scored 0.5"
    tally.add(crashed())
    assert tally.examples["case"].reason == "it crashed"


def test_behaviour_counts_steps_and_faults():
    steps = [Event("tool", "search"), Event("model", "m", usage=Usage()), Event("tool", "search")]
    behaviour = tally_of(answered(1, trajectory=steps), crashed()).behaviour()
    assert (behaviour.tools, behaviour.model_calls) == ({"search": 2}, 1)
    assert (behaviour.faults, behaviour.replies) == ({"crash": 1}, {"without usage": 1})


def test_nodes_are_in_running_order_and_one_silent_visit_hides_their_tokens():
    def visited(tokens, blame=None):
        visits = [Visit("plan", 1, Usage(tokens=5)), Visit("act", 1, Usage(tokens=tokens))]
        return answered(0, visits=visits, blame=blame)

    behaviour = tally_of(visited(None, blame="act"), visited(7)).behaviour()
    tokens = [(node, totals.tokens) for node, totals in behaviour.nodes.items()]
    assert tokens == [("plan", 10), ("act", None)]
    assert behaviour.weakest_step == "act"


@pytest.mark.parametrize(
    ("input", "turns", "user_turns"),
    [
        ("Hello", [], 1),
        ("Bye", [USER, ASSISTANT], 2),
        ("Hello", [USER, ASSISTANT, USER], 2),
        ([USER, ASSISTANT, USER], [], 2),
        ([ASSISTANT], [], 1),
    ],
)
def test_user_turns_are_counted_from_the_case(input, turns, user_turns):
    assert tally_of(answered(1), case=one_case(input, turns)).behaviour().turns == user_turns
