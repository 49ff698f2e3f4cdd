"""`gatewright diagnose --blame` finds the change that is at fault."""

import shutil

import pytest

from support import Project, completion

from ..samples import NOISY


@pytest.mark.parametrize("has_git", [True, False])
def test_blame_sees_through_noise(project, tmp_path, has_git):
    project = project if has_git else Project(tmp_path / "plain")
    project.write("weak.txt", "c0 c1 c2")
    agent = {"prompts": {"skill": {"text": "0.95"}, "tone": {"text": "a"}}, "files": ["weak.txt"]}
    cases = [{"id": f"c{n}", "input": f"c{n}", "expected": "yes"} for n in range(6)]
    project.define(cases, NOISY, agent=agent, gate={"deterministic": False})
    project("baseline", "update")
    if has_git:
        project.commit()
    project.edit("gatewright.yaml", '"0.95"', '"0.05"')
    project.edit("gatewright.yaml", '"a"', '"b"')
    project.edit("weak.txt", "c0 c1 c2", "c2 c1 c0")
    project("gate", "--seed", 1, code=3)
    blame = project("diagnose", "--blame", "--json").json["blame"]
    assert blame["at_fault"] == ["prompt:skill"] and blame["reversals"][1]["score"]["low"] > 0
    project.edit("weak.txt", "c2", "c3")
    assert "has changed since this run" in project("diagnose", "--blame", code=1).text


