"""A project whose agent calls models that have prices, and ways to age its baseline."""

import json

import pytest

CASES = [{"id": id, "input": f"yes {id}", "expected": "yes"} for id in "ab"]
CALLS_EACH_MODEL = """
    def answer(x, context):
        for name in open("models.txt").read().split():
            context.model.complete(x, model=name)
        return x
"""
each_kind_of_gate = pytest.mark.parametrize(
    "kind", [{}, {"deterministic": False, "baseline_trials": 3}], ids=["exact", "statistical"]
)


def define(project, server, models, gate, **model):
    """Define an agent that calls each of the models, whose names are separated by spaces."""
    project.write("models.txt", models)
    agent = {"model": server.agent(**model)["model"], "files": ["models.txt"]}
    project.define(CASES, CALLS_EACH_MODEL, agent=agent, gate=gate)


def rewrite_baseline(project, factor, as_0_1=False):
    """Make it one that was priced at `factor` times today's rates."""
    baseline = json.loads(project.read("baselines/check.json"))
    for rates in baseline["prices"].values():
        for kind in ("input", "cached_input", "cache_write", "output"):
            rates[kind] *= factor
    for case in baseline["cases"].values():
        case["usage"]["cost"]["mean"] *= factor
        if as_0_1:
            del case["models"]
    if as_0_1:
        del baseline["prices"], baseline["metering"]
    project.write("baselines/check.json", json.dumps(baseline))
