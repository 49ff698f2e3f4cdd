"""A baseline with few trials, as release 0.1.0 wrote them, only costs more trials."""

import json

from scripted import cases, judged

# The environment stands for the provider, since both agents get it.
AGENT = """
    import os
    def answer(input, context):
        script = os.environ["SCRIPT"]
        return "one two" if script[context.trial % len(script)] == "Y" else ""
"""


def test_the_luck_of_a_small_baseline_is_no_fall_of_the_old_agent(project):
    project.define(cases(3), AGENT, gate={"deterministic": False, "baseline_trials": 1})
    project("baseline", "update", env={"SCRIPT": "YYN"})
    project.commit()
    assert judged(project, "pass", env={"SCRIPT": "YYN"})["control"]["trials"] > 0
    judged(project, "fail", env={"SCRIPT": "N"})


def test_with_no_old_agent_an_unchanged_one_passes_on_twice_the_drop_and_says_so(project):
    project.define(cases(8), AGENT, gate={"deterministic": False, "baseline_trials": 10})
    noisy = {"SCRIPT": "YNYYN"}
    project("baseline", "update", env=noisy)
    baseline = json.loads(project.read("baselines/check.json"))
    del baseline["metering"]
    project.write("baselines/check.json", json.dumps(baseline))
    findings = judged(project, "pass", env=noisy)["findings"]
    assert any("a drop of 0.2 in the mean score is ruled out" in f["message"] for f in findings)

    project.edit("agent.py", "import os", "import os, sys")
    judged(project, "inconclusive", env=noisy)
