"""Both real programs gate a skill, and mend code that hidden tests then judge."""

from .conftest import SKILL_FOLDERS, write_skill
from .scripted_model import Load, Shell, in_turn

GREETING_CASES = [
    {
        "id": "greeting",
        "input": "Write a greeting.",
        "expected": "Ahoy",
        "checks": [{"process": {"required_skills": ["pirate"]}}],
    },
    {
        "id": "sum",
        "input": "Add 2 and 2.",
        "checks": [{"process": {"forbidden_skills": ["pirate"]}}],
    },
]


def greeter(adapter):
    """A model that uses the skill if its description fits, and then runs the skill's script."""

    def script(seen):
        if "greeting" not in seen.prompt or "greeting" not in seen.skills["pirate"]:
            return "Hello."
        run = Shell(f"sh {SKILL_FOLDERS[adapter]}/pirate/greet.sh")
        return in_turn(Load("pirate"), run, lambda seen: seen.results[-1])(seen)

    return script


def test_an_edit_that_stops_a_skill_from_being_used_fails_the_gate(repo, model, adapter):
    skill = write_skill(repo, adapter, "pirate", "Use for any greeting.", "Run greet.sh.")
    repo.write(f"{SKILL_FOLDERS[adapter]}/pirate/greet.sh", "echo Ahoy")
    repo.define(GREETING_CASES, agent={"adapter": adapter})
    model.script = greeter(adapter)
    repo("baseline", "update")
    assert "2 passed" in repo("gate").out

    repo.edit(skill, "any greeting", "sea charts")
    report = repo("gate", code=3).out
    assert 'did not use the skill "pirate"' in report
    assert "skill:pirate edited" in report


def test_hidden_tests_tell_a_mend_from_a_claim(repo, model, adapter):
    repo.write("fixtures/calc/calc.py", "def add(a, b):\n    return a - b\n")
    repo.write("hidden/check.py", "from calc import add\nassert add(2, 3) == 5\n")
    check = {"command": {"run": ["python", "check.py"], "add": "hidden"}}
    cases = [{"id": name, "input": name, "checks": [check]} for name in ("mend", "claim")]
    repo.define(cases, agent={"adapter": adapter}, eval={"workspace": {"from": "fixtures/calc"}})
    mend = in_turn(Shell("sed -i 's/a - b/a + b/' calc.py"), "Mended.")
    model.script = lambda seen: mend(seen) if seen.prompt == "mend" else "Mended."

    claimed, mended = repo.trials()

    assert (mended["status"], claimed["status"]) == ("passed", "failed")
    assert "a - b" in repo.read("fixtures/calc/calc.py")
