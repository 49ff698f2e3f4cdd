"""The default gate, `compare` and `power`, through the command line."""

import csv
import json
from collections import defaultdict

import pytest

from support import public_data

# A case's trials follow its script, round and round. Y passes, N fails, h scores half,
# ! raises and ? is an outage.
AGENT = """
    import json, os
    from gatewright.api import Unavailable
    def answer(input, context):
        script = json.load(open("scripts.json")).get(input, "Y")
        step = script[context.trial % len(script)]
        if step == "?": raise Unavailable("quota")
        if step == "!": raise RuntimeError("boom")
        reply = {"output": {"Y": "one two", "h": "one", "N": ""}[step], "tool_calls": ["t"]}
        if tokens := int(os.environ.get("TOKENS", 100)):
            usage = {"input_tokens": tokens + context.trial % 3, "output_tokens": 0}
            reply |= {"usage": usage, "cost": tokens / 10_000}
        return reply
"""


def cases(count):
    checks = {"required_terms": ["one", "two"]}
    return [{"id": f"c{n}", "input": f"c{n}", "checks": checks} for n in range(count)]


def scripts(project, **steps):
    project.write("scripts.json", json.dumps(steps))


def define(project, count, **gate):
    project.define(cases(count), AGENT, gate={"deterministic": False, **gate})


def baselined(project, count, gate=None, **steps):
    define(project, count, **(gate or {}))
    scripts(project, **steps)
    project("baseline", "update")


def judged(project, verdict, *arguments, env=None):
    code = {"pass": 0, "inconclusive": 0, "unknown": 2, "fail": 3}[verdict]
    gate = project("gate", "--json", *arguments, code=code, env=env).gate
    assert gate["verdict"] == verdict
    return gate


def changes(result):
    return {case["id"]: case["change"] for case in result["cases"]}


def verdicts(gate):
    return {finding["rule"]: finding["verdict"] for finding in gate["findings"]}


def held(project):
    return json.loads(project.read("baselines/check.json"))["cases"]


def test_a_steady_suite_costs_one_trial_a_case_and_its_baseline_repeats_exactly(project):
    baselined(project, 60)
    before = project.read("baselines/check.json")
    project("baseline", "update", "--concurrency", 7)
    assert project.read("baselines/check.json") == before
    assert "latency" not in before
    gate = judged(project, "pass")
    assert gate["trials"] == 60
    assert gate["evidence"]["low"] < 0 == gate["evidence"]["change"]
    assert "score_stddev" not in gate["summary"]


def test_a_small_steady_suite_passes_too(project):
    baselined(project, 3, c0="N")
    judged(project, "pass")


@pytest.mark.parametrize(("script", "is_advised"), [("YN", True), ("Y", False)])
def test_a_first_baseline_of_few_flaky_cases_points_to_power(project, script, is_advised):
    define(project, 3)
    scripts(project, c0=script)
    assert ("gatewright power check" in project("baseline", "update").out) == is_advised


def test_flicker_is_no_regression_and_too_little_data_is_inconclusive(project):
    baselined(project, 1, {"baseline_trials": 5}, c0="YNYYN")
    scripts(project, c0="NYYNY")
    gate = judged(project, "inconclusive")
    assert changes(gate) == {"c0": "flaky"}
    assert gate["evidence"]["high"] - gate["evidence"]["low"] > 0.5
    assert "warning: no regression was shown" in project("gate").out
    define(project, 1, baseline_trials=5, on_inconclusive="fail")
    assert project("gate", "--json", code=3).gate["verdict"] == "inconclusive"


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
    # Only that case was run again, and its reruns do not count towards the mean.
    assert gate["trials"] == 39 + gate["cases"][0]["after"]["trials"]
    assert gate["evidence"]["change"] >= -1 / 40


def test_the_verdict_explains_itself(project):
    baselined(project, 30, c0="YN")
    scripts(project, c0="YN", **{f"c{n}": "NY" if n % 2 else "YN" for n in range(1, 21)})
    report = project("gate", code=3).out
    for words in ("worse", "flaky     `c0`", "(95%: -0.", "can see   a drop of", "trials scored"):
        assert words in report
    assert "more than chance explains" in report


