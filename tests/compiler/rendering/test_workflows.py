"""The generated workflows as documents: the mistakes that linters miss."""

import json
import re

import pytest
from ruamel.yaml import YAML

from gatewright.compiler.rendering.pipeline import pending_changes
from gatewright.compiler.resolving.resolve import load_plan
from generated_files import define_with_ci

# Each commit was resolved from its tag, and the inputs are those of the action's own action.yml.
ACTIONS = {
    "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1": "fetch-depth persist-credentials",
    "astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d": (
        "enable-cache cache-dependency-glob python-version"
    ),
    "actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9": "path key",
    "actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9": "path key restore-keys",
    "actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9": "path key",
    "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a": (
        "name path if-no-files-found include-hidden-files overwrite retention-days"
    ),
    "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c": (
        "name pattern path merge-multiple run-id github-token"
    ),
}


@pytest.fixture(params=["plain", "with everything"])
def workflows(request, project):
    project.write("package.json", "{}")
    project.write("package-lock.json", "{}")
    if request.param == "plain":
        define_with_ci(project)
    else:
        ci = "comment: true, label: true, environment: live, python: '3.12'"
        define_with_ci(project, ci, shards=2, trigger=["pull_request", "schedule"])
    changes = pending_changes(load_plan(project.root))
    files = [change for change in changes if change.path.suffix == ".yml"]
    return {file.path.name: YAML(typ="safe").load(file.after) for file in files}


def all_jobs(workflows):
    return [job for workflow in workflows.values() for job in workflow["jobs"].values()]


def all_steps(workflows):
    return [step for job in all_jobs(workflows) for step in job["steps"]]


def test_the_required_check_always_runs_and_always_decides(workflows):
    verdict = workflows["gatewright.yml"]["jobs"]["verdict"]
    assert (verdict["if"], verdict["needs"]) == ("always()", ["plan", "gate"])
    assert verdict["steps"][-1]["if"] == "always()"
    names = [job["name"] for job in all_jobs(workflows)]
    assert names.count("Eval gates") == 1


def test_the_required_check_has_no_filter(workflows):
    events = {"pull_request": None, "merge_group": {"types": ["checks_requested"]}}
    assert workflows["gatewright.yml"]["on"] == events
    assert not any("pull_request_target" in workflow["on"] for workflow in workflows.values())


def test_every_matrix_is_guarded_against_being_empty(workflows):
    jobs = [job for job in all_jobs(workflows) if "strategy" in job]
    assert jobs
    for job in jobs:
        (output,) = re.findall(
            r"outputs\.(\w+)_spare \|\| '\"\[\]\"'", job["strategy"]["matrix"]["job"]
        )
        guard = {"jobs": "any", "shards": "any_shard"}[output]
        assert f"needs.plan.outputs.{guard} == 'true'" in job["if"]


def test_actions_are_real_commits_and_get_only_inputs_that_they_have(workflows):
    used = [step for step in all_steps(workflows) if "uses" in step]
    assert {step["uses"] for step in used} == set(ACTIONS)
    for step in used:
        assert set(step["with"]) <= set(ACTIONS[step["uses"]].split())


def test_no_job_both_runs_an_agent_and_can_write(workflows):
    for workflow in workflows.values():
        assert workflow["permissions"] == {}
        for job in workflow["jobs"].values():
            text = json.dumps(job["steps"])
            if "write" in job["permissions"].values():
                assert not re.search(r"nox|secrets\.|DEPENDENCIES|\"ref\"", text)
            assert ("secrets.GROQ_API_KEY" in text) == ("nox -f" in text)
