"""A lock is a surface: a bump makes the gates run, and every report names it."""

import json
from pathlib import Path

import pytest

from support import Project

BUMP = "openai 1.109.1 → 2.3.0"
CASES = [{"id": "tea", "input": "tea", "expected": "tea"}]
ECHO = "answer = lambda text: text"


def uv_lock(**versions):
    source = 'source = { registry = "https://ci:hunter2@index.invalid/simple" }'
    packages = [
        f'[[package]]\nname = "{name}"\nversion = "{version}"\n{source}\n'
        for name, version in versions.items()
    ]
    return "version = 1\n" + "\n".join(packages)


def bump(project, file="uv.lock"):
    project.edit(file, "1.109.1", "2.3.0")


def planned(project):
    gates = project("plan", "--base", "HEAD", "--trigger", "pull_request", "--json").json["gates"]
    return {gate["id"]: gate for gate in gates}


def forget_locks(project):
    """Commit the baseline as release 0.1.0 wrote it."""
    as_in_0_1(project.root / "baselines/check.json")
    project.commit()


def as_in_0_1(file):
    results = json.loads(file.read_text())
    del results["metering"], results["loaded_is_complete"]
    del results["locks"], results["surfaces"]["lock:uv.lock"]
    file.write_text(json.dumps(results))


def install(project, *folders):
    project.write(".gitignore", ".venv\n")
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    for folder in folders:
        (site / f"{folder}.dist-info").mkdir()


@pytest.fixture
def locked(project):
    project.define(CASES, ECHO, gate={"watch": ["agent.py"]})
    project.write("pyproject.toml", '[project]\nname = "bot"\ndependencies = ["openai<3"]\n')
    project.write("uv.lock", uv_lock(anyio="4.0", openai="1.109.1"))
    project("baseline", "update")
    project.commit()
    return project


def test_every_report_names_a_bump_and_none_has_a_credential(locked, tmp_path):
    assert '\n        "openai": "1.109.1"\n' in locked.read("baselines/check.json")
    bump(locked)
    summary = tmp_path / "summary.md"
    drift = locked("gate", "--json", "--summary", summary).gate["surfaces"]
    assert drift["edited"] == ["lock:uv.lock"]
    assert drift["packages"] == [
        {
            "name": "openai",
            "lock": "uv.lock",
            "before": "1.109.1",
            "after": "2.3.0",
            "is_direct": True,
        }
    ]
    assert BUMP in summary.read_text()
    locked("report", "--output", tmp_path / "report.html")
    assert json.dumps(BUMP)[1:-1] in (tmp_path / "report.html").read_text()
    for command in ("status", "diagnose", "compare check latest", "gate", "baseline update"):
        assert BUMP in locked(*command.split()).out, command
    (locked.root / "uv.lock").unlink()
    assert b"hunter2" not in locked.everything_stored()


def test_a_lock_that_installs_the_same_leaves_the_baseline_alone(locked):
    locked.write("uv.lock", "# Again\n" + uv_lock(openai="1.109.1", anyio="4.0"))
    assert "Baseline check: unchanged" in locked("baseline", "update").out


def test_a_change_s_own_bump_is_told_from_those_merged_before(locked, tmp_path):
    others = {f"package{number}": "1.0" for number in range(300)}
    locked.write("uv.lock", uv_lock(openai="1.109.1", **others))
    locked.commit()
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", "--depth=1", locked.root.as_uri(), ".")
    bump(clone)
    out = " ".join(clone("gate", "--base", "HEAD").out.split())
    assert f"bumps lock:uv.lock edited; {BUMP} surfaces" in out
    assert f"edited; {BUMP}, anyio 4.0 removed, package0 1.0 added," in out
    assert "and 292 more" in out


@pytest.mark.parametrize("change", ["delete", "convert", "conflict"])
def test_no_edit_of_a_lock_skips_the_gate(locked, change):
    if change == "conflict":
        locked.write("uv.lock", "<<<<<<< HEAD\n")
    else:
        (locked.root / "uv.lock").unlink()
    if change == "convert":
        locked.write("requirements.txt", "anyio==4.0\nopenai==2.3.0\n")
    gate = planned(locked)["check"]
    assert gate["runs"]
    packages = [(each["name"], each["after"]) for each in gate["locks"].get("packages", [])]
    expected = {"delete": [("openai", None), ("anyio", None)], "convert": [("openai", "2.3.0")]}
    assert packages == expected.get(change, [])


def test_a_first_lock_is_an_added_surface(project):
    project.define(CASES, ECHO)
    project("baseline", "update")
    assert "locks" not in project.read("baselines/check.json")
    project.write("requirements.txt", "nosuchpackage==1.0\n")
    assert "lock:requirements.txt added; nosuchpackage 1.0 added" in project("status").out


