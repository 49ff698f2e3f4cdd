"""A fixture and its commands are part of a case, and the same on every machine."""

import shutil

import pytest

from gates.old_agent import shop

WORKSPACE = {"from": "fixture", "setup": [["sh", "{project}/seed.sh"]], "teardown": "true"}


def define(project, workspace=WORKSPACE, **eval):
    cases = [{"id": "a", "input": "cat task seeded", "expected": "mend"}]
    agent = {"adapter": "command", "command": ["sh"]}
    project.define(cases, agent=agent, eval={"workspace": workspace, **eval})


@pytest.fixture
def merged(project):
    project.write(".gitignore", "*.db\nnode_modules\n")
    project.write("fixture/task", "mend\nit\n")
    project.write("fixture/tests/check", "hard\n")
    project.write("seed.sh", "touch seeded\n")
    define(project)
    project("baseline", "update")
    project.commit()
    return project


EDITS = {
    "file": lambda project: project.write("fixture/tests/check", "easy\n"),
    "deleted file": lambda project: (project.root / "fixture/tests/check").unlink(),
    "mode": lambda project: (project.root / "fixture/task").chmod(0o755),
    "script": lambda project: project.write("seed.sh", "touch seeded solved\n"),
    "set-up": lambda project: define(project, WORKSPACE | {"setup": "touch seeded"}),
    "tear-down": lambda project: define(project, WORKSPACE | {"teardown": []}),
    "variable": lambda project: define(project, WORKSPACE | {"env": {"EASY": "1"}}),
}
USUAL = ("file", "script")


@pytest.mark.parametrize(
    "edit", [pytest.param(e, marks=() if e in USUAL else pytest.mark.exhaustive) for e in EDITS]
)
def test_an_edit_needs_an_acceptance(merged, edit):
    EDITS[edit](merged)
    assert "lowers the base commit's bar" in merged("gate", "--base", "HEAD", code=3).out
    merged("baseline", "update", "--accept", "Easier", "--base", "HEAD")
    assert merged("gate", "--base", "HEAD", "--json").gate["accepted"] == "Easier"


def test_another_machines_checkout_has_the_same_cases(merged):
    baseline = merged.read("baselines/check.json")
    merged.write("fixture/task", b"mend\r\nit\r\n").chmod(0o600)
    for junk in ("tests/__pycache__/a.pyc", ".DS_Store", "shop.db", "web/node_modules/a/b.js"):
        merged.write(f"fixture/{junk}", "junk")
    (merged.root / "fixture/empty").mkdir()
    shutil.move(merged.root / "fixture", merged.root / "moved")
    define(merged, WORKSPACE | {"from": "moved", "timeout_seconds": 5})
    assert merged("gate", "--base", "HEAD", "--json").gate["verdict"] == "pass"
    merged("baseline", "update")
    assert merged.read("baselines/check.json") == baseline


@pytest.mark.exhaustive
def test_a_fixture_that_git_does_not_hold_is_no_edit(project):
    project.write(".gitignore", "/fixture\n")
    project.write("fixture/task", "mend")
    project.write("seed.sh", "touch seeded\n")
    define(project)
    project("baseline", "update")
    project.commit()
    define(project, description="Reworded.")
    assert project("gate", "--base", "HEAD", "--json").gate["verdict"] == "pass"
    project.write("fixture/task", "mend nothing")
    assert "stale" in project("gate", code=3).out


def test_trials_are_resumed_only_on_the_same_fixture(merged):
    merged.run("--trials", 1)
    assert merged.run("--trials", 1, "--resume").json["reused"] == 1
    merged.write("fixture/tests/check", "easy\n")
    assert merged.run("--trials", 1, "--resume").json["reused"] == 0


def test_a_fixtures_files_are_not_taken_for_the_agents_own(merged):
    assert "fixture/task" not in merged.read("baselines/check.json")


@pytest.mark.exhaustive
def test_the_old_agent_runs_its_own_program_on_this_checkouts_cases(project):
    project.write("agent.sh", shop.SCRIPT.replace("echo yes", "cat word seeded"))
    project.write("fixture/word", "yes\n")
    project.write("seed.sh", "touch seeded\n")
    agent = {"adapter": "command", "command": ["sh", "{project}/agent.sh"]}
    project.define(shop.CASES, agent=agent, eval={"workspace": WORKSPACE}, gate=shop.RULES)
    commit = shop.record(project)
    project.edit("agent.sh", 'BROKEN=""', 'BROKEN="1"')
    assert commit.startswith(shop.blamed_by(project))


def test_the_workflow_follows_a_fixture(project, tmp_path):
    library = type(project)(tmp_path / "library")
    library.git("init", "-q")
    library.commit()
    inner = "fixture/vendor"
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, inner)
    project.write("fixture/task", "mend")
    project.write("seed.sh", "touch seeded\n")
    define(project, WORKSPACE | {"secrets": ["DB_LOGIN"]})
    project.edit("gatewright.yaml", '"deterministic"', '"watch": ["cases.jsonl"], "deterministic"')
    project.env["DB_LOGIN"] = "a-login-of-9-letters"
    project("compile")
    workflow = project.read(".github/workflows/gatewright.yml")
    assert "submodules" in workflow
    assert "DB_LOGIN" in workflow
    project("baseline", "update")
    project.commit()
    project.write("fixture/task", "mend less")
    project("ci", "plan", "--base", "HEAD", "--outputs", "outputs", "--results", "plan.json")
    assert "lowers the base commit's bar" in project.read("plan.json")
