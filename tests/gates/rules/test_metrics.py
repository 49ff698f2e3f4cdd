"""Floors and limits on any metric that a scorer reports."""

import pytest

from answering import judged


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("rule", ["min_metrics", "max_metric_drops"])
def test_any_metric_can_be_gated(project, deterministic, rule):
    """The cases fail before and after, and the part that falls hardly moves their score."""
    code = (
        "answer = lambda n: {'output': 'no', 'tool_calls': [{'name': 'f', 'arguments': {'n': n}}]}"
    )
    cases = [
        {"input": n, "expected": "yes", "expected_calls": [{"name": "f", "kwargs": {"n": n}}]}
        for n in range(8)
    ]
    gate = {"deterministic": deterministic, "tolerance": 0.9 if deterministic else 0.02}
    gate[rule] = {"trajectory.argument_fidelity": 0.8 if rule == "min_metrics" else 0.2}
    project.define(cases, code, eval={"weights": {"expected": 100}}, gate=gate)
    project("baseline", "update")
    judged(project, 0)
    project.edit("agent.py", "'n': n", "'n': n % 2")
    assert rule in [f["rule"] for f in judged(project, 3)["findings"] if f["verdict"] == "fail"]
    project.edit("gatewright.yaml", "argument_fidelity", "argument_fidelty")
    assert "no trial was scored on it" in project("gate", code=None).out
