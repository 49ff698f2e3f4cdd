"""The project's own CI names sessions that exist, and leaves no test out."""

import os
import re
import runpy
import tomllib

import pytest
from ruamel.yaml import YAML

from support import CHECKOUT, Project

SCRIPTS = sorted((CHECKOUT / ".ci").iterdir())
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
NOXFILE = CHECKOUT / "noxfile.py"


@pytest.fixture(scope="module")
def sessions():
    listing = Project(CHECKOUT).nox("--list").out
    return set(re.findall(r"(?m)^[*-] (\S+)", listing))


def named_in(file):
    """Return the sessions that a script or a page passes to `.ci/nox -s`."""
    calls = re.findall(r"\.ci/nox -s ([^#|`\n]*)", file.read_text())
    return {name.strip('"') for call in calls for name in call.partition(" -- ")[0].split()}


def workflow_jobs():
    return YAML(typ="safe").load(CHECKOUT / ".github/workflows/ci.yml")["jobs"].values()


def named_in_workflow():
    names = set()
    for job in workflow_jobs():
        assert '.ci/nox -s "$CHECK"' in job["steps"][-1]["run"]
        matrix = job["strategy"]["matrix"]
        names |= {*matrix["check"], *(each["check"] for each in matrix.get("include", []))}
    return names


def test_every_session_that_the_workflow_names_exists(sessions):
    assert named_in_workflow() - sessions == set()


def test_every_session_that_a_script_or_a_page_names_exists(sessions):
    assert named_in(CHECKOUT / ".ci/run") and named_in(CHECKOUT / ".ci/full")
    unknown = {file.name: named_in(file) - sessions for file in [*SCRIPTS, *PAGES]}
    assert {name: each for name, each in unknown.items() if each} == {}


def test_the_workflow_runs_the_sessions_that_the_scripts_run():
    assert named_in_workflow() == {name for script in SCRIPTS for name in named_in(script)}


def test_a_job_installs_micromamba_if_one_of_its_sessions_needs_it():
    sessions = re.findall(r"(?ms)^def (\w+)\(session.*?\n(.*?)^(?=\S)", NOXFILE.read_text())
    needing = {name for name, body in sessions if re.search(r"install_(programs|model)\(", body)}
    assert {"install", "workflow", "model"} <= needing
    for job in workflow_jobs():
        if needing & set(job["strategy"]["matrix"]["check"]):
            assert any("micromamba=" in step.get("run", "") for step in job["steps"])


def test_the_scripts_are_executable():
    assert [script.name for script in SCRIPTS if not os.access(script, os.X_OK)] == []


def test_every_test_file_belongs_to_a_session_of_the_run_script():
    noxfile = runpy.run_path(NOXFILE)
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    paths = [*settings["tool"]["pytest"]["ini_options"]["testpaths"], *noxfile["SLOW"]]
    paths += [f"tests/{name}" for name in noxfile["OWN_SESSIONS"] & named_in(CHECKOUT / ".ci/run")]
    chosen = {match for path in paths for match in CHECKOUT.glob(path)}
    files = CHECKOUT.glob("tests/**/test_*.py")
    assert [file for file in files if chosen.isdisjoint([file, *file.parents])] == []
    assert {"tests", "slow"} <= named_in(CHECKOUT / ".ci/run")
