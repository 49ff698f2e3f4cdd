"""An edit to one of five skills goes live only for the cases that use it, with both programs."""

import pytest

from .conftest import COMMIT, INSTRUCTION_FILES, SKILL_FOLDERS, write_skill
from .scripted_model import Call, Load, Shell, in_turn

SKILLS = ("notes", "review", "deploy", "pdf", "test")
NO_KEYS = {"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": ""}
NOTES = {
    "workspace": {"from": "fixture", "setup": [["sh", "-c", f"date +%N > .seed && {COMMIT}"]]},
    "checks": [
        {"file": {"path": "test/notes.txt", "contains": "Faster"}},
        {"command": {"run": ["test", "-s", "test/notes.txt"]}},
    ],
}


def work(seen):
    """Load the skill that the request begins with, and do what that skill is for."""
    skill = seen.prompts[0].split()[0]
    skills = SKILL_FOLDERS["claude-code" if seen.is_claude else "codex"]
    commands = {
        # This prints times and paths, and names a folder that is called like another skill.
        "notes": "echo Faster > test/notes.txt; ls -l test/; pwd; date; git log --oneline",
        "review": f"cat {skills}/review/style.md",
        "deploy": f"sh {skills}/deploy/scripts/ship.sh",
    }
    moves = [Load(skill), *([Shell(commands[skill])] if skill in commands else [])]
    if skill == "delegate":
        moves = [Call("Agent", {"description": "Convert", "prompt": "pdf for a colleague"})]
    return in_turn(*moves, "It failed." if "Give up" in seen.text else "Done.")(seen)


def prepare(repo, model, adapter, ids=SKILLS, **rules):
    """Commit five skills with a baseline, and go on in a clone that has another home and zone."""
    for name in SKILLS:
        write_skill(repo, adapter, name, f"Use for {name}.", "Be brief.")
    skills = SKILL_FOLDERS[adapter]
    repo.write(f"{skills}/review/style.md", "Answer in 2 s.")
    repo.write(f"{skills}/review/unread.md", "Answer in French.")
    repo.write(f"{skills}/deploy/scripts/ship.sh", "echo Shipped # At once.")
    repo.write(INSTRUCTION_FILES[adapter], "Use tabs.")
    repo.write("README.md", "Five skills.")
    repo.write("fixture/test/empty.txt", "")
    cases = [
        {"id": id, "input": f"{id} please", "expected": "Done", **(NOTES if id == "notes" else {})}
        for id in ids
    ]
    repo.define(cases, agent={"adapter": adapter}, gate={"incremental": True, **rules})
    model.script = work
    repo("baseline", "update")
    repo.commit()

    elsewhere = repo.root.with_name("elsewhere")
    repo.git("clone", "-q", ".", elsewhere / "clone")
    repo.root = elsewhere / "clone"
    (elsewhere / "home").mkdir()
    repo.env |= {"HOME": str(elsewhere / "home"), "TZ": "Pacific/Kiritimati"}
    return skills


def check(repo, model, code=0, env=None):
    """Return the gate's result, and the first word of each request that has reached the model."""
    model.seen.clear()
    gate = repo("gate", "--base", "HEAD", "--json", code=code, env=env).gate
    return gate, sorted(seen.prompts[0].split()[0] for seen in model.seen)


@pytest.mark.parametrize(
    "adapter", ["claude-code", pytest.param("codex", marks=pytest.mark.exhaustive)]
)
def test_an_edit_to_one_skills_body_goes_live_only_where_it_is_used(repo, model, adapter):
    skills = prepare(repo, model, adapter)
    repo.edit(f"{skills}/test/SKILL.md", "Be brief.", "Give up.")
    # No request shows these.
    repo.edit("README.md", "Five", "5")
    repo.edit(f"{skills}/review/unread.md", "French", "Dutch")
    repo.edit(f"{skills}/deploy/scripts/ship.sh", "At once", "Now")

    gate, live = check(repo, model, code=3)

    assert live == ["test"]
    assert "Give up." in model.seen[0].text
    assert (gate["verdict"], gate["summary"]["passes"]) == ("fail", 4)
    totals = gate["incremental"]
    assert (totals["touched_cases"], totals["replayed_calls"], totals["live_calls"]) == (1, 12, 1)
    assert "Give up." in totals["first_difference"]["message"]


@pytest.mark.exhaustive
def test_other_edits_touch_the_cases_whose_requests_they_change(repo, model, adapter):
    skills = prepare(repo, model, adapter)
    gate, live = check(repo, model, env=NO_KEYS)
    assert (gate["verdict"], live) == ("pass", [])

    # A replay overlooks the durations in an output, but not this one.
    repo.edit(f"{skills}/review/style.md", "2 s", "9 s")
    repo.edit(f"{skills}/deploy/scripts/ship.sh", "Shipped", "Sent")
    assert check(repo, model)[1] == ["deploy", "review"]
    assert check(repo, model, code=2, env=NO_KEYS)[1] == []

    for file, word in [(f"{skills}/pdf/SKILL.md", "Use for"), (INSTRUCTION_FILES[adapter], "tabs")]:
        repo.git("checkout", "-q", ".")
        repo.edit(file, word, "Try")
        gate, live = check(repo, model)
        assert (gate["incremental"]["touched_cases"], len(live)) == (5, 13)


@pytest.mark.exhaustive
def test_a_skill_that_a_subagent_loads_touches_its_case(repo, model):
    skills = prepare(repo, model, "claude-code", ids=["delegate", "test"])
    repo.edit(f"{skills}/pdf/SKILL.md", "brief", "short")
    gate, live = check(repo, model)
    assert (list(gate["incremental"]["differences"]), live) == (["delegate"], ["delegate", "pdf"])


@pytest.mark.exhaustive
def test_a_statistical_gate_spends_its_trials_on_the_broken_skill(repo, model):
    skills = prepare(repo, model, "claude-code", ids=["pdf", "test"], deterministic=False)
    repo.edit(f"{skills}/pdf/SKILL.md", "Be brief.", "Give up.")
    gate, live = check(repo, model, code=3)
    assert (gate["verdict"], set(live)) == ("fail", {"pdf"})
