"""A corrected check leaves old baselines current, and is named where it changes their results."""

import json

import pytest

from answering import judged
from support import completion

AGENT = """
def answer(route):
    return {"output": "booked", "tool_calls": [{"name": "book", "arguments": {"route": route}}]}
"""
CALLS = [{"name": "book", "arguments": {"route": "London to Paris"}}]
RIGHT = {"id": "right", "input": "London to Paris", "expected": "booked", "expected_calls": CALLS}
SWAPPED = RIGHT | {"id": "swapped", "input": "Paris to London"}


def commit_old_baseline(project, cases, **gate):
    """Commit the baseline of release 0.1.0, whose loose text passed every case here."""
    project.define(cases, AGENT, gate=gate)
    project("baseline", "update")
    pass_every_case_as_release_0_1(project)
    return project.commit()


def pass_every_case_as_release_0_1(project):
    baseline = json.loads(project.read("baselines/check.json"))
    del baseline["metering"]
    for case in baseline["cases"].values():
        case.pop("errors", None)
        case["passes"] = case["trials"]
        case["scores"] = [[1, case["trials"]]]
        case["metrics"] = dict.fromkeys(case["metrics"], 1)
    project.write("baselines/check.json", json.dumps(baseline))


def notes(gate):
    return [found["message"] for found in gate["findings"] if found["rule"] == "corrected_check"]


@pytest.mark.parametrize("deterministic", [True, False])
def test_the_gate_names_the_check_and_a_refresh_that_works(project, deterministic):
    base = commit_old_baseline(project, [RIGHT, SWAPPED], deterministic=deterministic)
    # The old agent gets the new grades too, so a statistical gate does not blame the change.
    change, remedy = notes(judged(project, 3 if deterministic else 0, "--base", base))
    assert "`trajectory` now compares text in arguments by value" in change
    assert change.endswith("that may explain `swapped`")
    assert "`gatewright baseline update check`" in remedy
    assert ("--accept" in remedy) == deterministic

    project("baseline", "update", "check", "--accept", "A check was corrected", "--base", base)
    assert notes(judged(project, 0, "--base", base)) == []


def test_the_gate_explains_a_reply_that_has_only_thoughts(project):
    thinker = {"id": "thinker", "input": "<think>booked, or", "expected": "booked"}
    plain = thinker | {"id": "plain", "input": "booked"}
    project.define([plain, thinker], "answer = lambda text: text", gate={"deterministic": True})
    project("baseline", "update")
    pass_every_case_as_release_0_1(project)
    change, _ = notes(judged(project, 3))
    assert change.endswith("thoughts alone are no answer; that may explain `thinker`")


def store_as_release_0_1(project):
    """Make the one stored run that of release 0.1.0, which passed every check."""
    (file,) = project.root.glob(".gatewright/runs/*/trials.jsonl")
    trials = [json.loads(line) for line in file.read_text().splitlines()]
    for trial in trials:
        del trial["tools_visible"]
        trial |= {"status": "passed", "score": 1}
        for score in trial["scores"]:
            score |= {"passed": True, "value": 1}
    file.write_text("".join(json.dumps(trial) + "\n" for trial in trials))


@pytest.mark.parametrize("command", [["rescore"], ["run", "bot", "suite", "--resume"]])
def test_old_trials_get_todays_checks_and_the_judge_only_new_questions(project, server, command):
    server.reply = lambda body: completion('{"reason": "No.", "pass": false}')
    agent = """
def answer(text):
    return {"output": text, "structured_output": {"n": 1} if text == "structured" else None}
"""
    cases = [
        {"id": "article", "input": "C, a whale", "expected": "A"},
        {"id": "marked", "input": "leak", "checks": [{"regex": "hunter"}]},
        {"id": "same", "input": "plain", "rubric": ["Polite"]},
        {"id": "structured", "input": "structured", "rubric": ["Polite"]},
    ]
    judge = {"model": {"name": "judge", "base_url": server.url}}
    project.define(cases, agent, eval={"judge": judge})
    project("run", "bot", "suite")
    store_as_release_0_1(project)
    (file,) = project.root.glob(".gatewright/runs/*/trials.jsonl")
    file.write_text(file.read_text().replace('"output": "leak"', '"output": "[DB_PASSWORD]"'))
    server.requests.clear()

    results = project(*command, "--json").json["cases"]
    passes = {case["id"]: case["passes"] for case in results}
    assert passes == {"article": 0, "marked": 1, "same": 1, "structured": 0}
    assert len(server.requests) == 1


def test_an_old_baseline_whose_results_hold_stays_current(project):
    base = commit_old_baseline(project, [RIGHT])
    assert judged(project, 0, "--base", base)["findings"] == []
    assert "unchanged" in project("baseline", "update").out


def test_the_noise_of_a_flaky_agent_is_not_put_down_to_a_correction(project):
    agent = "answer = lambda text, context: 'no' if (text, context.trial) == ('0', 1) else 'yes'"
    cases = [{"id": f"c{number}", "input": str(number), "expected": "yes"} for number in range(30)]
    project.define(cases, agent, gate={"deterministic": False, "baseline_trials": 10})
    project("baseline", "update")
    pass_every_case_as_release_0_1(project)
    gate = judged(project, 0)
    assert [case["change"] for case in gate["cases"]] == ["flaky"]
    assert notes(gate) == []


def test_a_changed_agent_is_not_excused_by_a_correction(project):
    base = commit_old_baseline(project, [RIGHT])
    project.edit("agent.py", "booked", "refused")
    assert notes(judged(project, 3, "--base", base)) == []
