"""`compile` takes Gatewright's source from how the running copy was installed."""

import json
import os
import shutil

import pytest

from support import GIT_ENV, Project
from workflow.install_steps import WORKFLOW

COMMIT = "c" * 40
HTTPS = "https://host.invalid/org/tools.git"


@pytest.fixture
def compile_from(project, tmp_path):
    """Compile with a copy whose installer recorded this origin, and return what was printed."""
    project.define([{"input": "hi", "expected": "hi"}], "def answer(text): return text")
    # Found before the real metadata.
    site = Project(tmp_path / "site")
    site.write("gatewright-0.1.0.dist-info/METADATA", "Name: gatewright\nVersion: 0.1.0\n")
    project.env["PYTHONPATH"] = str(site.root)

    def compile_from(origin, *options):
        site.write("gatewright-0.1.0.dist-info/direct_url.json", json.dumps(origin))
        return " ".join(project("compile", *options).text.split())

    return compile_from


def in_git(url, commit=COMMIT, **more):
    return {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}, **more}


def test_a_copy_that_came_over_ssh_is_fetched_over_https(project, compile_from):
    assert "warning" not in compile_from(in_git("ssh://git@host.invalid/org/tools.git"))
    assert f'"git+{HTTPS}@{COMMIT}"' in project.read(WORKFLOW)
    compile_from(in_git(HTTPS), "--check")


def test_a_clone_stands_for_its_commit_once_that_is_pushed(project, compile_from, tmp_path):
    clone = Project(tmp_path / "clone")
    clone.git("init", "-qb", "main")
    clone.git("remote", "add", "origin", "git@host.invalid:org/tools.git")
    clone.write("gatewright/pyproject.toml", "")
    commit = clone.commit()
    origin = {"url": (clone.root / "gatewright").as_uri(), "dir_info": {"editable": True}}
    assert "on this machine only" in compile_from(origin)

    clone.git("update-ref", "refs/remotes/origin/main", commit)
    assert "warning" not in compile_from(origin)
    assert f'"git+{HTTPS}@{commit}#subdirectory=gatewright"' in project.read(WORKFLOW)
    compile_from(in_git(HTTPS, commit, subdirectory="gatewright"), "--check")

    clone.write("gatewright/pyproject.toml", "# Changed.")
    assert "on this machine only" in compile_from(origin)


def test_a_copy_of_a_clone_stands_for_the_commit_that_it_was_made_from(project, tmp_path):
    clone = Project(tmp_path / "clone")
    clone.git("init", "-qb", "main")
    clone.git("remote", "add", "origin", HTTPS)
    clone.write("pyproject.toml", "")
    clone.git("add", ".")
    commits = []
    for time in (1_500_000_000, 1_700_000_000):
        date = {"GIT_COMMITTER_DATE": f"{time} +0000"}
        command = [shutil.which("git"), "commit", "--allow-empty", "-qm", "Work"]
        clone.execute(*command, code=0, env=GIT_ENV | date)
        commits.append(clone.git("rev-parse", "HEAD"))
    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")

    info = Project(tmp_path / "site" / "gatewright-0.1.0.dist-info")
    info.write("METADATA", "Name: gatewright\nVersion: 0.1.0\n")
    info.write("RECORD", f"{info.root.name}/direct_url.json,,\n")
    record = info.write("direct_url.json", json.dumps({"url": clone.root.as_uri(), "dir_info": {}}))
    os.utime(record, (1_600_000_000, 1_600_000_000))
    project.env["PYTHONPATH"] = str(info.root.parent)
    project("init")
    assert f"git+{HTTPS}@{commits[0]}" in project.read("gatewright.yaml")
    assert "# git_token:" in project.read("gatewright.yaml")


def test_a_vendored_wheel_that_git_ignores_is_out_of_reach(project, compile_from):
    origin = {"url": project.write("dist/gatewright.whl", "").as_uri(), "archive_info": {}}
    assert "warning" not in compile_from(origin)
    project.write(".gitignore", "dist/")
    said = compile_from(origin)
    assert "git ignores it" in said
    assert "`ci.gatewright`" in said


def test_init_says_what_to_set_where_ci_cannot_reach_the_source(project, compile_from, tmp_path):
    compile_from({"url": (tmp_path / "gatewright.whl").as_uri(), "archive_info": {}})
    (project.root / "gatewright.yaml").unlink()
    assert "`ci.gatewright`" in project("init").err


@pytest.mark.parametrize(("revision", "moves"), [("", True), ("@main", True), ("@v1", False)])
def test_a_source_on_a_branch_gets_a_warning(project, compile_from, revision, moves):
    settings = f"kind: Project\nci: {{gatewright: 'git+{HTTPS}{revision}'}}\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    assert ("follows a branch" in compile_from(in_git(HTTPS))) == moves
