"""A baseline with few trials, as release 0.1.0 wrote them, only costs more trials."""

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
