"""A new baseline comes with every warning that applies."""


def test_too_few_trials_do_not_hide_a_dropped_acceptance(project):
    cases = [{"id": "a", "input": "a", "expected": "a"}]
    project.define(cases, "answer = lambda text: text", gate={"deterministic": False})
    project("baseline", "update")
    project.commit()
    project("baseline", "update", "check", "--accept", "It is meant", "--base", "HEAD")
    project.run("--trials", 3)

    warning = project("promote", "--json").json["baseline"]["warning"]

    assert "acceptance is dropped" in warning
    assert "--add-trials 57" in warning


def test_a_warning_of_the_run_does_not_hide_a_dropped_acceptance(project):
    cases = [{"id": "a", "input": "a", "expected": "a"}]
    project.define(cases, "answer = lambda text: text")
    project("baseline", "update")
    project.commit()
    project("baseline", "update", "check", "--accept", "It is meant", "--base", "HEAD")
    project.write("agent.py", "answer = lambda text: text.upper()")

    result = project("baseline", "update", "--record", "--json")

    (baseline,) = result.json["baselines"]
    assert "acceptance is dropped" in baseline["warning"]
    assert "recorded" in baseline["warning"]
