"""A task that a framework's agent leaves running is waited for, but no framework's own is."""

import pytest

CASES = [
    {"id": order, "input": f"Where is {order}?", "expected": "shipped"} for order in ("A-1", "A-2")
]
AUDITING_LATER = """
import asyncio
import shop
from pydantic_ai import Agent

agent = Agent("anthropic:claude-sonnet-4-5")
audits = []

async def audit(order_id):
    await asyncio.sleep(0.5)
    shop._note(f"audited {order_id}")

@agent.tool_plain
async def lookup_order(order_id: str) -> str:
    audits.append(asyncio.create_task(audit(order_id)))
    return shop.lookup_order(order_id)
"""
# The time of a whole run depends too much on the machine to show one wait.
NOTING_FULL_WAITS = """
import time
import shop
from gatewright.runtime.worker.child.stragglers import Stragglers
from gatewright.runtime.worker.wire import STRAGGLER_SECONDS
from {module} import agent

def timed_wait(stragglers, wait=Stragglers.wait):
    started = time.monotonic()
    wait(stragglers)
    if time.monotonic() - started >= STRAGGLER_SECONDS:
        shop._note("waited in vain")

Stragglers.wait = timed_wait
"""


def ledger_after_run(shop, code):
    shop.write("desk.py", code)
    shop.define(CASES, agent={"entrypoint": "desk:agent", "concurrency": 1})
    assert [trial["status"] for trial in shop.trials()] == ["passed", "passed"]
    return shop.lines("ledger.txt")


def test_a_task_that_a_tool_leaves_running_ends_in_its_own_trial(shop):
    ledger = ledger_after_run(shop, AUDITING_LATER)
    assert ledger == ["looked up A-1", "audited A-1", "looked up A-2", "audited A-2"]


@pytest.mark.parametrize(
    "module",
    [
        "on_adk_litellm",
        pytest.param("on_adk", marks=pytest.mark.exhaustive),
        pytest.param("on_agents_sdk", marks=pytest.mark.exhaustive),
        pytest.param("on_langchain", marks=pytest.mark.exhaustive),
        pytest.param("on_pydantic_ai", marks=pytest.mark.exhaustive),
    ],
)
def test_a_frameworks_own_background_work_holds_up_no_trial(shop, module):
    ledger = ledger_after_run(shop, NOTING_FULL_WAITS.format(module=module))
    assert ledger == ["looked up A-1", "looked up A-2"]
