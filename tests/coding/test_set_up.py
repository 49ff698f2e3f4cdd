"""What the other commands make of a coding agent: its workflow, its version and its health."""

import json
import os

import pytest

from gatewright.spec.coding_agents import CODING_PROGRAMS
from support import CHECKOUT

from .conftest import NODE_MODULES

CASES = [{"id": "a", "input": "Hello.", "expected": "Done"}]
WORKFLOW = ".github/workflows/gatewright.yml"


def test_the_tests_run_the_versions_that_workflows_install():
    tested = json.loads((CHECKOUT / "tests/coding/programs/package.json").read_text())
    pinned = {program.package: program.version for program in CODING_PROGRAMS.values()}
    assert tested["dependencies"] == pinned


def test_the_workflow_passes_the_keys_and_installs_the_program_unless_it_is_locked(repo, adapter):
    program = CODING_PROGRAMS[adapter]
    repo.define(CASES, agent={"adapter": adapter})
    repo("compile")
    workflow = repo.read(WORKFLOW)
    assert f"{program.package}@{program.version}" in workflow and "--ignore-scripts" in workflow
    assert all(f"secrets.{name}" in workflow for name in program.key_variables)

    for name in ("package.json", "package-lock.json"):
        repo.write(name, (CHECKOUT / "tests/coding/programs" / name).read_bytes())
    repo("compile")
    workflow = repo.read(WORKFLOW)
    assert "npm ci" in workflow and program.package not in workflow


@pytest.mark.exhaustive
def test_another_version_is_reported_as_a_package_that_changed(repo):
    package = "node_modules/@anthropic-ai/claude-code"
    repo.write(".gitignore", "node_modules\n.gatewright\n")
    repo.write(f"{package}/package.json", '{"version": "2.1.1"}')
    repo.write(f"{package}/bin/claude.exe", "exit 126").chmod(0o755)
    for native in NODE_MODULES.glob("@anthropic-ai/claude-code-*"):
        (repo.root / "node_modules/@anthropic-ai" / native.name).symlink_to(native)
    (repo.root / "node_modules/.bin").mkdir()
    (repo.root / "node_modules/.bin/claude").symlink_to(repo.root / package / "bin/claude.exe")
    repo.define(CASES, agent={"adapter": "claude-code"})
    repo("baseline", "update")
    repo.commit()

    repo.edit(f"{package}/package.json", "2.1.1", "2.1.2")

    assert "@anthropic-ai/claude-code 2.1.1 → 2.1.2" in repo("gate", "--base", "HEAD").out


@pytest.mark.exhaustive
def test_a_wrapper_script_on_the_path_is_the_program(repo, adapter, tmp_path):
    name = CODING_PROGRAMS[adapter].executable
    native = next(path for path in NODE_MODULES.glob(f"@*/*-*-*/**/{name}") if path.is_file())
    repo.write(tmp_path / "bin" / name, f'#!/bin/sh\nexec {native} "$@"\n').chmod(0o755)
    repo.env["PATH"] = os.pathsep.join([str(tmp_path / "bin"), repo.env["PATH"]])
    repo.define(CASES, agent={"adapter": adapter})
    run = repo.run().json
    assert run["summary"]["passes"] == 1
    assert CODING_PROGRAMS[adapter].version in run["locks"][f"lock:{adapter}"]["direct"].values()


@pytest.mark.exhaustive
def test_a_wrapper_script_may_start_from_its_own_folder(repo, tmp_path):
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    (program,) = tmp_path.glob("node_modules/@anthropic-ai/claude-code-*/claude")
    script = f'#!/bin/sh\nexec "$(dirname "$0")/../{program.relative_to(tmp_path)}" "$@"\n'
    repo.write(tmp_path / "bin/claude", script).chmod(0o755)
    repo.define(CASES, agent={"adapter": "claude-code"})
    (trial,) = repo.trials(env={"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"})
    assert trial["answer"]["output"] == "Done."


def test_doctor_finds_the_program_or_says_how_to_install_it(repo, adapter):
    repo.define(CASES, agent={"adapter": adapter, "model": "any"})
    assert f"{CODING_PROGRAMS[adapter].version} is found" in repo("doctor", code=None).text
    repo.define(CASES, agent={"adapter": adapter, "env": {"PATH": str(repo.root)}})
    assert "is not installed" in repo("doctor", code=None).text
