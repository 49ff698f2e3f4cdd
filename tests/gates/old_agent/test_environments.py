"""The old agent runs on its own lock, and CI can get it ready while it has its logins."""

import pytest

from features.ci.test_lfs_and_submodules import LFS_RULE, check_out, in_a_job, publish, push
from gates.old_agent.shop import (
    AGENT,
    CASES,
    DRIFT,
    RULES,
    blamed_by,
    break_a_case,
    control,
    define,
    excused_by,
    record,
    refusal,
)
from gates.test_environments import AS_A_PACKAGE
from git_server import GitServer
from package_index import PackageIndex
from package_managers import Uv
from support import Project

USES_WORDS = """
    from words import days

    def answer(text):
        return "no" if text == "1" and "weeks" in days(text) else "yes"
"""


def test_a_bump_since_the_baseline_is_blamed_from_an_environment_that_was_built_ahead(
    project, tmp_path
):
    with PackageIndex(tmp_path / "index", port=0) as index:
        team = Uv(project, index).start()
        project.define(CASES, USES_WORDS, gate=RULES)
        recorded = record(project)
        team.bump()
        # The base commit has the same lock as the change, and only the old agent another.
        project.commit()
        project.write("agent.py", project.read("agent.py") + "\nREWORDED = 1\n")
        assert "uv sync --frozen" in project("ci", "prepare", "--base", "main").err
    found = control(project, 3, "--base", "main")
    assert (found["fault"], found["commit"]) == ("change", recorded)
    assert "in its own environment, built from its `uv.lock`" in found["message"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", [["till"], ["uv", "run", "till"]])
@pytest.mark.parametrize("options", [[], ["--no-editable"]])
def test_a_console_script_of_a_workspace_member_runs_the_old_code(
    project, tmp_path, command, options
):
    with PackageIndex(tmp_path / "index", port=0) as index:
        team = Uv(project, index).start()
        workspace = '[tool.uv.workspace]\nmembers = ["libs/*"]\n'
        project.write("pyproject.toml", project.read("pyproject.toml") + workspace)
        member = '[project]\nname = "till"\nversion = "1"\nscripts = {till = "till:main"}\n'
        project.write("libs/till/pyproject.toml", member + AS_A_PACKAGE)
        code = "libs/till/src/till/__init__.py"
        project.write(code, AGENT + "\n    main = lambda: print(answer(input()))")
        team.uv("sync", "--all-packages", *options)
        define(project, None, command=command, env={"UV_NO_SYNC": "1"})
        recorded = record(project)
        break_a_case(project, code)
        team.uv("sync", "--all-packages", "--reinstall-package=till", *options)
        assert blamed_by(project) == recorded


@pytest.mark.exhaustive
def test_a_private_repository_needs_its_login_only_to_fetch(project, tmp_path):
    project.git("lfs", "install", "--local")
    project.write(".gitattributes", f"baselines/*.json {LFS_RULE}\n*.txt {LFS_RULE}\n")
    project.write("word.txt", "yes")
    define(project, AGENT.replace('else "yes"', 'else open("word.txt").read()'))
    recorded = record(project)
    with GitServer(tmp_path / "host") as host:
        publish(project, host, "shop")
        project.write("word.txt", "yes!")
        for _ in range(3):
            base = push(project, host)
        project.write("agent.py", project.read("agent.py") + "\nREWORDED = 1\n")
        push(project, host)
        job = check_out(host, tmp_path / "job")
        job("ci", "fetch", "--lfs", "--no-history", base, env=in_a_job(host))
        assert "shallow clone" in refusal(job, "--base", base, env=DRIFT)
        assert job("ci", "fetch", "--lfs", base, env=in_a_job(host)).text == ""
        assert excused_by(job, "--base", base) == recorded


@pytest.mark.exhaustive
def test_the_old_agent_has_its_own_commit_of_a_submodule(project, tmp_path):
    library = Project(tmp_path / "library")
    library.git("init", "-qb", "main")
    library.write("logic.py", AGENT)
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, "lib")
    define(project, "from lib.logic import answer")
    recorded = record(project)
    inner = Project(project.root / "lib")
    inner.edit("logic.py", 'BROKEN = ""', 'BROKEN = "1"')
    inner.commit()
    project.commit()
    assert blamed_by(project) == recorded
