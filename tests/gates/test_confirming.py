"""What the stored baseline does not pass is decided with the old agent beside the new one."""

import json
from pathlib import Path

CASES = [{"id": f"c{number}", "input": str(number), "expected": "yes"} for number in range(10)]
# The provider's faults come from variables, and the change's own from its code.
AGENT = """
    import os, random
    from gatewright.api import Unavailable

    DROP = 0
    BROKEN = []
    IS_OLD = True

    def answer(text, context):
        if os.getenv("LOG"):
            with open(os.environ["LOG"], "a") as log:
                log.write(f"{IS_OLD} {text} {context.trial} {context.seed}\\n")
        luck = random.Random(context.seed).random()
        if IS_OLD and os.getenv("OLD_IS_DOWN"):
            raise Unavailable("the old model is retired", permanent=True)
        if IS_OLD and text in os.getenv("OLD_ERRS_ON", text):
            if luck < float(os.getenv("OLD_ERRS", 0)):
                raise KeyError("RETIRED")
        is_wrong = text in BROKEN or text in os.getenv("FLIPPED", "")
        is_wrong = is_wrong or luck < DROP + float(os.getenv("DRIFT", 0))
        usage = {"input_tokens": 9 + int(os.getenv("WORDIER", 0)), "output_tokens": 1}
        return {"output": "no" if is_wrong else "yes", "usage": usage}
"""
DRIFT = {"DRIFT": "0.12"}
FLIPPED = {"FLIPPED": "3"}


def start(project, cases=CASES, **rules):
    """Commit an agent with its baseline, change it harmlessly, and return that commit."""
    project.define(cases, AGENT, gate={"deterministic": False, "baseline_trials": 20, **rules})
    project("baseline", "update")
    commit = project.commit()
    project.edit("agent.py", "IS_OLD = True", "IS_OLD = False")
    return commit


def check(project, code, *options, **env):
    return project("gate", "--json", "--seed", 1, *options, code=code, env=env).gate


def said(gate, rule):
    return " ".join(found["message"] for found in gate["findings"] if found["rule"] == rule)


def stored_trials(folder):
    return [json.loads(line) for line in Path(folder, "trials.jsonl").read_text().splitlines()]


def test_drift_alone_passes_with_a_note_and_fails_a_scheduled_run(project, tmp_path):
    commit = start(project, trigger=["pull_request", "schedule"])
    log = tmp_path / "calls.log"
    gate = check(project, 0, "--base", "main", "--concurrency", 1, **DRIFT, LOG=str(log))
    assert "due for a refresh" in said(gate, "drift")
    control = gate["control"]
    assert (control["fault"], control["commit"]) == ("baseline", commit)

    calls = [line.split(" ", 1) for line in log.read_text().splitlines()]
    assert gate["trials"] == len(calls) == gate["summary"]["trials"] + control["trials"]
    # Each trial of the old agent is next to its partner, which has its case, number and seed.
    paired = calls[-2 * control["trials"] :]
    first_sides = set()
    for (side, trial), (other_side, other_trial) in zip(paired[::2], paired[1::2], strict=True):
        assert trial == other_trial and side != other_side
        first_sides.add(side)
    assert first_sides == {"True", "False"}

    scheduled = check(project, 3, "--trigger", "schedule", **DRIFT)
    assert (scheduled["verdict"], scheduled["control"]) == ("fail", None)
    assert project("artifacts", "judge", "--json", code=3).gate["verdict"] == "fail"


def test_a_real_drop_under_drift_is_red(project):
    start(project)
    project.edit("agent.py", "DROP = 0", "DROP = 0.2")
    gate = check(project, 3, **DRIFT)
    assert gate["verdict"] == "fail" and gate["control"]["fault"] in ("change", "both")
