"""`--dry-run` shows what a baseline or a check that sizes itself may cost, and runs nothing."""

import pytest

from scripted import baselined, define, judged, scripts

NOISY = {f"c{n}": "YYYYNYYYYY" for n in range(8)}


def forecast(project, *command):
    (plan,) = project(*command, "--dry-run", "--json").json["plans"]
    return plan


def trials_of(plan):
    return [outlook["trials"] for outlook in plan["outlooks"]]


def test_a_baseline_goes_by_the_noise_of_the_last_one(project):
    define(project, 8)
    scripts(project, **NOISY)
    assert trials_of(forecast(project, "baseline", "update")) == [80, 336, 1008]
    assert not (project.root / ".gatewright/runs").exists()

    project("baseline", "update")
    plan = forecast(project, "baseline", "update")
    assert (plan["trials"], plan["likely_trials"], plan["most_trials"]) == (80, 360, 1008)
    assert plan["cost"] == pytest.approx(3.6) and plan["seconds"] > 0
    assert forecast(project, "baseline", "update", "--resume")["likely_trials"] == 0
    assert forecast(project, "baseline", "update", "--add-trials", 2)["most_trials"] == 16

    shown = project("baseline", "update", "--dry-run", "--budget-cost", 2).out
    assert "the budget for cost, 2, ends after about 200 trials" in shown


def test_a_check_shows_what_confirming_may_add(project):
    baselined(project, 8, **NOISY)
    plan = forecast(project, "gate")
    least, unchanged, dropped, most = trials_of(plan)
    assert least == 8 and 50 < unchanged < 250 < dropped < most == 2000 + 2 * 1600 + 2 * 8 * 150
    assert plan["outlooks"][-1]["cost"] == pytest.approx(76)
    assert least <= judged(project, "pass")["trials"] <= most

    define(project, 8, control=False)
    assert forecast(project, "gate")["most_trials"] == 2000
    define(project, 8, max_trials=30)
    assert forecast(project, "gate")["most_trials"] == 240


def test_a_check_is_forecast_by_the_base_commits_rules(project):
    baselined(project, 8, {"max_trials": 30})
    base = project.commit()
    define(project, 8, deterministic=True)
    assert forecast(project, "gate")["most_trials"] == 8
    assert forecast(project, "gate", "--base", base)["most_trials"] == 240


@pytest.mark.exhaustive
def test_the_most_includes_the_trials_of_a_suspect_case(project):
    baselined(project, 2, {"drop_to_catch": 0.9})
    project.commit()
    scripts(project, c0="N")
    most = forecast(project, "gate")["most_trials"]
    assert most == 2 * (64 + 2 * 10 + 2 * 150)
    assert judged(project, "fail")["trials"] <= most


@pytest.mark.exhaustive
def test_a_floor_takes_trials_without_a_baseline(project):
    define(project, 8, min_average_score=0.5)
    plan = forecast(project, "gate")
    assert (plan["likely_trials"], plan["most_trials"]) == (8, 2000)


@pytest.mark.exhaustive
def test_the_most_includes_the_pairs_of_a_prohibition(project):
    suite = [{"id": "c", "input": "c", "expected": "c", "checks": {"forbidden_terms": ["sorry"]}}]
    project.define(suite, "answer = lambda input: input", gate={"deterministic": False})
    project("baseline", "update")
    assert forecast(project, "gate")["most_trials"] == 2000 + 2 * 1600 + 2 * 1600
