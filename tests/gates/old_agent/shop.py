"""A small statistical gate, of which a change or the provider can break one case."""

CASES = [{"id": f"c{number}", "input": str(number), "expected": "yes"} for number in range(4)]
RULES = {"deterministic": False, "baseline_trials": 6, "drop_to_catch": 0.5}
# The provider's fault comes from a variable, and a change's own from the code.
AGENT = """
    import os

    BROKEN = ""

    def answer(text):
        return "no" if text in BROKEN + os.getenv("FLIPPED", "") else "yes"
"""
DRIFT = {"FLIPPED": "3"}


def define(project, code=AGENT, **agent):
    if "command" in agent:
        agent["adapter"] = "command"
    project.define(CASES, code, agent=agent, gate=RULES)


def record(project, env=None):
    """Record the baseline, and commit it with the agent."""
    project("baseline", "update", env=env)
    return project.commit()


def break_a_case(project, file="agent.py"):
    project.edit(file, 'BROKEN = ""', 'BROKEN = "1"')


def control(project, code, *options, env=None):
    return project("gate", "--json", *options, code=code, env=env).gate["control"]


def excused_by(project, *options, env=None):
    """Return the commit whose agent shows that drift is not the change's fault."""
    found = control(project, 0, *options, env=DRIFT | (env or {}))
    assert found["fault"] == "baseline", found["message"]
    return found["commit"]


def blamed_by(project, *options, env=None):
    """Return the commit whose agent shows that the change is at fault."""
    found = control(project, 3, *options, env=env)
    assert found["fault"] == "change", found["message"]
    return found["commit"]


def refusal(project, *options, env=None):
    """Return why the old agent was not runnable, in a check that is red without it."""
    found = control(project, 3, *options, env=env)
    assert found["fault"] == "unknown", found["message"]
    return found["message"]


SCRIPT = """
    BROKEN=""
    read -r text
    if [ "$text" = "$BROKEN" ] || [ "$text" = "$FLIPPED" ]; then echo no; else echo yes; fi
"""
