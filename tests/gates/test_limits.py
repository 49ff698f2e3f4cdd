"""Floors and ceilings of the default gate, through the command line."""

import json

from scripted import baselined, cases, define, held, judged, verdicts

# Its tokens are noisy. They follow the trial's number, so that a test repeats exactly.
SPENDER = """
    import random
    FACTOR = 1
    def answer(input, context):
        noise = random.Random(f"{input} {context.trial} {FACTOR}").lognormvariate(0, 0.6)
        usage = {"input_tokens": round(1000 * FACTOR * noise), "output_tokens": 0}
        return {"output": "one two", "usage": usage}
"""


def message(gate, rule):
    return next(found["message"] for found in gate["findings"] if found["rule"] == rule)


def test_noisy_tokens_size_the_baseline_and_their_growth_is_blocked(project):
    project.define(cases(15), SPENDER, gate={"deterministic": False, "max_tokens_growth": 0.2})
    project("baseline", "update")
    assert 20 < held(project)["c0"]["trials"] < 50
    gate = judged(project, "pass")
    assert gate["trials"] <= 200
    assert message(gate, "max_tokens_growth").endswith("at most +20.0%; +30.0% is ruled out")

    project.edit("agent.py", "FACTOR = 1", "FACTOR = 2")
    assert verdicts(judged(project, "fail"))["max_tokens_growth"] == "fail"


def test_an_inflated_deviation_in_the_baseline_hides_no_growth(project):
    baselined(project, 10, {"max_tokens_growth": 0.2, "max_trials": 20})
    baseline = json.loads(project.read("baselines/check.json"))
    for case in baseline["cases"].values():
        case["usage"]["tokens"]["sd"] = 1e6
    project.write("baselines/check.json", json.dumps(baseline))
    gate = project("gate", "--json", code=3, env={"TOKENS": "150"}).gate
    assert verdicts(gate)["max_tokens_growth"] == "inconclusive"


def test_bounds_that_a_steady_agent_exactly_meets_pass(project):
    limits = {"min_average_score": 1, "max_average_steps": 1, "max_cost_growth": 0}
    baselined(project, 5, limits | {"max_average_score_stddev": 0, "max_average_latency": 5})
    gate = judged(project, "pass")
    assert gate["trials"] <= 250
    assert message(gate, "min_average_score").endswith("at least 1.000; 0.950 is ruled out")


def test_a_floor_on_one_case_is_settled_when_many_are_added(project):
    baselined(project, 1, {"min_average_score": 1, "drop_to_catch": 0.2})
    base = project.commit()
    define(project, 12, min_average_score=1, drop_to_catch=0.2)
    project("baseline", "update", "--new-cases")
    gate = judged(project, "pass", "--base", base)
    assert (
        "on the 1 case that the base commit has, the mean score is 1.000, "
        "and must be at least 1.000; 0.800 is ruled out"
    ) in [found["message"] for found in gate["findings"]]
