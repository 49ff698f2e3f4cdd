"""Rules of a gate that its number of trials cannot meet are refused."""

import pytest

from scripted import define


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
