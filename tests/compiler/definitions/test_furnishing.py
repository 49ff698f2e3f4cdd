"""What a coding agent is given of its project, and which edits its gate sees."""

import json

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.records.surfaces import read_surfaces

CASES = [{"input": "a", "expected": "b"}]


def skill(name):
    return f"---\nname: {name}\ndescription: Use for {name}.\n---\nDo it.\n"


def write(project, files):
    for name, text in files.items():
        project.write(name, text)


def target_of(project, adapter="claude-code", cases=CASES, **keys):
    project.define(cases, agent={"adapter": adapter, **keys})
    return load_plan(project.root).target("bot")


def places(target):
    return sorted(each.place for each in target.furnishings)


def hook(command):
    return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})


@pytest.fixture
def both(project):
    """A project that is set up for both programs."""
    files = {
        "CLAUDE.md": "See @docs/style.md, not `@docs/code.md` or @.env\n",
        "CLAUDE.local.md": "Mine.",
        "AGENTS.md": "Be brief.",
        "docs/style.md": "And @more.md.",
        "docs/more.md": "More.",
        "docs/code.md": "Code.",
        ".env": "KEY=1",
        ".gitignore": ".claude/skills/mine\n",
        ".claude/settings.json": hook('"$CLAUDE_PROJECT_DIR"/tools/check.sh'),
        ".claude/settings.local.json": "{}",
        ".claude/agents/reviewer.md": skill("reviewer"),
        ".claude/commands/git/push.md": "Push.",
        ".claude/rules/tests.md": "Test.",
        ".claude/skills/pdf/SKILL.md": skill("pdf"),
        ".claude/skills/pdf/forms/fill.sh": "true",
        ".claude/skills/pdf/evals/answers.txt": "42",
        ".claude/skills/mine/SKILL.md": skill("mine"),
        ".agents/skills/word/SKILL.md": skill("word"),
        ".codex/config.toml": "",
        ".mcp.json": "{}",
        "tools/check.sh": "true",
    }
    write(project, files)
    return project


def test_each_program_gets_what_it_reads_as_named_surfaces(both):
    claude = target_of(both)
    surfaces = read_surfaces(claude, both.root, both.root).fingerprints
    assert [name for name in surfaces if not name.startswith(("agent", "lock:", "program"))] == [
        "command:git/push",
        "instructions:CLAUDE.md",
        "instructions:docs/more.md",
        "instructions:docs/style.md",
        "mcp:.mcp.json",
        "rule:tests",
        "script:tools/check.sh",
        "settings:.claude/settings.json",
        "skill:pdf",
        "subagent:reviewer",
    ]
    in_skills = [place for place in places(claude) if "/skills/" in place]
    assert in_skills == [".claude/skills/pdf/SKILL.md", ".claude/skills/pdf/forms/fill.sh"]
    codex = target_of(both, "codex")
    assert places(codex) == [".agents/skills/word/SKILL.md", ".codex/config.toml", "AGENTS.md"]


@pytest.mark.exhaustive
def test_a_watching_gate_runs_when_a_part_is_added_or_removed(both):
    both.define(CASES, agent={"adapter": "claude-code"}, gate={"watch": ["cases.jsonl"]})
    both.write("baselines/.keep", "")
    base = both.commit()
    for change in (
        lambda: both.write(".claude/skills/new/SKILL.md", skill("new")),
        (both.root / ".claude/rules/tests.md").unlink,
        (both.root / "docs/more.md").unlink,
    ):
        change()
        both.commit()
        (gate,) = both("plan", "--base", base, "--json", code=None).json["gates"]
        assert gate["runs"] and both.git("diff", "--name-only", base) in gate["reason"]
        both.git("reset", "--hard", base)


def test_a_linked_skill_is_given_once(project):
    project.write("skills/pdf/SKILL.md", skill("pdf"))
    (project.root / ".claude").mkdir()
    (project.root / ".claude/skills").symlink_to("../skills")
    (project.root / "skills/pdf/loop").symlink_to(".")
    assert places(target_of(project)) == [".claude/skills/pdf/SKILL.md"]


def test_a_repository_that_is_one_skill_gives_only_what_the_skill_names(project):
    body = skill("pdf") + "Read forms.md, and see templates/.\n"
    names = ["forms.md", "templates/a.txt", "scripts/run.sh", "README.md", "tests/test_a.py"]
    write(project, {"SKILL.md": body, **dict.fromkeys(names, "x")})
    expected = ["SKILL.md", "forms.md", "scripts/run.sh", "templates/a.txt"]
    assert places(target_of(project, "codex")) == [
        f".agents/skills/pdf/{name}" for name in expected
    ]


def test_cases_and_hidden_files_in_a_skill_are_never_given(project):
    case = {"input": "a", "checks": {"command": {"run": ["true"], "add": "hidden"}}}
    files = {"SKILL.md": skill("pdf"), "cases.jsonl": json.dumps(case), "hidden/test.py": "x"}
    write(project, {f"skills/pdf/{name}": text for name, text in files.items()})
    target = target_of(project, cases="skills/pdf/cases.jsonl")
    assert places(target) == [".claude/skills/pdf/SKILL.md"]


