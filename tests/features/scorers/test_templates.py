"""From `gatewright scorer template` to a scorer that is linted and gated."""

from echoing import ECHO, REPLY


def test_a_scorer_of_ones_own(project):
    project.write("scorers.py", project("scorer", "template").out)
    check = {"python": {"entrypoint": "scorers:brevity", "settings": {"most_words": 2}}}
    cases = [{"id": "long", "input": "a b c d"}, {"id": "short", "input": "a"}]
    project.define(cases, ECHO, eval={"checks": check})
    assert [(t["score"], t["status"]) for t in project.trials()] == [(0.5, "failed"), (1, "passed")]
    assert "0 errors, 0 warnings" in project("scorer", "lint").out
    project("baseline", "update")
    project.edit("scorers.py", "0 < words <= most_words", "True")
    assert "scorer `brevity` edited" in project("gate", code=3).out
    assert "passed every answer" in project("scorer", "lint").out
    for kind, name in (("trajectory", "no_errors"), ("dialogue", "moves_on")):
        project.write("scorers.py", project("scorer", "template", "--kind", kind).out)
        project.define([{"input": REPLY, "checks": {"python": f"scorers:{name}"}}])
        assert project.trials()[0]["status"] == "passed"
