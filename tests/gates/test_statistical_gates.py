"""The default gate, which allows for noise, through the command line."""

import shutil

import pytest

from answering import changes
from scripted import AGENT, baselined, cases, define, held, judged, scripts, verdicts


def test_a_steady_suite_costs_two_trials_a_case_and_its_baseline_repeats_exactly(project):
    baselined(project, 60)
    before = project.read("baselines/check.json")
    project("baseline", "update", "--concurrency", 7)
    assert project.read("baselines/check.json") == before
    assert "latency" not in before
    gate = judged(project, "pass")
    assert gate["trials"] == 120
    assert gate["evidence"]["low"] < 0 == gate["evidence"]["change"]
    assert "score_stddev" not in gate["summary"]


def test_a_small_steady_suite_passes_too(project):
    baselined(project, 3, c0="N")
    judged(project, "pass")


def test_flicker_is_no_regression_and_too_little_data_is_inconclusive(project):
    baselined(project, 1, {"baseline_trials": 5}, c0="YNYYN")
    scripts(project, c0="NYYNY")
    gate = judged(project, "inconclusive")
    assert changes(gate) == {"c0": "flaky"}
    assert gate["evidence"]["high"] - gate["evidence"]["low"] > 0.5


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("Y", "N"),
        ("YYYNYYYY", "N"),
        ("Y", "!"),
        ("h", "N"),
        ("hhh!hhhh", "!"),
        ("Y", "NNNY" + "N" * 50),
    ],
    ids=[
        "reliable",
        "nearly reliable",
        "crashing",
        "graded",
        "graded with a bad trial",
        "one lucky pass",
    ],
)
def test_one_broken_case_is_caught_though_the_mean_hardly_moves(project, was, now):
    baselined(project, 40, {"baseline_trials": 8}, c7=was)
    scripts(project, c7=now)
    gate = judged(project, "fail")
    assert changes(gate) == {"c7": "regressed"}
    # Only that case was run further, and its reruns do not count towards the mean.
    assert gate["trials"] - gate["cases"][0]["after"]["trials"] in (2 * 39, 3 * 39)
    assert gate["evidence"]["change"] >= -1 / 40


def test_the_verdict_explains_itself(project):
    baselined(project, 30, c0="YN")
    scripts(project, c0="YN", **{f"c{n}": "NY" if n % 2 else "YN" for n in range(1, 21)})
    report = project("gate", code=3).out
    for words in ("worse", "flaky     `c0`", "(95%: -0.", "can see   a drop of", "trials scored"):
        assert words in report
    assert "more than chance explains" in report


def test_bad_luck_that_a_whole_round_shares_is_no_fall_of_the_old_agent(project):
    agent = """
        def answer(input, context):
            return "one two" if context.trial % 5 >= 2 else "no"
    """
    project.define(cases(100), agent, gate={"deterministic": False, "baseline_trials": 5})
    project("baseline", "update")
    project.commit()
    assert judged(project, "pass")["control"]["trials"] > 0


def test_a_broken_case_does_not_hide_that_the_others_fell_too(project):
    baselined(project, 8)
    project.commit()
    scripts(project, c0="N", **{f"c{n}": "YN" + "Y" * 30 for n in range(1, 8)})
    messages = [found["message"] for found in judged(project, "fail")["findings"]]
    assert "the other cases also score 0.17 less" in " ".join(messages)


def test_a_case_that_cannot_be_proved_broken_is_not_a_pass(project):
    baselined(project, 200, {"max_trials": 3, "baseline_trials": 4}, c1="YYNY")
    scripts(project, c1="N")
    gate = judged(project, "inconclusive")
    assert gate["trials"] == 202 and "`c1` did much worse" in gate["findings"][0]["message"]


def test_a_suspect_case_whose_reruns_are_lost_is_not_a_pass(project):
    gate = {"min_coverage": 0.5, "max_trials": 8}
    baselined(project, 200, gate)
    scripts(project, c0="N???????")
    project.edit("agent.py", '"quota"', '"quota", retry_after=0.001')
    judged(project, "inconclusive")