def test_a_marketplace_gives_its_plugins_and_their_skills_go_off_with_them(project):
    listed = [
        {"name": "office", "source": "./plugins/office"},
        {"name": "loose", "source": "./", "skills": ["./more/art"]},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]
    files = {
        ".claude-plugin/marketplace.json": json.dumps({"plugins": listed}),
        "plugins/office/.claude-plugin/plugin.json": '{"name": "office"}',
        "plugins/office/skills/pdf/SKILL.md": skill("pdf"),
        "plugins/office/evals/case.yaml": "x",
        "more/art/SKILL.md": skill("art"),
    }
    write(project, files)
    target = target_of(project)
    assert target.plugin_folders == [".claude/plugins/office"]
    assert places(target) == [
        ".claude/plugins/office/.claude-plugin/plugin.json",
        ".claude/plugins/office/skills/pdf/SKILL.md",
        ".claude/skills/art/SKILL.md",
    ]
    without = target_of(project, "codex", plugins=[{"name": "office", "enabled": False}])
    assert places(without) == [".agents/skills/art/SKILL.md"]


def test_plugins_need_no_marketplace(project):
    files = {".claude-plugin/plugin.json": '{"name": "office"}', "skills/a/SKILL.md": skill("a")}
    write(project, {f"plugins/office/{name}": text for name, text in files.items()})
    assert places(target_of(project)) == [f".claude/plugins/office/{name}" for name in files]


def test_a_manifest_adds_skills_and_switches_them_off(project):
    write(project, {f"{folder}/SKILL.md": skill(folder[-1]) for folder in ("x/a", "y/b", "y/c")})
    skills = [{"name": "a", "path": "x/a"}, {"name": "b", "enabled": False}]
    target = target_of(project, skills=skills, skills_roots=["y"])
    assert places(target) == [".claude/skills/a/SKILL.md", ".claude/skills/c/SKILL.md"]


def test_a_script_that_only_names_a_model_has_no_coding_agents_files(both):
    both.write("run.sh", "curl -d model=claude-sonnet-4")
    assert target_of(both, "command", command=["sh", "run.sh"]).files == ()
    both.write("run.sh", "exec codex exec -")
    files = target_of(both, "command", command=["sh", "run.sh"]).files
    assert both.root / "AGENTS.md" in files


def test_a_wrappers_baseline_of_0_1_is_not_stale_for_the_files_that_it_lacks(both):
    both.write("run.sh", "echo b # exec claude -p")
    both.write(".claude/skills/pdf/join.py", "print(1)")
    agent = {"adapter": "command", "command": ["sh", "run.sh"]}
    both.define(CASES, agent=agent, gate={"require_clean_benchmark": True})
    both("baseline", "update")
    both.write("CLAUDE.md", "Be kind.")
    assert "file:CLAUDE.md edited" in both("gate", code=None).out

    baseline = json.loads(both.read("baselines/check.json"))
    baseline["surfaces"] = {name: baseline["surfaces"][name] for name in ("agent", "code:run.sh")}
    del baseline["metering"]
    both.write("baselines/check.json", json.dumps(baseline))
    assert "surfaces" not in both("gate").out
    assert "drifted" not in both("status").out


def test_learn_drafts_each_program_and_the_evals_of_its_skills(both):
    tasks = {"evals": [{"id": 1, "prompt": "Join.", "expected_output": "One file."}]}
    both.write(".claude/skills/pdf/evals/evals.json", json.dumps(tasks))
    both.write(".claude/skills/pdf/evals/queries.csv", "query,should_trigger\nJoin.,yes\n")
    both.write(".agents/skills/word/evals/evals.json", '[{"query": "a", "should_trigger": true}]')

    learnt = both("learn")

    assert "Next: gatewright ablate claude-code pdf-tasks" in learnt.out
    assert "Next: gatewright run codex word-triggers" in learnt.out
    plan = load_plan(both.root)
    assert {"claude-code", "codex"} <= plan.targets.keys()
    assert sorted(plan.evals) == ["pdf-tasks", "pdf-triggers", "word-triggers"]
    assert "Every agent that can be drafted is declared" in both("learn").out


def test_learn_names_an_unusual_folder_of_skills_and_the_skill_of_each_eval(project):
    write(project, {f"library/office/{name}/SKILL.md": skill(name) for name in ("pdf", "word")})
    project.write("evals/word.json", '[{"query": "a", "should_trigger": true}]')

    assert "Next: gatewright run claude-code word-triggers" in project("learn").out
    skills = load_plan(project.root).target("claude-code").enabled("skill")
    assert [each.name for each in skills] == ["pdf", "word"]


def test_learn_leaves_out_the_instructions_for_an_agents_developers(project):
    write(project, {"CLAUDE.md": "Be brief.", "bot.py": "def answer(question):\n    return 'a'\n"})
    assert project("learn", "--json").json["agents"] == ["bot"]
