"""The environment of an earlier lock, with the package managers that this session installs."""

import json
import shutil

import pytest

from package_index import PackageIndex
from package_managers import (
    CASES,
    POETRY,
    Npm,
    Pnpm,
    Poetry,
    blame,
    bumped,
    fault,
    state_of,
    to_main,
)


@pytest.fixture
def registry(tmp_path):
    with PackageIndex(tmp_path / "index", port=0) as index:
        yield index


@pytest.mark.parametrize("kind", [Poetry, Npm, Pnpm])
def test_the_control_and_blame_share_one_build(project, registry, kind):
    team = bumped(kind(project, registry))
    environment = project.root / team.environment
    if kind is Poetry:
        project.env["VIRTUAL_ENV"] = str(environment)
    before = state_of(environment), project.read(team.lock)

    who, message = fault(project)
    assert who == "change", message
    assert f"its own environment, built from its `{team.lock}`" in message

    shutil.rmtree(project.env["XDG_CACHE_HOME"])
    registry.requests.clear()
    assert blame(project) == {f"lock:{team.lock}": "at fault"}
    assert not registry.requests
    assert (state_of(environment), project.read(team.lock)) == before


@pytest.mark.parametrize(
    ("kind", "version"),
    [
        (Npm, "*"),
        pytest.param(Pnpm, "workspace:*", marks=pytest.mark.exhaustive),
        pytest.param(Pnpm, "file:libs/till", marks=pytest.mark.exhaustive),
    ],
)
def test_the_base_runs_its_own_workspace_packages(project, registry, kind, version):
    team = kind(project, registry).start()
    till = {"name": "@shop/till", "version": "1.0.0", "type": "module", "main": "index.js"}
    project.write("libs/till/package.json", json.dumps(till | {"dependencies": {"words": "1.0.0"}}))
    code = "libs/till/index.js"
    project.write(code, 'import * as words from "words";\nexport const days = words.days;\n')
    top = {"name": "shop", "workspaces": ["libs/*"], "dependencies": {"@shop/till": version}}
    project.write("package.json", json.dumps(top))
    if version.startswith("workspace"):
        project.write("pnpm-workspace.yaml", "packages: [libs/*]\n")
    project.edit("agent.mjs", '"words"', '"@shop/till"')
    team.install()
    project.define(CASES, agent=team.agent, gate={"control": True})
    to_main(project)

    project.edit(code, "= words.days", "= String")
    team.install()
    assert fault(project)[0] == "change"

    project.edit("libs/till/package.json", '"words": "1.0.0"', '"words": "1.1.0"')
    team.install()
    who, message = fault(project)
    assert who == "change", message
    assert "its own environment" in message


@pytest.mark.exhaustive
def test_the_settings_that_git_ignores_count(project, registry):
    team = Npm(project, registry).start({"control": True})
    project.write(".gitignore", project.read(".gitignore") + ".npmrc\n")
    registry.require_password("the-right-password")
    token = f"{registry.url.removeprefix('http:')}/:_authToken=the-right-password\n"
    project.write(".npmrc", project.read(".npmrc") + token)
    to_main(project)
    team.bump()
    shutil.rmtree(project.env["XDG_CACHE_HOME"])
    assert fault(project)[0] == "change"


@pytest.mark.exhaustive
def test_poetry_run_may_keep_its_environment_outside_the_project(project, registry):
    team = Poetry(project, registry).start()
    shutil.rmtree(project.root / ".venv")
    team.call(POETRY, "install", "--no-root")
    project.write("main.py", "import words\nprint(words.days(input()))\n")
    agent = {"adapter": "command", "command": ["poetry", "run", "python", "main.py"]}
    project.define(CASES, agent=agent, gate={"control": True})
    to_main(project)
    project.edit("main.py", "words.days", "str")
    assert fault(project)[0] == "change"
    team.bump()
    assert fault(project)[0] == "change"


@pytest.mark.exhaustive
def test_a_missing_tool_blames_nobody(project, registry):
    bumped(Poetry(project, registry))
    who, message = fault(project, {"PATH": "/usr/bin:/bin", "HOME": str(registry.folder)})
    assert who == "unknown"
    assert "`poetry` was not found; install it" in message
