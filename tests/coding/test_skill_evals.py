"""Trigger evals, tasks with and without a skill, and variants, in both real programs."""

import json

import pytest

from support import Project, completion

from .conftest import INSTRUCTION_FILES, NODE_MODULES, SKILL_FOLDERS, write_skill
from .scripted_model import Load, Shell, in_turn

TRIGGERS = [
    {"id": "late", "query": "Join a.pdf and b.pdf.", "should_trigger": True},
    {"id": "missed", "query": "Join these papers.", "should_trigger": True},
    {"id": "poem", "query": "Write a poem.", "should_trigger": False},
]
TASK = {
    "id": 1,
    "prompt": "Sum up files/sales.csv.",
    "files": ["evals/files/sales.csv", "SKILL.md"],
    "assertions": ["The report has the total."],
}
CLERK = (
    "---\nname: clerk\ndescription: Sells.\ntools: Bash, Skill\nskills: [prices]\n---\nBe brief.\n"
)


# Codex adds little to what Claude Code shows in these tests.
EACH_PROGRAM = pytest.mark.parametrize(
    "adapter", ["claude-code", pytest.param("codex", marks=pytest.mark.exhaustive)]
)


def judge_by(server, phrase):
    """Return the settings of a judge that passes what it is shown if that has the phrase."""

    def reply(body):
        verdict = {"reason": "Read it.", "pass": phrase in body["messages"][-1]["content"]}
        return completion(json.dumps(verdict))

    server.reply = reply
    return {"model": {"name": "judge", "base_url": server.url}}


def test_a_trigger_is_decided_once_the_skill_is_loaded(repo, model, adapter):
    write_skill(repo, adapter, "pdf", "Use to join PDF files.", "Join them.")
    repo.write(f"{SKILL_FOLDERS[adapter]}/pdf/evals/triggers.json", json.dumps(TRIGGERS))
    # It looks for a file that is not there, loads the skill, and would then never stop.
    join = in_turn(Shell("cat a.pdf"), Load("pdf"), Shell("true"))
    model.script = lambda seen: join(seen) if ".pdf" in seen.prompt else "No."

    assert f"gatewright run {adapter} pdf-triggers" in repo("learn").out
    run = repo("run", adapter, "pdf-triggers", "--json")

    passes = {id: case["passes"] for id, case in run.cases.items()}
    assert passes == {"late": 1, "missed": 0, "poem": 1}
    figures = run.json["behaviour"]["skills"]["pdf"]
    assert (figures["precision"], figures["recall"]) == (1, 0.5)
    assert len(model.seen) == 4


@pytest.mark.exhaustive
@pytest.mark.parametrize("adapter", ["claude-code"])
def test_a_long_task_without_the_skill_is_cut_short_and_replays(repo, model, adapter):
    write_skill(repo, adapter, "pdf", "Use to join PDF files.", "Join them.")
    repo.define(TRIGGERS[::2], agent={"adapter": adapter})
    model.script = lambda seen: Load("pdf") if ".pdf" in seen.prompt else Shell("true")

    for options in (["--record"], ["--mode", "replay"]):
        assert repo.run(*options).json["summary"]["passes"] == 2
        assert len(model.seen) == 11


@EACH_PROGRAM
def test_tasks_run_with_and_without_their_skill(repo, model, server, adapter):
    skill = "---\nname: sums\ndescription: Use for sums.\n---\nRun sum.sh. SECRET-RECIPE\n"
    repo.write("skills/sums/SKILL.md", skill)
    repo.write("skills/sums/sum.sh", 'echo "total $(($(cat "$1")))" > report.txt\n')
    repo.write("skills/sums/evals/files/sales.csv", "40+2\n")
    repo.write("skills/sums/evals/evals.json", json.dumps({"evals": [TASK]}))
    write_skill(repo, adapter, "other", "Use for other things.", "Do those.")
    eval = {"judge": judge_by(server, "+total 42"), "workspace": {"from": "."}}
    repo.define("skills/sums/evals/evals.json", agent={"adapter": adapter}, eval=eval)
    run = Shell(f"sh {SKILL_FOLDERS[adapter]}/sums/sum.sh files/sales.csv")
    search = Shell(f"grep -rs 'SECRET-REC[I]PE' . {repo.root}; echo searched")
    with_skill = in_turn(Load("sums"), run, "Done.")
    without = in_turn(search, "Done.")
    model.script = lambda seen: (with_skill if "sums" in seen.skills else without)(seen)

    assert "without the skill sums: gatewright ablate bot suite" in repo("run", "bot", "suite").out
    report = repo("ablate", "bot", "suite", "--trials", "1").out

    assert "pass rate 1.000 → 0.000" in report and "tokens    330 → 220" in report
    assert model.seen[-1].results[0].strip() == "searched"
    assert "other" in model.seen[-1].skills and "skill:other" not in report