def test_a_collapse_fails_even_against_a_baseline_of_one_trial(project):
    baselined(project, 5, {"deterministic": True})
    define(project, 5)
    scripts(project, c0="N")
    assert "baseline has too few trials" in project("gate", code=3).out
    scripts(project, **{f"c{n}": "N" for n in range(5)})
    judged(project, "fail")


def test_a_case_can_ask_for_more_trials(project):
    project.define(
        [*cases(60)[1:], cases(1)[0] | {"min_trials": 12}], AGENT, gate={"deterministic": False}
    )
    scripts(project)
    project("baseline", "update")
    assert (held(project)["c0"]["trials"], held(project)["c1"]["trials"]) == (12, 10)
    assert judged(project, "pass")["trials"] == 2 * 59 + 12
    assert project.run().cases["c0"]["trials"] == 12


def test_unknown_trials_never_pass_and_a_break_still_wins(project):
    baselined(project, 60)
    scripts(project, c0="?")
    judged(project, "unknown")
    scripts(project, c0="?", c1="N")
    judged(project, "fail")
    scripts(project, **{f"c{n}": "!" for n in range(60)})
    judged(project, "unknown")


def test_repeats_are_separate_calls_with_fresh_seeds_in_each_check(project):
    agent = """
        def answer(input, context):
            open("seeds", "a").write(f"{context.seed}\\n")
            return "one two"
    """
    gate = {"deterministic": False, "baseline_trials": 3, "max_trials": 3, "min_stability_runs": 3}
    project.define(cases(1), agent, gate=gate | {"on_inconclusive": "warn"})
    project("baseline", "update")
    for arguments in ([], [], ["--seed", 5], ["--seed", 5]):
        assert project("gate", "--json", *arguments).gate["trials"] == 3
        # An undecided check would be continued, with further seeds.
        shutil.rmtree(project.root / ".gatewright")
    seeds = project.read("seeds").split()
    assert (len(seeds), len(set(seeds))) == (15, 12)


@pytest.mark.parametrize("deterministic", [False, True])
def test_cost_rules_know_their_direction_and_need_their_figures(project, deterministic):
    limits = {"max_average_cost": 0.05, "max_tokens_growth": 0.2, "max_average_steps": 1}
    limits |= {"max_average_latency": 30, "deterministic": deterministic}
    baselined(project, 60, limits)
    judged(project, "pass", env={"TOKENS": "10"})
    found = verdicts(judged(project, "fail", env={"TOKENS": "130"}))
    assert (found["max_tokens_growth"], found["max_average_cost"]) == ("fail", "pass")
    assert verdicts(judged(project, "fail", env={"TOKENS": "5000"}))["max_average_cost"] == "fail"
    found = verdicts(judged(project, "unknown", env={"TOKENS": "0"}))
    assert (found["max_average_cost"], found["max_average_steps"]) == ("unknown", "pass")


def test_an_agent_that_reports_no_steps_has_not_taken_none(project):
    project.define(cases(1), "def answer(x): return 'one two'", gate={"max_average_steps": 3})
    project("baseline", "update")
    judged(project, "unknown")


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ({"min_pass_hat_k": {"2": 0.6}}, "fail"),
        ({"min_pass_at_k": {"2": 0.6}}, "pass"),
        ({"min_average_score": 0.7}, "fail"),
        ({"min_average_score": 0.51}, "inconclusive"),
        ({"max_average_score_stddev": 0.02}, "fail"),
        ({"max_average_score_stddev": 0.2}, "pass"),
    ],
    ids=str,
)
def test_floors_and_spread_allow_for_noise(project, rule, verdict):
    baselined(project, 60, rule, **{f"c{n}": "NY" if n % 2 else "YN" for n in range(60)})
    assert verdicts(judged(project, verdict))[next(iter(rule))] == verdict


def test_a_steady_score_below_its_floor_fails(project):
    baselined(project, 4, {"min_average_score": 0.8}, c0="N")
    judged(project, "fail")
