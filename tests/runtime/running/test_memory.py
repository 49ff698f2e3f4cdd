"""A trial that has ended is freed at once, without waiting for the garbage collector."""

import gc
import json

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.running.session import run_once
from gatewright.runtime.running.settings import RunSettings

CASES = [{"id": f"c{n}", "input": "hi", "expected": "hi"} for n in range(30)]
AGENT = "def answer(text, context): return context.model.complete(text).content"


@pytest.fixture
def no_collections():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("record", [False, True], ids=["live", "recording"])
@pytest.mark.parametrize(
    ("target", "settings"),
    [("bot", {}), ("bot", {"adapter": "python"}), ("team", {})],
    ids=["provider", "python", "workload"],
)
def test_few_attempts_outlive_their_trials(
    project, server, no_collections, target, settings, record
):
    project.define(CASES, AGENT, agent=server.agent() | settings)
    team = json.dumps({"kind": "Workload", "id": "team", "chain": ["bot"]})
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{team}\n")
    plan = load_plan(project.root)
    suite = plan.eval("suite")

    trials = dict.fromkeys(suite.by_id, 1)
    outcome = run_once(plan, plan.target(target), suite, trials, RunSettings(record=record))

    assert outcome.run.summary.passes == len(CASES)
    assert _count(Attempt) < len(CASES) / 2


@pytest.mark.parametrize("record", [False, True], ids=["live", "recording"])
def test_a_closed_session_frees_the_figures_of_its_trials(project, server, no_collections, record):
    project.define(CASES[:2], agent=server.agent())
    plan = load_plan(project.root)
    tallies = _count(Tally)

    run_once(plan, plan.target("bot"), plan.eval("suite"), {"c0": 1}, RunSettings(record=record))

    assert _count(Tally) == tallies


def _count(kind):
    return sum(type(value) is kind for value in gc.get_objects())
