"""The verdicts of deterministic gates, through the command line."""

import pytest

from answering import (
    CASES,
    answers,
    baselined,
    changes,
    judged,
    redefine,
    rules,
)


def test_a_gain_elsewhere_does_not_hide_a_regression(project):
    baselined(project, a="no")
    answers(project, b="no")
    assert changes(judged(project, 3)) == {"b": "regressed", "a": "improved"}


def test_a_failing_case_may_go_on_failing_and_a_gain_asks_for_a_refresh(project):
    baselined(project, a="no")
    assert judged(project, 0)["findings"] == []
    answers(project)
    assert "gatewright baseline update check" in project("gate").out


def test_a_check_of_no_weight_still_guards_its_case(project):
    case = CASES[0] | {"checks": {"forbidden_terms": "damn"}, "weights": {"forbidden_terms": 0}}
    baselined(project, [case])
    answers(project, a="yes damn")
    judged(project, 3)


@pytest.mark.parametrize(
    ("rule", "before", "after", "failing"),
    [
        ({"min_average_score": 0.8}, {"a": "no"}, {"a": "no"}, ["min_average_score"]),
        ({"must_pass_tags": ["safety"]}, {"a": "no"}, {"a": "no"}, ["must_pass_tags"]),
    ],
)
def test_optional_rules(project, rule, before, after, failing):
    baselined(project, [CASES[0] | {"tags": ["safety"]}, *CASES[1:]], rule, **before)
    answers(project, **after)
    assert rules(judged(project, 3 if failing else 0)) == failing


@pytest.mark.exhaustive
def test_unscored_cases_inflate_nothing(project):
    baselined(project)
    before = project.read("baselines/check.json")
    answers(project, b="down", c="down", d="down")
    report = project("gate", code=2).out
    assert "1 of 4 trials scored" in report and "1.000 → unknown" in report
    project("baseline", "update", code=2)
    assert project.read("baselines/check.json") == before

    redefine(project, gate={"min_coverage": 0.25})
    judged(project, 0)
    project("baseline", "update", code=2)


def test_a_regression_wins_over_an_unknown_and_an_error_is_a_failure(project):
    baselined(project)
    answers(project, a="crash", b="down")
    gate = judged(project, 3)
    assert changes(gate) == {"a": "regressed", "b": "unknown"}
    assert (gate["summary"]["errors"], gate["summary"]["unknown"]) == (1, 1)
    answers(project, **dict.fromkeys("abcd", "crash"))
    judged(project, 2)


def test_an_agent_that_stops_reporting_its_tools_is_not_cleared_of_calling_one(project):
    agent = "def answer(x): return {'output': 'yes', 'tool_calls': []}"
    project.define([CASES[0] | {"checks": {"forbidden_tools": "delete"}}], agent)
    project("baseline", "update")
    project.edit("agent.py", "'tool_calls': []", "'tools_used': ['delete']")
    assert rules(judged(project, 2), "unknown") == ["forbidden_tools"]


def test_a_case_that_stops_passing_has_regressed_however_little_its_score_falls(project):
    terms = [f"term{number}" for number in range(100)]
    cases = [{"id": "all", "input": "x", "checks": [{"required_terms": terms}]}]
    project.define(cases, f"answer = lambda text: {' '.join(terms)!r}", gate={"tolerance": 0.5})
    project("baseline", "update")
    project.edit("agent.py", "term57 ", "")
    (case,) = project("gate", "--json", code=3).gate["cases"]
    assert (case["change"], case["after"]["score"]) == ("regressed", 0.99)
