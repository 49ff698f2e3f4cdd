"""A corrected check leaves old baselines current, and is named where it changes their results."""

import json

import pytest

from answering import judged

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
    baseline = json.loads(project.read("baselines/check.json"))
    del baseline["metering"]
    for case in baseline["cases"].values():
        case["passes"] = case["trials"]
        case["scores"] = [[1, case["trials"]]]
        case["metrics"] = dict.fromkeys(case["metrics"], 1)
    project.write("baselines/check.json", json.dumps(baseline))
    return project.commit()


def notes(gate):
    return [found["message"] for found in gate["findings"] if found["rule"] == "corrected_check"]


@pytest.mark.parametrize("deterministic", [True, False])
def test_the_gate_names_the_check_and_a_refresh_that_works(project, deterministic):
    base = commit_old_baseline(project, [RIGHT, SWAPPED], deterministic=deterministic)
    change, remedy = notes(judged(project, 3, "--base", base))
    assert "`trajectory` now compares text in arguments by value" in change
    assert change.endswith("that may explain `swapped`")
    assert "`gatewright baseline update check`" in remedy and "--accept" in remedy

    project("baseline", "update", "check", "--accept", "A check was corrected", "--base", base)
    assert notes(judged(project, 0, "--base", base)) == []


def test_an_old_baseline_whose_results_hold_stays_current(project):
    base = commit_old_baseline(project, [RIGHT])
    assert judged(project, 0, "--base", base)["findings"] == []
    assert "unchanged" in project("baseline", "update").out


def test_a_changed_agent_is_not_excused_by_a_correction(project):
    base = commit_old_baseline(project, [RIGHT])
    project.edit("agent.py", "booked", "refused")
    assert notes(judged(project, 3, "--base", base)) == []
