import json
import socket
import subprocess
import sys
import zipfile

import pytest

from confining import define_probe, needs_bubblewrap, probe, results_of
from support import Project, wait_until

pytestmark = needs_bubblewrap

OTHER_PROJECT = """
kind: Eval
id: other
cases: ../shared/other.jsonl
---
kind: Gate
id: broken
target: missing
eval: other
"""
PRIVATE = {
    "baselines/old.json": "{}",
    "recordings/bot/suite/probe.json": "{}",
    "approvals/suite.json": "{}",
    "reviews/answers.json": "{}",
    ".gatewright/runs/old/trials.jsonl": "",
    "downloads/a-run/run.json": "{}",
    "downloads/a-run/trials.jsonl": "",
    "results.xml": '<?xml version="1.0"?><testsuites/>',
    "deploy/.env.production": "A=b",
    "skills/pdf/evals/evals.json": "{}",
    "skills/pdf/queries.json": '[{"query": "a", "should_trigger": true}]',
    "grading.py": "def grade(output, case):\n    return True",
    "__pycache__/grading.cpython-39.pyc": "",
    "other/gatewright.yaml": OTHER_PROJECT,
    "other/baselines/other.json": "{}",
    "shared/other.jsonl": '{"input": "a", "expected": "b"}',
}
PUBLIC = [
    "data/prices.csv",
    "skills/pdf/SKILL.md",
    "other/library.py",
    ".env.example",
    "reviews/of-customers.csv",
]


@pytest.mark.parametrize("crowd", [0, pytest.param(80, id="in-a-large-folder")])
def test_the_agent_reads_its_own_files_and_nothing_that_gives_answers_away(project, crowd):
    for name, content in PRIVATE.items():
        project.write(name, content)
    for name in [*PUBLIC, *(f"note-{number}.txt" for number in range(crowd))]:
        project.write(name, "public")
    with zipfile.ZipFile(project.root / "downloads/bundle.zip", "w") as bundle:
        bundle.writestr("trials.jsonl", "")
    (project.root / "shortcut.txt").symlink_to("cases.jsonl")
    outside = project.root.parent / "outside.txt"
    outside.write_text("outside")
    (project.root / "way-out.txt").symlink_to(outside)
    refused = [*PRIVATE, "cases.jsonl", "gatewright.yaml", ".git/HEAD", "downloads/bundle.zip"]
    refused += ["shortcut.txt", "way-out.txt", str(outside)]
    actions = {name: ["read", name] for name in [*refused, *PUBLIC]}

    results = probe(project, actions, eval={"checks": [{"python": "grading:grade"}]})
    assert results == dict.fromkeys(refused, "refused") | dict.fromkeys(PUBLIC, "public")


def test_the_agent_writes_only_to_its_own_home_and_tmp(project, tmp_path):
    home = tmp_path / "home"
    (home / ".ssh").mkdir(parents=True)
    (home / ".ssh/config").write_text("login")
    project.write("data/notes.txt", "")
    in_tmp = f"/tmp/{tmp_path.name}-{id(project)}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "s"))
        listener.listen()
        (project.root / "data/s").hardlink_to(tmp_path / "s")
        refused = {
            "the root": ["write", "new.txt"],
            "a file": ["write", "data/notes.txt"],
            "the real home": ["write", home / "new.txt"],
            "a login": ["read", home / ".ssh/config"],
            "a socket": ["connect", tmp_path / "s"],
            "a socket in the project": ["connect", "data/s"],
        }
        actions = {
            **refused,
            "home": ["write", "$HOME/new.txt"],
            "tmp": ["write", in_tmp],
            "rights": ["run", "grep CapEff /proc/self/status"],
            "first process": ["read", "/proc/1/cmdline"],
        }
        results = probe(project, actions, env={"HOME": str(home)})

    assert "launcher.py" in results.pop("first process")
    assert results == dict.fromkeys(refused, "refused") | {
        "home": "written",
        "tmp": "written",
        "rights": "CapEff:\t0000000000000000",
    }
    assert not (project.root / in_tmp).exists()


