"""A pool of workers calls any task, with no agent."""

import asyncio

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.running.preflight import why_not_importable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.pool import PoolSettings, WorkerPool
from gatewright.runtime.worker.parent.tasks import CallTool, DescribeTool

CODE = '''
    import os
    def add(a: int, b: int = 1):
        """Add two numbers."""
        return a + b
    def crash(): os._exit(3)
'''


@pytest.fixture
def setup(project):
    project.write("tools.py", CODE)
    project.define([{"id": "a", "input": "x", "expected": "x"}], "def answer(text): return text")
    return RunSetup.outside_a_run(load_plan(project.root, project.root))


def results_of(setup, *tasks):
    """Return the result or the AgentError of each task, called in turn in one pool."""

    async def call_all():
        pool = WorkerPool(setup, PoolSettings(timeout_seconds=30))
        results = []
        try:
            for task in tasks:
                try:
                    results.append(await pool.call(task))
                except AgentError as error:
                    results.append(error)
        finally:
            await pool.close()
        return results

    return asyncio.run(call_all())


def test_tasks_of_several_kinds_share_a_pool_that_outlives_a_crash(setup):
    description, crash, total = results_of(
        setup,
        DescribeTool("tools:add", None),
        CallTool("tools:crash", {}, None),
        CallTool("tools:add", {"a": "2"}, None),
    )
    assert description.description == "Add two numbers."
    assert description.parameters["required"] == ["a"]
    assert crash.kind == "crash"
    assert total.result == 3


def test_an_entry_point_is_imported_and_not_called(setup):
    assert why_not_importable(setup, "tools:crash") is None
    assert "AttributeError" in why_not_importable(setup, "tools:absent")


def test_a_worker_imports_no_slow_module_for_a_plain_agent(project):
    agent = """
        import sys
        def answer(text): return str(sorted({"asyncio", "inspect", "pydantic"} & set(sys.modules)))
    """
    project.define([{"id": "a", "input": "x", "expected": "x"}], agent)
    (trial,) = project.trials()
    assert trial["answer"]["output"] == "[]"
