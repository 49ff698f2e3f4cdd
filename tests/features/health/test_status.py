"""The next steps that `gatewright status` names."""

import pytest

from gatewright.features.health.status import GateStatus, LastRun, next_step


def last_run(verdict, is_current=True):
    return LastRun(id="r", smoke=False, is_current=is_current, score=1, verdict=verdict)


@pytest.mark.parametrize(
    ("state", "step"),
    [
        ({}, None),
        ({"unapproved": "it is a draft", "baseline": "missing"}, "evals review e"),
        ({"baseline": "missing"}, "baseline update g"),
        ({"baseline": "damaged"}, "baseline update g"),
        ({"baseline": "stale", "last_run": last_run("fail")}, "baseline update g"),
        ({"last_run": last_run("fail"), "novel_routes": ["a"]}, "diagnose g"),
        ({"last_run": last_run("unknown")}, "diagnose g"),
        ({"last_run": last_run("pass"), "novel_routes": ["a"]}, "path-compare r"),
        ({"last_run": last_run("pass")}, None),
        ({"last_run": last_run("fail", is_current=False)}, "gate g"),
        ({"last_run": last_run(None, is_current=False)}, None),
        ({"baseline": "drifted"}, "gate g"),
        ({"baseline": "drifted", "last_run": last_run(None)}, "gate g"),
        ({"baseline": "drifted", "last_run": last_run("pass")}, "promote g"),
        ({"baseline": "drifted", "last_run": last_run("pass", is_current=False)}, "gate g"),
    ],
)
def test_the_next_step_is_the_most_urgent_one(state, step):
    in_order = {
        "baseline": "current",
        "unapproved": None,
        "last_run": None,
        "is_measured": True,
        "novel_routes": [],
    }
    status = GateStatus(id="g", target="t", eval="e", **(in_order | state))
    assert next_step(status) == (f"gatewright {step}" if step else None)


def test_status_names_what_ci_would_miss(doubler):
    doubler.git("rm", "-q", "--cached", "baselines/check.json")
    steps = ["gatewright compile", "git add baselines/check.json"]
    assert doubler("status", "--json").json["next_steps"] == steps
    doubler("compile")
    doubler.commit()
    assert "Nothing is left" in doubler("status").out
