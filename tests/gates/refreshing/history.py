"""Merging refreshed baselines, and reading what they hold."""

import json

FILE = "baselines/check.json"
TEN_TRIALS = {"baseline_trials": 10}
ONE_FAILURE = "NYYYYYYYYY"

# Each case of a deterministic gate gets so many of its 100 terms, and spends so many tokens.
GRADED_AGENT = """
    import json
    def answer(input):
        settings = json.load(open("settings.json"))
        terms = " ".join(f"t{n}" for n in range(settings.get(input, 100)))
        usage = {"input_tokens": settings.get("tokens", 100), "output_tokens": 0}
        return {"output": terms, "usage": usage}
"""


def stored(project):
    return json.loads(project.read(FILE))


def lowered(project, base="main"):
    """Return what the files alone say of how the change lowers the bar."""
    return "; ".join(project("plan", "--json", "--base", base, code=None).gate["lowered"])


def merge(project):
    """Squash the change into `main`, and start the next one."""
    project.commit()
    if project.git("branch", "--show-current") != "main":
        project.git("checkout", "-q", "main")
        project.git("merge", "-q", "--squash", "change")
        project.commit()
    project.git("checkout", "-qB", "change")


def graded(project, gate=None, **settings):
    """Define a deterministic gate, and record its baseline."""
    checks = {"required_terms": [f"t{n}" for n in range(100)]}
    cases = [{"id": id, "input": id, "checks": checks} for id in "abc"]
    project.define(cases, GRADED_AGENT, gate=gate)
    refresh_graded(project, **settings)
    merge(project)


def refresh_graded(project, **settings):
    project.write("settings.json", json.dumps(settings))
    return project("baseline", "update")
