"""A provider agent's `timeout_seconds` bounds its whole trial, and not each call of it."""

import json
import time

import pytest

from support import completion

TIMEOUT = 2
# Two of these are over the limit.
SLOW = 1.3
CASES = [{"id": "a", "input": "hi", "expected": "done"}]
TOOLS = f"""
    import time
    def quick(): return "ok"
    def slow(): time.sleep({SLOW}); return "ok"
    def hang(): print("hanging"); time.sleep(600)
"""


def calling(tool):
    call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    return completion(None, tool_calls=[call])


def script(server, *replies):
    """Give these replies in turn within a trial, each after its own delay."""

    def reply(body):
        seconds, response = replies[sum(m["role"] == "tool" for m in body["messages"])]
        time.sleep(seconds)
        return response

    server.reply = reply


def agent_with_tools(project, server):
    project.write("tools.py", TOOLS)
    tools = [{"name": name, "entrypoint": f"tools:{name}"} for name in ("quick", "slow", "hang")]
    return server.agent() | {"tools": tools, "timeout_seconds": TIMEOUT}


@pytest.mark.parametrize(
    "replies",
    [
        [(SLOW, calling("quick")), (SLOW, completion("done"))],
        [(SLOW, calling("quick")), (SLOW, calling("quick")), (0, completion("done"))],
        [(SLOW, calling("slow")), (0, completion("done"))],
    ],
    ids=["slow last call", "slow call before a tool", "slow tool"],
)
def test_calls_that_are_each_in_time_can_be_too_slow_together(project, server, replies):
    script(server, *replies)
    project.define(CASES, agent=agent_with_tools(project, server))
    (trial,) = project.trials(code=2)
    assert trial["fault"] == {
        "kind": "timeout",
        "message": f"no answer within {TIMEOUT} s (`timeout_seconds`)",
    }
    assert trial["latency"] >= TIMEOUT


def test_a_call_that_stalls_late_in_a_trial_is_retried_and_not_blamed_on_the_agent(project, server):
    replies = [(0, calling("slow")), (TIMEOUT + 2, completion("lost")), (0, completion("done"))]

    def reply(body):
        seconds, response = replies.pop(0)
        time.sleep(seconds)
        return response

    server.reply = reply
    project.define(CASES, agent=agent_with_tools(project, server))
    (trial,) = project.trials()
    assert trial["status"] == "passed"
    assert [step["kind"] for step in trial["trajectory"]] == ["model", "tool", "model"]
    assert len(server.requests) == 3


def test_a_tool_that_hangs_is_named_and_keeps_its_log(project, server):
    script(server, (0.5, calling("hang")))
    project.define(CASES, agent=agent_with_tools(project, server))
    (trial,) = project.trials(code=2)
    assert trial["fault"]["kind"] == "timeout"
    assert trial["fault"]["message"].startswith("the tool `hang` failed: no answer within")
    assert "hanging" in trial["log"]


def test_a_member_of_a_workload_keeps_its_own_limit(project, server):
    script(server, (SLOW, calling("quick")), (SLOW, completion("done")))
    manifests = [
        {"kind": "Agent", "id": "member", **agent_with_tools(project, server)},
        {"kind": "Workload", "id": "bot", "chain": ["member"]},
        {"kind": "Eval", "id": "suite", "cases": CASES},
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    (trial,) = project.trials(code=2)
    assert (trial["fault"]["kind"], trial["blame"]) == ("timeout", "member")
    assert trial["latency"] >= TIMEOUT


def test_waits_for_a_rate_limit_do_not_count(project, server):
    script(server, (0, calling("quick")), (0, completion("done")))
    agent = agent_with_tools(project, server)
    agent["model"]["requests_per_minute"] = 60 / (TIMEOUT + 1)
    project.define(CASES, agent=agent)
    started = time.monotonic()
    (trial,) = project.trials()
    assert trial["status"] == "passed"
    assert trial["latency"] < TIMEOUT < time.monotonic() - started
