"""The results that a user's own scorer may give."""

import json

from echoing import ECHO


def test_what_a_scorer_may_return(project):
    code = """
        import os
        def given(trial, case):
            if case.metadata["result"] == "crash": os._exit(1)
            return case.metadata["result"] if trial.output else 1 / 0
    """
    project.write("mine.py", code)
    full = {
        "value": 0.4,
        "passed": True,
        "reason": "Fine",
        "provenance": "human",
        "parts": {"a": 0.5},
    }
    results = [True, 0.9, full, 2, None, {"valeu": 1}, {"reason": "?"}, "crash"]
    cases = [
        {"id": str(n), "input": "x", "metadata": {"result": each}} for n, each in enumerate(results)
    ]
    project.define(cases, ECHO, eval={"checks": {"python": "mine:given"}})
    trials = project.trials(code=2)
    assert [trial["status"] for trial in trials] == ["passed", "failed", "passed", *["unknown"] * 5]
    assert trials[2]["scores"][0]["provenance"] == "human"
    assert project.run("--case", "2").cases["2"]["metrics"] == {"given": 0.4, "given.a": 0.5}
    assert "ZeroDivisionError" in project("scorer", "lint", code=3).out
    assert "provenance" in json.dumps(project("scorer", "schema").json)
