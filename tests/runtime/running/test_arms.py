"""Several versions of a target on the same cases, and sessions that share an event loop."""

import asyncio

import pytest

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.running.arms import Arm, open_arm, run_arms
from gatewright.runtime.running.copies import RepositoryCopy, copy_repository
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings

CASES = [{"id": "a", "input": "hi", "expected": "yes"}]
SAYS_YES = "def answer(text): return 'yes'"
SAYS_NO = b"def answer(text): return 'certainly not'"
# It answers only once a second trial is under way too.
WAITS_FOR_ANOTHER = """
    import os, pathlib, time
    def answer(text):
        pathlib.Path(f"{os.getpid()}.started").touch()
        while len(list(pathlib.Path().glob("*.started"))) < 2:
            time.sleep(0.01)
        return "yes"
"""


def plan_of(project, code):
    project.define(CASES, code, agent={"timeout_seconds": 20})
    return load_plan(project.root, project.root)


def test_an_arm_runs_from_its_copy_and_is_stored_with_the_others(project, tmp_path_factory):
    plan = plan_of(project, SAYS_YES)
    tree = tmp_path_factory.mktemp("copy")
    copy_repository(plan, tree, [])
    copied = load_plan(tree, tree)
    changed = RepositoryCopy(copied, {tree / "agent.py": project.write("no.py", SAYS_NO)})
    arms = [Arm("here", plan.target("bot")), Arm("changed", copied.target("bot"), changed)]

    outcomes = run_arms(plan, arms, plan.eval("suite"), {"a": 2}, RunSettings())

    passes = {name: outcome.run.summary.passes for name, outcome in outcomes.items()}
    assert passes == {"here": 2, "changed": 0}
    assert {outcome.folder.parent for outcome in outcomes.values()} == {plan.runs_dir}
    assert (tree / "agent.py").read_text() == project.read("agent.py")


def test_an_arms_trials_can_be_chosen_round_by_round(project):
    plan = plan_of(project, SAYS_YES)

    arm = Arm("only", plan.target("bot"))
    with open_arm(plan, arm, plan.eval("suite"), RunSettings()) as session:
        while session.tally.count("a") < 3:
            session.measure({"a": 1})
        assert session.finish().run.summary.passes == 3


def test_two_arms_cannot_share_a_name(project):
    plan = plan_of(project, SAYS_YES)
    arm = Arm("same", plan.target("bot"))
    with pytest.raises(ValueError, match="name of its own"):
        run_arms(plan, [arm, arm], plan.eval("suite"), {"a": 1}, RunSettings())


def test_sessions_run_side_by_side_on_one_loop(project):
    plan = plan_of(project, WAITS_FOR_ANOTHER)
    suite = plan.eval("suite")

    async def run():
        async with RunSession(
            plan, plan.target("bot"), suite, suite.cases, RunSettings()
        ) as session:
            await session.measure_async({"a": 1})
            return session.finish()

    async def both():
        return await asyncio.gather(run(), run())

    assert [outcome.run.summary.passes for outcome in asyncio.run(both())] == [1, 1]
