"""`gatewright power`."""

import numpy as np
import pytest

from gatewright.features.power.likely_agent import likely_pass_rates
from gatewright.gates.stats.samples import Moments
from scripted import baselined, define


def test_a_larger_drop_is_cheaper_to_catch(project):
    define(project, 12)
    project("power", code=2)
    baselined(project, 12, {"drop_to_catch": 0.2}, **{f"c{n}": "YN" for n in range(8)})
    second = "---\nkind: Gate\nid: other\ntarget: bot\neval: suite\nfalse_alarm_rate: 0.1\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + second)
    power = project("power", "check", "--pull-requests", 10, "--json").gate
    now, smaller, *_, larger = power["options"]
    assert [each["drop_to_catch"] for each in power["options"]] == [0.2, 0.1, 0.3, 0.4, 0.6]
    for price in ("baseline_trials", "trials_on_drop"):
        assert smaller[price] > now[price] > larger[price]
    assert smaller["trials"] > 2 * now["trials"]
    assert all(each["false_alarms"] < 0.2 < 0.7 < each["catches_drop"] for each in power["options"])
    assert (power["flaky_cases"], power["catches_broken_case"], power["warning"]) == (8, 1, None)
    assert now["cost"] == pytest.approx(now["trials"] * 0.01, rel=0.01)
    assert (
        "12.7% for the project's 2 together" in project("power", "check", "--pull-requests", 1).out
    )


def test_limits_count_and_a_small_baseline_is_named(project):
    baselined(project, 4, {"baseline_trials": 4}, c0="Yh", c1="YhN")
    define(project, 4, drop_to_catch=0.2, max_average_tokens=50, max_average_latency=9)
    power = project("power", "--pull-requests", 2, "--json").gate
    assert power["options"][0]["false_alarms"] == 1
    assert "gatewright baseline update check --add-trials" in power["warning"]


@pytest.mark.exhaustive
def test_no_trials_are_advised_for_traces(project):
    project.write("t.jsonl", '{"case": "c", "messages": [{"role": "assistant", "content": "yes"}]}')
    suite = [{"id": "c", "input": "c", "expected": "yes"}]
    agent = {"adapter": "traces", "traces": "t.jsonl"}
    project.define(suite, agent=agent, gate={"deterministic": False})
    project("baseline", "update")
    assert "only its traces" in project("power", "--pull-requests", 1, "--json").gate["warning"]


def test_a_case_that_always_passed_may_still_fail():
    def rates(*passes):
        trials = np.arange(10) < np.array(passes)[:, None]
        return likely_pass_rates(Moments.of(trials.astype(float)))

    assert 0.98 < rates(10, 10, 10, 10)[0] < 1
    assert 0.8 < rates(10, 8, 9, 7, 9, 8)[0] < 0.92
    always, never, *_ = rates(10, 0, 10, 0, 5)
    assert 0.95 < always < 1 and never == pytest.approx(1 - always)
