"""Recordings of release 0.1.0 replay, although today's requests word some things otherwise."""

import json

from judging import YES, define
from support import completion


def age_recordings(project, today="", in_0_1=""):
    """Make the recordings those of release 0.1.0, which had no `variables`."""
    for file in (project.root / "recordings").rglob("*.json"):
        recording = json.loads(file.read_text())
        del recording["variables"]
        for call in recording["calls"]:
            for message in call["request"]["messages"]:
                if message["content"] == today:
                    message["content"] = in_0_1
        file.write_text(json.dumps(recording))


def replayed(project):
    (trial,) = project.trials("--mode", "replay", code=None)
    return trial["status"]


def test_only_an_old_verdict_may_have_missed_the_structured_output(project, server):
    server.reply = lambda body: completion(YES)
    define(project, server, [{"input": "x", "rubric": "Is kind"}])
    project.run("--record")
    project.write("agent.py", "answer = lambda text: {'output': text, 'structured_output': [1]}")
    assert replayed(project) == "unknown"
    age_recordings(project)
    assert replayed(project) == "passed"


def test_a_node_that_was_handed_thoughts(project, server):
    server.reply = lambda body: completion("<think>Hm.</think>Tea")
    manifests = [
        {"kind": "Agent", "id": "one", **server.agent()},
        {"kind": "Agent", "id": "two", **server.agent()},
        {"kind": "Workload", "id": "bot", "chain": ["one", "two"]},
        {"kind": "Eval", "id": "suite", "cases": [{"input": "x", "expected": "Tea"}]},
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    project.run("--record")
    assert server.requests[1]["messages"] == [{"role": "user", "content": "Tea"}]
    age_recordings(project, today="Tea", in_0_1="<think>Hm.</think>Tea")
    assert replayed(project) == "passed"


def test_a_tools_result_that_was_written_otherwise(project, server):
    calling = completion(None, tool_calls=[{"id": "c", "function": {"name": "wait"}}])
    server.reply = lambda body: completion("Tea") if len(body["messages"]) > 1 else calling
    code = "from datetime import timedelta\ndef wait(): return timedelta(minutes=5)"
    agent = server.agent() | {"tools": [{"name": "wait", "entrypoint": "agent:wait"}]}
    project.define([{"input": "x", "expected": "Tea"}], code, agent=agent)
    project.run("--record")
    assert server.requests[1]["messages"][-1]["content"] == "PT5M"
    age_recordings(project, today="PT5M", in_0_1="0:05:00")
    assert replayed(project) == "passed"
    project.edit("agent.py", "minutes=5", "minutes=60")
    assert replayed(project) == "unknown"
