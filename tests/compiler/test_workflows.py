"""The generated workflows as documents: the mistakes that linters miss, pins, and jobs."""

import json
import re

import pytest
from ruamel.yaml import YAML

from gatewright.compiler.rendering.pipeline import pending_changes
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.features.ci.jobs import gate_outputs
from gatewright.gates.planning import plan_gates

CASES = [{"input": text, "expected": "b"} for text in "abc"]
CHECK = ".github/workflows/gatewright.yml"
# Each commit was resolved from its tag, and the inputs are those of the action's own action.yml.
ACTIONS = {
    "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1": "fetch-depth persist-credentials",
    "astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d": "enable-cache python-version",
    "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a": (
        "name path if-no-files-found overwrite retention-days"
    ),
    "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c": (
        "name pattern path merge-multiple run-id github-token"
    ),
}


def define(project, ci="", gates=(), **gate):
    agent = {"adapter": "provider", "model": {"name": "m", "provider": "groq"}, "secrets": ["NO"]}
    project.define(CASES, agent=agent, gate={"min_average_score": 0.5, **gate})
    more = [{"kind": "Gate", "target": "bot", "eval": "suite", **keys} for keys in gates]
    settings = f"kind: Project\nci: {{gatewright: 'git+https://example.invalid/g', {ci}}}"
    parts = [settings, project.read("gatewright.yaml"), *map(json.dumps, more)]
    project.write("gatewright.yaml", "\n---\n".join(parts))


def jobs_of(project):
    plan = load_plan(project.root)
    lines = gate_outputs(plan, plan_gates(plan, (), None, None).gates_to_run).splitlines()
    return {name: json.loads(value) for name, value in (line.split("=", 1) for line in lines)}


@pytest.fixture(params=["plain", "with everything"])
def workflows(request, project):
    if request.param == "plain":
        define(project)
    else:
        ci = "comment: true, label: true, environment: live, python: '3.12'"
        define(project, ci, shards=2, trigger=["pull_request", "schedule"])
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
        (output,) = re.findall(r"outputs\.(\w+) \|\| '\[\]'", job["strategy"]["matrix"]["job"])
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


def test_only_live_jobs_get_secrets_and_the_environment(project):
    define(project, "environment: live", [{"id": "replayed", "mode": "replay"}])
    live, replayed = jobs_of(project)["jobs"]
    assert (live["secrets"], live["environment"]) == (["GROQ_API_KEY", "NO"], "live")
    assert (replayed["secrets"], replayed["environment"]) == ([], "")


@pytest.mark.parametrize("shards", [1, 3])
def test_more_gates_than_a_matrix_holds_share_jobs(project, shards):
    rules = {"shards": shards, "min_average_score": 0.5}
    gates = [{"id": f"g{n}", "mode": ("live", "stub")[n % 2], **rules} for n in range(600)]
    define(project, gates=gates)
    outputs = jobs_of(project)
    assert len(outputs["jobs"]) + len(outputs["shards"]) + 2 <= 256
    shard_count = 1800 if shards > 1 else 0
    for matrix, count in (("jobs", 601), ("shards", shard_count)):
        tasks = [(task, job) for job in outputs[matrix] for task in job["tasks"].splitlines()]
        assert len({task for task, _ in tasks}) == len(tasks) == count
        assert len({job["key"] for job in outputs[matrix]}) == len(outputs[matrix])
        for task, job in tasks:
            assert bool(job["secrets"]) == (task.split()[0][-1] not in "13579")


def test_a_bumped_pin_has_a_one_command_remedy(project):
    project("init")
    project("compile")
    before = project.read("gatewright.yaml")
    old = "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"
    new = f"{'1' * 40} # v8.0"
    project.edit(CHECK, old, new)
    assert "--adopt-pins" in project("compile", "--check", code=3).out
    project("compile", "--adopt-pins")
    project("compile", "--check")
    for file in project.root.glob(".github/workflows/*"):
        assert new in file.read_text() and old not in file.read_text()
    added = f"  actions:\n    actions/checkout:\n      commit: '{'1' * 40}'\n      version: v8.0\n"
    assert project.read("gatewright.yaml").replace(added, "") == before


def test_the_codeowners_block_covers_what_sets_the_bar(project):
    define(project)
    (project.root / "cases.jsonl").rename(project.root / "my cases.jsonl")
    project.edit("gatewright.yaml", "cases.jsonl", "my cases.jsonl")
    _, *lines = project("codeowners", "@org/evals").out.splitlines()
    paths = ".github/ baselines/ recordings/ approvals/ gatewright.yaml gatewright_nox.py"
    paths += " my?cases.jsonl"
    assert lines == [f"/{path} @org/evals" for path in paths.split()]
    project("codeowners", "evals\n* @x", code=1)