@EACH_PROGRAM
def test_variants_run_in_the_real_program(repo, model, server, adapter):
    repo.write("agents/clerk.md", CLERK)
    repo.write(
        "skills/prices/SKILL.md", "---\nname: prices\ndescription: Prices.\n---\nTea is 3.\n"
    )
    task = {"id": 1, "prompt": "How much is tea?", "expected_output": "The price."}
    repo.write("evals/evals.json", json.dumps({"evals": [task]}))
    repo.write(
        "gatewright.yaml", json.dumps({"kind": "Project", "judge": judge_by(server, "costs 3")})
    )
    model.script = lambda seen: "It costs 3." if "Tea is 3" in seen.text else "No idea."
    options = [] if adapter == "claude-code" else ["--program", adapter]

    chosen = ["--write", "--variants", "original,plugin-omni"]
    live = repo("variants", "agents/clerk.md", *chosen, "--live", "--json", *options).json["tier2"]

    assert live["program"] == adapter
    assert live["delta"]["plugin-omni"]["pass_rate"] == -1
    original, omni = model.seen
    assert f"for this skill: {SKILL_FOLDERS[adapter]}/prices" in original.text
    assert "the-skills-menu" not in original.text and "Load a skill with" in omni.text
    if adapter == "claude-code":
        tools = [tool["name"] for tool in original.body["tools"]]
        assert "Bash" in tools and "Edit" not in tools


@pytest.mark.exhaustive
@pytest.mark.parametrize("adapter", ["claude-code"])
def test_a_plugins_skill_triggers_by_its_bare_name(repo, model, adapter):
    repo.write(".claude-plugin/plugin.json", '{"name": "office"}')
    repo.write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Joins.\n---\nJoin them.\n")
    repo.define(TRIGGERS[:1], agent={"adapter": adapter})
    model.script = in_turn(Load("office:pdf"), "Done.")
    assert repo.run().json["behaviour"]["skills"]["pdf"]["recall"] == 1


@EACH_PROGRAM
def test_the_instructions_of_every_folder_above_the_project_are_given(repo, model, adapter):
    name = INSTRUCTION_FILES[adapter]
    repo.write(name, "TOP-RULE @style.md")
    repo.write("style.md", "IMPORTED-RULE")
    inner = Project(repo.root / "inner")
    inner.env = repo.env
    inner.write(name, "NEAR-RULE")
    inner.define([{"input": "Hello.", "expected": "Done."}], agent={"adapter": adapter})
    repo.git("init", "-q")
    inner("baseline", "update")

    (seen,) = model.seen
    assert seen.text.index("TOP-RULE") < seen.text.index("NEAR-RULE")
    assert ("IMPORTED-RULE" in seen.text) == (adapter == "claude-code")
    repo.edit(name, "TOP-RULE", "NEW-RULE")
    assert inner("gate", "--json").gate["surfaces"]["edited"] == [f"instructions:../{name}"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("adapter", ["claude-code"])
def test_a_command_that_starts_claude_code_shows_its_skills(repo, model, adapter):
    skill = write_skill(repo, adapter, "pdf", "Use to join PDF files.", "Join them.")
    repo.write("CLAUDE.md", "Be brief.")
    checks = {"process": {"required_skills": ["pdf"]}}
    env = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    (program,) = NODE_MODULES.glob("@anthropic-ai/claude-code-*/claude")
    command = [str(program), "-p", "--allowedTools", "Skill"]
    agent = {"adapter": "command", "command": command, "env": env}
    repo.define([{"input": "Join.", "checks": checks}], agent=agent)
    model.script = in_turn(Load("pdf"), "Done.")
    repo("baseline", "update")

    repo.edit(skill, "Join them", "Merge them")
    repo.write("CLAUDE.md", "Be kind.")
    gate = repo("gate", "--json").gate
    assert gate["summary"]["passes"] == 1
    assert gate["surfaces"]["edited"] == [f"file:{skill}", "file:CLAUDE.md"]
