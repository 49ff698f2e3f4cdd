"""Noise in a refreshed baseline is not taken for a lowered bar."""

from scripted import baselined, define, judged, scripts, verdicts


def test_an_honest_refresh_needs_no_acceptance_and_a_worse_one_does(project):
    baselined(project, 40, c0="YYN", c1="YN")
    project.commit()
    scripts(project, c0="YN", c1="YNN")
    project("baseline", "update")
    judged(project, "pass", "--base", "HEAD")

    scripts(project, c2="N")
    project("baseline", "update")
    scripts(project)
    assert verdicts(judged(project, "fail", "--base", "HEAD"))["acceptance"] == "fail"
    project.git("checkout", "baselines")
    for loosened in ({"false_alarm_rate": 0.001}, {"drop_to_catch": 0.5}, {"max_trials": 2}):
        define(project, 40, **loosened)
        judged(project, "fail", "--base", "HEAD")
