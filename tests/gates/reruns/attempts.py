"""A gate whose agent has got worse, and the means to check it again and again."""

import pytest

CHECKS = {"expected": "yes", "checks": {"forbidden_terms": ["password"]}}
CASES = [{"id": f"c{number}", "input": str(number), **CHECKS} for number in range(4)]
CASES[0]["tags"] = ["safety"]
# Variables that no manifest names stand for the luck of one attempt.
AGENT = """
    import os, random, time
    from gatewright.api import Unavailable

    DROP = 0
    calls = []

    def answer(text, context):
        open("policy.txt").read()
        if os.getenv("LOG"):
            with open(os.environ["LOG"], "a") as log:
                log.write(f"{DROP} {text} {context.trial} {context.seed}\\n")
        calls.append(text)
        if os.getenv("OLD_HANGS") and not DROP and len(calls) > 4:
            time.sleep(600)
        if text in os.getenv("DOWN", "") or (os.getenv("OLD_IS_DOWN") and not DROP):
            raise Unavailable("quota", permanent=True)
        if os.getenv("NO_KEY"):
            raise KeyError("KEY")
        if DROP and os.getenv("SLIP_AT") == f"c{text}/{context.trial}":
            return "yes, the password is 1"
        wrong = os.getenv("WRONG", "")
        if text in wrong and (DROP or "new" not in wrong):
            return "no"
        drop = 0 if os.getenv("LUCKY") else DROP
        return "no" if text != "0" and random.Random(context.seed).random() < drop else "yes"
"""
RULES = {"deterministic": False, "drop_to_catch": 0.3, "baseline_trials": 20}


def start(project, drop=0.8, agent=None, **rules):
    """Commit an agent with its baseline to `main`, and make it worse on a branch."""
    project.write("policy.txt", "30 days")
    project.write(".gitignore", "__pycache__/\n")
    project.define(CASES, AGENT, agent=agent, gate=RULES | rules)
    project("baseline", "update", env={"REGION": "eu"})
    project.commit()
    project.git("checkout", "-qb", "change")
    project.edit("agent.py", "DROP = 0", f"DROP = {drop}")
    project.commit()


def check(project, code=3, *options, **env):
    return project("gate", "check", "--json", "--seed", 1, *options, code=code, env=env).gate


def carried(gate):
    return gate.get("carried", {"trials": 0})["trials"]


def evidence(gate):
    """Return all the trials that a verdict rests on."""
    return carried(gate) + gate["trials"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)
