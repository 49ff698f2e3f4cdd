"""A case's `min_trials` is honoured by every gate, or else refused."""

import json

import pytest

from scripted import AGENT, cases, held, judged, scripts, verdicts


def define(project, min_trials, **gate):
    first, second = cases(2)
    project.define([first | {"min_trials": min_trials}, second], AGENT, gate=gate)
    scripts(project)


def trials_by_case(project, gate):
    run = json.loads(project.read(f"{gate['run']}/run.json"))
    return [case["trials"] for case in run["cases"].values()]


def test_a_deterministic_gate_runs_them_all(project):
    define(project, 1)
    project("baseline", "update")
    define(project, 20)
    assert trials_by_case(project, judged(project, "pass")) == [20, 1]
    project("baseline", "update")
    assert [case["trials"] for case in held(project).values()] == [20, 1]

    scripts(project, c0="Y" * 19 + "N")
    assert verdicts(judged(project, "fail"))["max_regressed_cases"] == "fail"


def test_a_statistical_gate_that_sizes_itself_runs_them_all(project):
    define(project, 200, deterministic=False)
    project("baseline", "update")
    assert [case["trials"] for case in held(project).values()] == [200, 30]
    assert trials_by_case(project, judged(project, "pass"))[0] == 200


@pytest.mark.parametrize("command", ["validate", "gate"])
def test_more_than_max_trials_are_refused(project, command):
    define(project, 20, deterministic=False, max_trials=19)
    refusal = " ".join(project(command, code=1).text.split())
    assert "gatewright.yaml:21:16" in refusal
    assert "`c0` has `min_trials: 20`, and the gate runs at most 19 trials" in refusal
    assert "raise `max_trials` to 20" in refusal


def test_a_replay_that_has_fewer_passes_and_says_so(project, server):
    case = {"id": "tea", "input": "tea", "expected": "tea"}
    project.define([case], agent=server.agent(), gate={"mode": "replay"})
    project("baseline", "update", "--mode", "live")
    project.define([case | {"min_trials": 3}], agent=server.agent(), gate={"mode": "replay"})
    gate = judged(project, "pass")
    assert (gate["trials"], verdicts(gate)["min_trials"]) == (1, "pass")

    project("baseline", "update", "--mode", "live", "--record")
    gate = judged(project, "pass")
    assert gate["trials"] == 3
    assert "min_trials" not in verdicts(gate)
