"""How gates are shared out among the jobs of a workflow."""

import json
import re

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.features.ci.jobs import gate_outputs
from gatewright.gates.planning import plan_gates
from generated_files import define_with_ci


def jobs_of(project):
    plan = load_plan(project.root)
    lines = gate_outputs(plan, plan_gates(plan, (), None, None).gates_to_run).splitlines()
    return {name: json.loads(value) for name, value in (line.split("=", 1) for line in lines)}


def test_a_spare_is_its_matrix_with_no_text_that_a_secret_is_likely_to_hold(project):
    define_with_ci(project)
    plan = load_plan(project.root)
    lines = gate_outputs(plan, plan_gates(plan, (), None, None).gates_to_run, "abc123")
    outputs = dict(line.split("=", 1) for line in lines.splitlines())
    for name in ("jobs", "shards"):
        assert json.loads(outputs[f"{name}_spare"]) == outputs[name]
        assert re.fullmatch(r'"(\\u00\w\w)+"', outputs[f"{name}_spare"])


def test_only_live_jobs_get_secrets_and_the_environment(project):
    define_with_ci(project, "environment: live", [{"id": "replayed", "mode": "replay"}])
    live, replayed = jobs_of(project)["jobs"]
    assert (live["secrets"], live["environment"]) == (["GROQ_API_KEY", "NO"], "live")
    assert (replayed["secrets"], replayed["environment"]) == ([], "")


@pytest.mark.parametrize("shards", [1, 3])
def test_more_gates_than_a_matrix_holds_share_jobs(project, shards):
    rules = {"shards": shards, "min_average_score": 0.5}
    gates = [{"id": f"g{n}", "mode": ("live", "stub")[n % 2], **rules} for n in range(600)]
    define_with_ci(project, gates=gates)
    outputs = jobs_of(project)
    assert len(outputs["jobs"]) + len(outputs["shards"]) + 3 <= 256
    shard_count = 1800 if shards > 1 else 0
    for matrix, count in (("jobs", 601), ("shards", shard_count)):
        tasks = [(task, job) for job in outputs[matrix] for task in job["tasks"].splitlines()]
        assert len({task for task, _ in tasks}) == len(tasks) == count
        assert len({job["key"] for job in outputs[matrix]}) == len(outputs[matrix])
        for task, job in tasks:
            assert bool(job["secrets"]) == (task.split()[0][-1] not in "13579")
