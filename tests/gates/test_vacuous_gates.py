"""A gate that cannot fail never passes."""

import pytest

from scripted import baselined, define, judged, scripts

WRONG = {"c0": "N", "c1": "N", "c2": "N"}
ALLOWS_ALL = {"deterministic": True, "tolerance": 1, "max_regressed_cases": 3}


@pytest.mark.parametrize("deterministic", [False, True])
def test_a_baseline_that_passes_nothing_is_unknown_until_it_is_mended(project, deterministic):
    define(project, 3, deterministic=deterministic, max_average_tokens=200)
    scripts(project, **WRONG)
    assert "no wrong answer can fail this gate" in project("baseline", "update").out
    base = project.commit()
    judged(project, "unknown")
    judged(project, "fail", env={"TOKENS": "900"})

    scripts(project)
    gate = judged(project, "unknown", "--base", base)
    assert "`gatewright baseline update check`" in gate["findings"][0]["message"]
    project("baseline", "update")
    judged(project, "pass", "--base", base)


def test_partial_credit_can_be_lost(project):
    baselined(project, 3, {"deterministic": True}, **dict.fromkeys(WRONG, "h"))
    judged(project, "pass")
    scripts(project, **WRONG)
    judged(project, "fail")


@pytest.mark.parametrize(("floor", "verdict"), [(0.5, "pass"), (0, "unknown")])
def test_a_floor_can_fail_whatever_the_baseline(project, floor, verdict):
    baselined(project, 3, {"deterministic": True, "min_average_score": floor}, **WRONG)
    scripts(project)
    judged(project, verdict)


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({}, "unknown"),
        ({"max_regressed_cases": 2}, "pass"),
        ({"tolerance": 0.9}, "pass"),
        ({"max_tokens_growth": 0.2}, "pass"),
    ],
)
def test_rules_that_allow_everything(project, keys, verdict):
    baselined(project, 3, ALLOWS_ALL | keys)
    judged(project, verdict)
