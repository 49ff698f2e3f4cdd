"""`compile` takes Gatewright's source from how the running copy was installed."""

import json

import pytest

from support import Project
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