def test_a_case_that_cannot_be_proved_broken_is_not_a_pass(project):
    baselined(project, 200, {"max_trials": 3, "baseline_trials": 4}, c1="YYNY")
    scripts(project, c1="N")
    gate = judged(project, "inconclusive")
    assert gate["trials"] == 202 and "`max_trials`" in gate["findings"][0]["message"]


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
    assert "baseline has too few trials" in project("gate").out
    scripts(project, **{f"c{n}": "N" for n in range(5)})
    judged(project, "fail")


def test_a_case_can_ask_for_more_trials(project):
    project.define(
        [*cases(60)[1:], cases(1)[0] | {"min_trials": 12}], AGENT, gate={"deterministic": False}
    )
    scripts(project)
    project("baseline", "update")
    assert (held(project)["c0"]["trials"], held(project)["c1"]["trials"]) == (12, 10)
    assert judged(project, "pass")["trials"] == 59 + 12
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
    project.define(cases(1), agent, gate=gate)
    project("baseline", "update")
    for arguments in ([], [], ["--seed", 5], ["--seed", 5]):
        assert project("gate", "--json", *arguments).gate["trials"] == 3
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


def test_timings_are_stored_only_for_a_rule_that_uses_them(project):
    baselined(project, 2)
    define(project, 2, max_latency_growth=1000)
    assert "refresh it" in project("gate", code=2).out
    project("baseline", "update")
    assert held(project)["c0"]["usage"]["latency"]["mean"] > 0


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


@pytest.mark.parametrize(
    "gate",
    [
        {"min_pass_hat_k": {"5": 0.5}, "max_trials": 4},
        {"min_pass_at_k": {"two": 0.5}},
        {"min_stability_runs": 2, "deterministic": True},
        {"baseline_trials": 0},
    ],
)
def test_a_rule_cannot_need_more_trials_than_are_run(project, gate):
    define(project, 1, **gate)
    assert "bad-value" in project("validate", code=1).err


def test_a_refresh_keeps_what_it_measured_even_if_that_is_worse(project):
    baselined(project, 2)
    scripts(project, c0="YN")
    project("baseline", "update")
    assert held(project)["c0"]["passes"] == 5


def test_a_baseline_can_grow_while_its_target_is_unchanged(project):
    baselined(project, 3, c0="YYN")
    first = held(project)
    define(project, 4)
    (diff,) = project("baseline", "update", "--new-cases", "--json").json["baselines"]
    assert (diff["trials"], changes(diff)) == (10, {"c3": "added"})
    assert {id: held(project)[id] for id in first} == first

    project("baseline", "update", "--add-trials", 5)
    grown = held(project)
    define(project, 4, baseline_trials=15)
    project("baseline", "update")
    for id, case in held(project).items():
        tokens = grown[id]["usage"].pop("tokens")
        assert case["usage"].pop("tokens") == pytest.approx(tokens, rel=1e-5)
        assert case == grown[id]

    project.edit("agent.py", "boom", "bang")
    for flags in (["--new-cases"], ["--add-trials", 1]):
        assert "`code:agent.py` edited" in project("baseline", "update", *flags, code=1).err


def test_an_honest_refresh_needs_no_acceptance_and_a_worse_one_does(project):
    baselined(project, 40, c0="YYN", c1="YN")
    project.commit()
    scripts(project, c0="YN", c1="YNN")
    project("baseline", "update")
    judged(project, "pass", "--base", "HEAD")

    scripts(project, c2="N")
    project("baseline", "update")
    scripts(project)
    assert verdicts(judged(project, "fail", "--base", "HEAD"))["acceptance"] == "fail"
    project.git("checkout", "baselines")
    for loosened in ({"false_alarm_rate": 0.001}, {"drop_to_catch": 0.5}, {"max_trials": 2}):
        define(project, 40, **loosened)
        judged(project, "fail", "--base", "HEAD")