def test_the_manifest_allows_further_paths(project, tmp_path):
    for name in ("read/a.txt", "closed/a.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("there")
    actions = {
        "read": ["read", tmp_path / "read/a.txt"],
        "write there": ["write", tmp_path / "read/a.txt"],
        "closed": ["read", tmp_path / "closed/a.txt"],
        "write": ["write", "out/log.txt"],
    }
    results = probe(project, actions, sandbox={"read": ["../read"], "write": ["out"]})
    assert list(results.values()) == ["there", "refused", "refused", "written"]
    assert project.read("out/log.txt") == "written"


def test_programs_and_packages_are_found_in_the_home_and_behind_links(project, tmp_path):
    home = Project(tmp_path / "home")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home.root / "env"], check=True)
    (site,) = home.root.glob("env/lib/*/site-packages")
    (site / "editable.pth").write_text(str(home.root / "src/library"))
    home.write("src/library/library.py", "print('imported')")
    home.write("src/diary.txt", "private")
    home.write(".local/share/logins.txt", "private")
    home.write(".npm/lib/node_modules/other/data.txt", "installed")
    script = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../other/data.txt"'
    tool = home.write(".npm/lib/node_modules/tool/cli", script)
    tool.chmod(0o755)
    (home.root / ".local/bin").mkdir()
    (home.root / ".local/bin/tool").symlink_to(tool)
    actions = {
        "package": ["run", "python -c 'import library, gatewright.api'"],
        "tool": ["run", "tool"],
        "beside the package": ["read", home.root / "src/diary.txt"],
        "beside the tool": ["read", home.root / ".local/share/logins.txt"],
    }
    path = f"{home.root}/.local/bin:{home.root}:{project.env['PATH']}"
    env = {"HOME": str(home.root), "PATH": path}
    results = probe(project, actions, agent={"python": str(home.root / "env")}, env=env)
    assert list(results.values()) == ["imported", "installed", "refused", "refused"]


@pytest.mark.exhaustive
def test_the_history_behind_a_worktree_is_hidden(project):
    project.commit()
    (project.root / "inner").mkdir()
    project.git("clone", "-q", "--separate-git-dir", "inner/history", ".", "../clone")
    clone = Project(project.root.parent / "clone")
    actions = {"history": ["read", project.root / "inner/history/HEAD"], "link": ["read", ".git"]}
    results = probe(clone, actions, sandbox={"read": [str(project.root / "inner")]})
    assert results == {"history": "refused", "link": "refused"}


@pytest.mark.exhaustive
def test_the_other_worktrees_are_hidden(project, tmp_path):
    define_probe(project, {"a": ["read", project.root / "probe.py"]}, sandbox={"read": [".."]})
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "second")
    assert results_of(Project(tmp_path / "second")) == {"a": "refused"}


@pytest.mark.exhaustive
def test_a_baseline_that_appears_meanwhile_stays_out_of_a_large_folder(project, tmp_path):
    for number in range(80):
        project.write(f"note-{number}.txt", "")
    script = "touch signs/up; until [ -e signs/go ]; do sleep 0.02; done; ls -d baselines signs; :"
    agent = {"adapter": "command", "command": ["sh", "-c", script], "sandbox": {"write": ["signs"]}}
    project.define([{"id": "a", "input": "a", "expected": "signs"}], agent=agent)
    with project.start("run", "bot", "suite", "--json") as run:
        wait_until((project.root / "signs/up").exists)
        project.write("baselines/check.json", "{}")
        project.write("signs/go", "")
        report, _ = run.communicate()
    assert [case["output"] for case in json.loads(report)["cases"]] == ["signs"]


def test_the_files_that_it_reads_are_tracked_and_those_that_it_cannot_are_not(project):
    project.write("prices.csv", "1")
    project.write("prompt.txt", "Be brief.")
    actions = {
        "data": ["read", "prices.csv"],
        "hidden": ["read", ".git/HEAD"],
        "cases": ["read", "cases.jsonl"],
        "change": ["write", "prompt.txt"],
    }
    define_probe(project, actions, agent={"files": ["prompt.txt"]})
    project("baseline", "update")
    baseline = project.read("baselines/check.json")
    assert "prices.csv" in baseline
    assert "file:prompt.txt" in baseline
    assert "cases.jsonl" not in baseline
    assert project("gate", "--json").gate["verdict"] == "pass"


def test_a_link_in_place_of_the_output_file_is_not_followed(project):
    project.write("answers.json", json.dumps({"output": "the secret answer"}))
    script = 'ln -s "$PWD/answers.json" "$GATEWRIGHT_OUTPUT_PATH"; echo {}'
    define_probe(project, {}, agent={"command": ["sh", "-c", script]})
    assert results_of(project) == {}
