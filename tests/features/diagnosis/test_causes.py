"""`gatewright diagnose` groups failures by their cause."""

from ..samples import DOUBLING


def test_failures_are_grouped_by_cause_and_the_weakest_step_is_named(project):
    code = """
    def answer(text, context):
        if text.startswith("crash"):
            raise KeyError(text)
        context.emit("tool", "search", error="timed out" if text == "slow" else None)
        return "no"
    """
    cases = [{"id": id, "input": id, "expected": "yes"} for id in ("crash1", "crash2", "slow")]
    project.define(cases, code)
    project.run()
    found = project("diagnose", "--json").json
    assert [(c["summary"], c["cases"]) for c in found["causes"]] == [
        ("error: KeyError: …, at agent.py:3", ["crash1", "crash2"]),
        ("the expected answer is missing", ["slow"]),
    ]
    assert found["weakest_step"] == {"name": "search", "failures": 1}
    assert "traceback" in project("propose", "--json").json["proposals"][0]["files"][0]["why"][0]


def test_diagnose_names_the_line_of_a_crash_and_ablate_an_agent_that_cannot_see_switches(project):
    code = "def answer(q):\n    return {'double 1': '2'}[q]\n"
    project.define(DOUBLING, code, agent={"tools": ["calculator"]})
    project.run()
    assert "error: KeyError: …, at agent.py:2" in project("diagnose").out
    assert "takes no `context`" in project("ablate", "bot", "suite", "--dry-run").err
