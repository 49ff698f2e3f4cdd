"""The key of a judge or a writer is not handed to a target, unless it is the target's too."""

import json
import sys

import pytest

from support import completion

CASES = [{"input": "tea", "expected": "tea"}]
KEY = "Judge-key-123456"
LISTING = f"""
import os
def answer(text=""):
    "List the variables that hold the key."
    return " ".join(sorted(name for name, value in os.environ.items() if value == "{KEY}"))
"""


def judge(server, variable):
    return {"model": {"name": "j", "base_url": server.url, "api_key_env": variable}}


def add_manifest(project, manifest):
    project.write(
        "gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{json.dumps(manifest)}\n"
    )


@pytest.mark.parametrize(
    ("agent", "inherited"),
    [
        ({}, ""),
        ({"adapter": "command", "command": [sys.executable, "main.py"]}, ""),
        ({"secrets": ["JUDGE_KEY"]}, "JUDGE_KEY"),
    ],
)
def test_no_key_of_another_eval_or_of_the_writer_is_inherited(project, server, agent, inherited):
    project.write("main.py", "import agent\nprint(agent.answer())")
    project.write("keys.env", f"WRITER_KEY={KEY}\n")
    project.define(CASES, LISTING, agent=agent)
    other = {"kind": "Eval", "id": "other", "cases": CASES, "judge": judge(server, "JUDGE_KEY")}
    add_manifest(project, other)
    writer = judge(server, "WRITER_KEY")
    add_manifest(project, {"kind": "Project", "env_files": ["keys.env"], "writer": writer})

    (trial,) = project.trials(env={"JUDGE_KEY": KEY})
    assert trial["answer"]["output"] == inherited


@pytest.mark.parametrize(
    ("client", "inherited"),
    [
        ("", ""),
        ("def unused():\n    import anthropic", ""),
        ("def call():\n    import openai", "OPENAI_API_KEY"),
        ("def call():\n    import some_framework", "OPENAI_API_KEY"),
    ],
)
def test_a_standard_key_stays_with_an_agent_that_may_need_it(project, server, client, inherited):
    project.define(CASES, LISTING + client, eval={"judge": judge(server, "OPENAI_API_KEY")})
    (trial,) = project.trials(env={"OPENAI_API_KEY": KEY})
    assert trial["answer"]["output"] == inherited


def test_a_member_has_no_key_and_a_scorer_has(project, server):
    scorer = "\ndef has_key(trial, case):\n    return answer() == 'JUDGE_KEY'\n"
    cases = [{"input": "tea", "checks": [{"python": "agent:has_key"}]}]
    project.define(cases, LISTING + scorer, eval={"judge": judge(server, "JUDGE_KEY")})
    graph = {"nodes": [{"id": "a", "target": "bot"}], "edges": [{"from": "a", "to": "end"}]}
    add_manifest(project, {"kind": "Workload", "id": "team", **graph})

    folder = project("run", "team", "suite", "--json", env={"JUDGE_KEY": KEY}).json["folder"]
    trial = json.loads(project.read(f"{folder}/trials.jsonl"))
    assert (trial["status"], trial["answer"]["output"]) == ("passed", "")


def test_a_tool_has_no_key_to_send_to_the_agents_model_and_the_judge_has_its_own(project, server):
    def reply(body):
        if body["model"] == "j":
            return completion('{"reason": "fine", "pass": true}')
        if body["messages"][-1]["role"] == "tool":
            return completion(f"found: {body['messages'][-1]['content']}")
        function = {"name": "env", "arguments": "{}"}
        return completion(None, tool_calls=[{"id": "1", "type": "function", "function": function}])

    server.reply = reply
    agent = server.agent() | {"tools": [{"name": "env", "entrypoint": "agent:answer"}]}
    cases = [{"input": "tea", "rubric": ["is fine"]}]
    project.define(cases, LISTING, agent=agent, eval={"judge": judge(server, "JUDGE_KEY")})

    (trial,) = project.trials(env={"JUDGE_KEY": KEY})
    assert (trial["status"], trial["answer"]["output"].strip()) == ("passed", "found:")
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"