def test_compare_pairs_cases_and_gives_the_exact_chance(project):
    baselined(project, 50, {"deterministic": True})
    scripts(project, **{f"c{n}": "N" for n in range(6)})
    run = project.run(env={"TOKENS": "0"}).json["id"]
    result = project("compare", "check", run, "--json").json
    score, _, tokens, *_ = result["differences"]
    assert (score["change"], score["p_value"]) == (-0.12, pytest.approx(1 / 64))
    assert score["low"] < -0.12 < score["high"] < 0
    assert changes(result) == {f"c{n}": "worse" for n in range(6)}
    assert (tokens["before"], tokens["after"], tokens["change"]) == (100, None, None)

    # The sign follows the order given, whatever the sides are called.
    back = project("compare", "latest", "baselines/check.json", "--json").json
    assert back["differences"][0]["change"] == 0.12
    assert "score 1.000 0.880 -0.120" in " ".join(project("compare", "check", run).out.split())


def test_compare_with_the_best_run_of_the_same_cases(project):
    define(project, 4)
    scripts(project)
    assert "no finished run" in project("compare", "--best", code=1).err
    smoke = project.run("--limit", 1).json["id"]
    ids = []
    for failing in ({"c0": "N"}, {"c0": "N", "c1": "N"}, {"c0": "N", "c1": "N", "c2": "N"}):
        scripts(project, **failing)
        ids.append(project.run("--trials", 3, env={"TOKENS": f"{len(ids) + 1}00"}).json["id"])
    result = project("compare", "--best", "--json").json
    assert (result["before"]["name"], result["after"]["name"]) == (f"run {ids[0]}", f"run {ids[2]}")
    tokens = result["differences"][2]
    assert tokens["low"] < tokens["change"] == 200 < tokens["high"]

    assert project("compare", smoke, "latest", "--json").json["paired_cases"] == 1
    project("compare", "check", "latest", code=2)
    project("compare", "nothing", "latest", code=1)
    project("compare", "latest", code=1)
    scripts(project, c0="?")
    project.run(code=2)
    project("compare", ids[0], "latest", code=2)


def test_power(project):
    define(project, 12)
    project("power", code=2)
    baselined(project, 12, **{f"c{n}": "YN" for n in range(8)})
    second = "---\nkind: Gate\nid: other\ntarget: bot\neval: suite\nfalse_alarm_rate: 0.1\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + second)
    power = project("power", "check", "--pull-requests", 40, "--json").gate
    now, more_cases, *_ = power["options"]
    caught = [each["caught"] for each in power["drops"]]
    assert caught == sorted(caught) and caught[0] < 0.5 < caught[-1]
    assert (power["flaky_cases"], power["catches_broken_case"]) == (8, 1)
    assert more_cases["catches_drop"] > now["catches_drop"]
    assert now["cost"] == pytest.approx(now["trials"] * 0.01, rel=0.01)
    assert (
        "12.7% for the project's 2 together" in project("power", "check", "--pull-requests", 2).out
    )


def pass_hat_k(project, outcomes):
    define(project, len(outcomes))
    scripts(project, **{f"c{n}": script for n, script in enumerate(outcomes)})
    found = project.run("--trials", 4).json["summary"]["pass_hat_k"]
    return [round(found[f"{k}"], 3) for k in (1, 2, 3, 4)]


def test_pass_hat_k_of_the_tau_bench_profile(project):
    tasks = zip(range(5), (14, 12, 10, 4, 10), strict=True)
    outcomes = ["Y" * passes + "N" * (4 - passes) for passes, count in tasks for _ in range(count)]
    assert pass_hat_k(project, outcomes) == [0.420, 0.273, 0.220, 0.200]
    shown = project("run", "bot", "suite", "--trials", 4).out
    assert "pass^k    1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200" in shown


def test_pass_hat_k_of_the_published_tau_bench_outcomes(project):
    outcomes = defaultdict(str)
    with public_data("outcomes/tau-airline-gpt-4o.csv").open() as file:
        for row in csv.DictReader(file):
            outcomes[row["task_id"]] += "Y" if float(row["reward"]) else "N"
    assert pass_hat_k(project, list(outcomes.values())) == [0.420, 0.273, 0.220, 0.200]