def test_blame_reverts_models_and_tools_and_never_guesses(project, server):
    server.reply = lambda body: completion("yes" if body["model"] == "m" else "no")
    agent = server.agent() | {"tools": [{"name": "t", "description": "One."}]}
    project.define([{"input": "a", "expected": "yes"}], agent=agent)
    project("baseline", "update", "--runs-dir", "../gone")
    project.edit("gatewright.yaml", "One.", "Two.")
    project.edit("gatewright.yaml", '"m"', '"cheap"')
    project("gate", code=3)
    assert "could not be tried" in project("diagnose", "--blame", code=2).out
    project.edit("gatewright.yaml", '"cheap"', '"m"')
    project.edit("gatewright.yaml", "Two.", "One.")
    project.commit()
    project.edit("gatewright.yaml", "One.", "Two.")
    project.edit("gatewright.yaml", '"m"', '"cheap"')
    assert project("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["model"]


def test_a_target_that_never_answers_is_blamed_and_not_experimented_on(doubler):
    doubler.write("k.py", "K = 2\nimport no_such_module")
    doubler("gate", code=2)
    assert doubler("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["code:k.py"]
    assert doubler("propose", "--json").json["proposals"][0]["files"][0]["path"] == "k.py"
    vary = "--vary", "env.A=1.1,1.10", "--vary", "env.B=x,y"
    assert "no_such_module" in doubler("factorial", "bot", "suite", *vary, code=2).out
    refusal = doubler("matrix", "bot", "suite", "--vary", "env.MY_API_KEY=hunter2,b", code=1)
    assert "is a secret" in refusal.text and "hunter2" not in refusal.text


SHELL = {"adapter": "command", "command": ["sh", "main.sh"]}
# It joins the words in all its parts, as a build would, in a folder that git ignores.
JOINS_PARTS = "mkdir -p build; cat parts/* ../shared/* > build/all; cat build/all\n"


@pytest.fixture
def parts(project):
    """Return a project in a monorepo, whose shell agent must say `good` and never `bad`."""
    app = Project(project.root / "app")
    project.write(".gitignore", "build\n")
    project.write("shared/word.cfg", "good\n")
    app.write("main.sh", JOINS_PARTS)
    for number in range(16):
        app.write(f"parts/{number:02}.cfg", f"part{number}\n")
    checks = [{"forbidden_terms": ["bad", "left right"]}]
    app.define([{"id": "a", "input": "a", "expected": "good", "checks": checks}], agent=SHELL)
    app("baseline", "update")
    project.commit()
    return app


def edit_every_part(app):
    for number in range(16):
        app.write(f"parts/{number:02}.cfg", f"part{number} again\n")


def blame_of(project, *options):
    project("gate", code=3)
    return project("diagnose", "--blame", "--json", *options).json["blame"]


def test_one_of_many_files_is_found_in_few_trials_and_no_original_is_touched(parts):
    edit_every_part(parts)
    parts.write("../shared/word.cfg", "poor\n")
    parts("gate", code=3)
    built = (parts.root / "build/all").stat().st_mtime_ns
    blame = parts("diagnose", "--blame", "--json").json["blame"]
    assert blame["at_fault"] == ["file:../shared/word.cfg"]
    assert "`shared/word.cfg`" in blame["message"]
    assert blame["suspects"] == 17 and blame["trials"] <= 9
    assert (parts.root / "build/all").stat().st_mtime_ns == built


def test_a_new_and_a_deleted_file_that_each_break_a_case_are_blamed_together(parts):
    parts.write("parts/new.cfg", "bad\n")
    parts.write("../shared/keep.cfg", "")
    (parts.root / "../shared/word.cfg").unlink()
    blame = blame_of(parts)
    assert sorted(blame["at_fault"]) == ["file:../shared/word.cfg", "file:parts/new.cfg"]
    assert "together: reverting one alone mends the cases only in part" in blame["message"]


@pytest.mark.exhaustive
def test_two_edits_that_each_break_a_case_are_found_among_many(parts):
    edit_every_part(parts)
    parts.write("parts/03.cfg", "bad\n")
    parts.write("parts/11.cfg", "bad\n")
    blame = blame_of(parts)
    assert blame["at_fault"] == ["file:parts/03.cfg", "file:parts/11.cfg"]
    assert "together: only reverting them all mends" in blame["message"]


@pytest.mark.exhaustive
def test_two_edits_that_are_harmless_alone_are_both_named(parts):
    edit_every_part(parts)
    parts.write("parts/04.cfg", "left ")
    parts.write("parts/05.cfg", "right\n")
    blame = blame_of(parts)
    assert blame["at_fault"] == ["file:parts/04.cfg", "file:parts/05.cfg"]
    assert "together: reverting any one mends" in blame["message"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_a_changed_import_of_a_node_agent_is_blamed_in_a_fresh_clone(project, tmp_path):
    project.write("main.mjs", 'import { days } from "./src/policy.mjs";\nconsole.log(days);\n')
    project.write("src/policy.mjs", "export const days = 30;\n")
    agent = {"adapter": "command", "command": ["node", "main.mjs"]}
    project.define([{"input": "a", "expected": "30"}], agent=agent)
    project("baseline", "update")
    project.commit()
    project.git("switch", "-qc", "change")
    project.git("mv", "src/policy.mjs", "src/rules.mjs")
    project.edit("src/rules.mjs", "30", "14")
    project.edit("main.mjs", "policy", "rules")
    project.commit()
    project.git("clone", "-q", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone("gate", "--base", "origin/main", code=3)
    said = clone("diagnose", "--blame", "--base", "origin/main").out
    assert "`file:src/rules.mjs` is at fault" in said and "luck" not in said
    assert not clone.git("status", "--porcelain")


@pytest.mark.exhaustive
def test_a_deleted_module_is_blamed_unless_old_code_only_needs_it(doubler):
    (doubler.root / "k.py").unlink()
    doubler("gate", code=2)
    assert doubler("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["code:k.py"]
    doubler.edit("agent.py", "from k import K", "K = 3")
    assert blame_of(doubler)["at_fault"] == ["code:agent.py"]


@pytest.mark.exhaustive
def test_a_build_that_blame_cannot_repeat_leaves_it_unknown(project):
    project.write(".gitignore", "dist\n")
    for name in ("src/main.sh", "dist/main.sh"):
        project.write(name, "echo 30\n")
    agent = {"adapter": "command", "command": ["sh", "dist/main.sh"]}
    project.define([{"input": "a", "expected": "30"}], agent=agent)
    project("baseline", "update", "--runs-dir", "../gone")
    project.commit()
    for name in ("src/main.sh", "dist/main.sh"):
        project.write(name, "echo 14\n")
    project("gate", code=3)
    said = project("diagnose", "--blame", code=2).out
    assert "`src/main.sh` may be at fault, but git ignores `dist/main.sh`" in said
    assert "cleared" not in said and "old form" not in said


@pytest.mark.exhaustive
def test_a_file_is_blamed_though_the_manifest_names_one_that_git_ignores(project):
    project.write(".gitignore", "local\n")
    project.write("local/run.sh", "sh main.sh\n")
    project.write("main.sh", "cat data/*\n")
    project.write("data/days.txt", "30\n")
    agent = {"adapter": "command", "command": ["sh", "local/run.sh"]}
    project.define([{"input": "a", "expected": "30"}], agent=agent)
    project("baseline", "update", "--runs-dir", "../gone")
    project.commit()
    project.write("data/days.txt", "14\n")
    project("gate", code=3)
    assert blame_of(project)["at_fault"] == ["file:data/days.txt"]


@pytest.mark.exhaustive
def test_a_noisy_agent_is_searched_too(project):
    code = "import glob, random\ndef answer(text, context):\n"
    code += "    skill = min(float(open(name).read()) for name in glob.glob('skills/*'))\n"
    code += "    return 'yes' if random.Random(context.seed).random() < skill else 'no'\n"
    for number in range(8):
        project.write(f"skills/{number}", "0.95")
    cases = [{"input": f"c{number}", "expected": "yes"} for number in range(4)]
    project.define(cases, code, gate={"deterministic": False})
    project("baseline", "update")
    project.commit()
    for number in range(8):
        project.write(f"skills/{number}", "0.1" if number == 5 else "0.96")
    assert blame_of(project)["at_fault"] == ["file:skills/5"]