def test_a_bump_concerns_only_the_agents_on_that_lock(project):
    manifests = [{"kind": "Eval", "id": "suite", "cases": CASES}]
    for name in ("crew", "legacy"):
        project.write(f"{name}/agent.py", ECHO)
        project.write(f"{name}/uv.lock", uv_lock(openai="1.109.1"))
        agent = {"adapter": "python", "entrypoint": f"{name}.agent:answer"}
        gate = {"target": name, "eval": "suite", "watch": [f"{name}/agent.py"]}
        manifests.append(
            {"kind": "Agent", "id": name, "python": f"{name}/.venv/bin/python"} | agent
        )
        manifests.append({"kind": "Gate", "id": name} | gate)
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    project.commit()
    bump(project, "crew/uv.lock")
    gates = planned(project)
    assert gates["crew"]["locks"]["edited"] == ["lock:crew/uv.lock"]
    assert [id for id, gate in gates.items() if gate["runs"]] == ["crew"]


def test_a_bump_owes_a_live_eval_until_the_baseline_has_it(locked):
    locked.define(CASES, ECHO, gate={"trigger": "schedule"})
    locked.commit()
    bump(locked)
    assert planned(locked)["check"]["owed"] == ["lock:uv.lock"]
    locked("baseline", "update")
    assert planned(locked)["check"]["owed"] == []


def test_trials_of_another_lock_are_not_resumed_or_added_to(locked):
    locked.run()
    bump(locked)
    assert locked.run("--resume").json["reused"] == 0
    assert BUMP in locked("baseline", "update", "--new-cases", code=None).text


def test_git_tells_the_locks_of_a_baseline_of_0_1(locked):
    forget_locks(locked)
    assert locked("status", "--json").json["gates"][0]["baseline"] == "current"
    unchanged = {"added": [], "removed": [], "edited": []}
    assert locked("gate", "check", "--base", "HEAD", "--json").gate["surfaces"] == unchanged
    bump(locked)
    locked.commit()
    for command in ("status", "gate", "diagnose", "baseline update"):
        assert f"lock:uv.lock edited; {BUMP}" in locked(*command.split()).out, command
    assert '"openai": "2.3.0"' in locked.read("baselines/check.json")


def test_without_that_history_only_a_base_names_a_bump(locked, tmp_path):
    forget_locks(locked)
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", "--depth=1", locked.root.as_uri(), ".")
    bump(clone)
    said = clone("gate").out
    assert "lock:uv.lock not compared" in said and "unchanged" not in said
    assert BUMP in clone("gate", "--base", "HEAD").out


def test_a_run_of_0_1_is_not_promoted_after_a_bump(locked):
    folder = Path(locked("gate", "--json").gate["run"])
    as_in_0_1(folder / "run.json")
    (folder / "files.jsonl").unlink()
    bump(locked)
    assert "(outdated)" in locked("status").out
    assert "`uv.lock` changed" in locked("promote", code=3).out
    locked.git("checkout", "uv.lock")
    locked("promote")


def test_a_refresh_keeps_the_acceptance_of_a_baseline_of_0_1_until_a_bump(locked):
    locked("baseline", "update", "check", "--accept", "Meant", "--base", "HEAD")
    forget_locks(locked)
    locked("baseline", "update")
    assert locked.git("status", "--porcelain") == ""
    bump(locked)
    assert BUMP in locked("baseline", "update").out
    assert locked("status", "--json").json["gates"][0]["baseline"] == "current"


def test_an_environment_that_lags_is_named_and_blocks_nothing(project):
    project.define(CASES, ECHO)
    lines = ["Py_YAML==6.0", "absent==1", "torch==2.1", "six==1.0; os_name == 'nt'", "rich>=1"]
    project.write("requirements.txt", "\n".join(["openai==2.3.0", *lines]))
    project.execute("python", "-m", "venv", "--without-pip", ".venv", code=0)
    install(project, "openai-1.109.1", "py_yaml-6.0.0", "torch-2.1+cpu", "six-2", "rich-2")
    project.env.pop("VIRTUAL_ENV", None)
    warning = (
        "the installed packages are not those of `requirements.txt` (openai is 1.109.1, not "
        "2.3.0): run `uv pip install --requirements ./requirements.txt`"
    )
    for command in ("run bot suite", "baseline update", "gate"):
        assert warning in " ".join(project(*command.split()).out.split()), command
    assert warning in " ".join(project("doctor", "--offline", code=None).out.split())

    (stale,) = project.root.glob(".venv/lib/*/site-packages/openai-*")
    stale.rename(stale.with_name("openai-2.3.0.dist-info"))
    resumed = project.run("--resume")
    assert resumed.json["reused"] == 0
    assert "installed packages" not in resumed.text


def test_node_modules_that_lag_are_named(project):
    project.define(CASES, agent={"adapter": "command", "command": ["cat"]})
    packages = {"node_modules/@ai/sdk": {"version": "2.0.0"}}
    project.write("package.json", "{}")
    project.write("package-lock.json", json.dumps({"packages": packages}))
    project.write("node_modules/@ai/sdk/package.json", '{"name": "@ai/sdk", "version": "1.0.0"}')
    out = " ".join(project("run", "bot", "suite").out.split())
    assert "(@ai/sdk is 1.0.0, not 2.0.0): run `npm ci`" in out
