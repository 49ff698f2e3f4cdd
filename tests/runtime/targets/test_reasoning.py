"""A model's thoughts are stored, and are not the answer, however the answer arrives."""

import json
import sys
from pathlib import Path

from support import completion

TEA = [{"equals": "Tea"}, {"forbidden_terms": ["coffee"]}]
THINKS = "def answer(text): return f'<think>Coffee?</think>\\n{text}'"


def said(trial):
    return trial["status"], trial["answer"]["output"], trial["answer"].get("reasoning")


def test_every_form_of_a_providers_reasoning(project, server):
    text = {"type": "text", "text": "Tea"}
    replies = [
        completion("<think>Coffee?</think>\nTea"),
        completion("Tea", reasoning_content="Coffee?"),
        completion("Tea", reasoning="Coffee?", reasoning_details=[{"text": "Coffee?"}]),
        completion([{"type": "thinking", "thinking": [{"type": "text", "text": "Coffee?"}]}, text]),
        completion([{"type": "text", "text": "Coffee?", "thought": True}, text]),
    ]
    server.reply = lambda body: replies[int(body["messages"][-1]["content"])]
    cases = [{"input": str(n), "checks": TEA} for n in range(len(replies))]
    project.define(cases, agent=server.agent())
    assert [said(trial) for trial in project.trials()] == [("passed", "Tea", "Coffee?")] * 5


def test_thoughts_alone_are_no_answer(project, server):
    cut_off = completion("<think>Tea, or")
    cut_off["choices"][0]["finish_reason"] = "length"
    replies = [cut_off, completion("<think>Tea</think>"), completion("", reasoning_content="Tea")]
    server.reply = lambda body: replies[int(body["messages"][-1]["content"])]
    cases = [{"id": f"c{n}", "input": str(n), "checks": TEA[1:]} for n in range(len(replies))]
    project.define(cases, agent=server.agent())
    faults = [trial["fault"] for trial in project.trials(code=None)]
    assert [fault["kind"] for fault in faults] == ["truncated", "no-content", "no-content"]
    assert all("Tea" in fault["reasoning"] for fault in faults)


def test_a_commands_thoughts_are_shown_without_secrets(project):
    program = "import os; print('[THINK]Coffee for', os.environ['SHOP_KEY'], '[/THINK]Tea')"
    project.write("agent.py", program)
    command = {"adapter": "command", "command": [sys.executable, "agent.py"]}
    project.define([{"input": "x", "checks": TEA}], agent=command | {"secrets": ["SHOP_KEY"]})
    key = {"SHOP_KEY": "canary-123456"}
    (trial,) = project.trials(env=key)
    assert said(trial) == ("passed", "Tea", "Coffee for [SHOP_KEY]")
    project("report", "--output", "page.html", env=key)
    assert "Coffee for [SHOP_KEY]" in project.read("page.html")
    assert b"canary" not in project.everything_stored()


def test_a_node_hands_on_and_routes_by_its_answer(project):
    code = """
    def router(text): return "<think>\\ncoffee\\n</think>\\ntea"
    def tea(text): return "<think>Coffee?</think>Tea"
    def coffee(text): return "Coffee"
    def echo(text): return "Tea" if text == "Tea" else "It got thoughts."
    """
    project.write("agent.py", code)
    manifests = [
        {"kind": "Agent", "id": name, "adapter": "python", "entrypoint": f"agent:{name}"}
        for name in ("router", "tea", "coffee", "echo")
    ]
    edges = [
        {"from": "router", "to": "tea", "when": "route == 'tea'"},
        {"from": "router", "to": "coffee", "default": True},
        {"from": ["tea", "coffee"], "to": "echo"},
        {"from": "echo", "to": "end"},
    ]
    manifests += [
        {
            "kind": "Workload",
            "id": "bot",
            "nodes": ["router", "tea", "coffee", "echo"],
            "edges": edges,
        },
        {"kind": "Eval", "id": "suite", "cases": [{"input": "x", "checks": TEA}]},
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    (trial,) = project.trials()
    assert said(trial) == ("passed", "Tea", "coffee\n\nCoffee?")


def test_neither_side_of_a_dialogue_hears_the_others_thoughts(project, server):
    lines = iter(["<think>Not [DONE] yet.</think>Tea", "<think>Good.</think>[DONE]"])
    server.reply = lambda body: completion(next(lines))
    case = {"id": "a", "input": "Hello", "dialogue": {"goal": "Get tea"}, "checks": TEA}
    project.define([case], THINKS, eval={"user": {"model": server.agent()["model"]}})
    (trial,) = project.trials()
    turns = [(turn["user"], turn["output"]) for turn in trial["exchanges"]]
    assert turns == [("Hello", "Hello"), ("Tea", "Tea")]
    assert said(trial) == ("passed", "Tea", "Coffee?\n\nCoffee?")
    assert "think" not in json.dumps(server.requests)


def test_an_agent_that_returns_a_models_response_gets_its_text_as_history(project, server):
    lines = iter(["More", "More", "[DONE]"])
    server.reply = lambda body: completion(next(lines))
    agent = """
        def answer(text, context):
            if not context.turns:
                return {"output": {"choices": [{"message": {"role": "assistant", "content": "A"}}]}}
            if len(context.turns) == 2:
                return "<think>Hm.</think>B"
            return repr([turn["content"] for turn in context.turns[1::2]])
    """
    case = {"id": "a", "input": "Hello", "dialogue": {"goal": "Get tea"}, "checks": TEA}
    project.define([case], agent, eval={"user": {"model": server.agent()["model"]}})
    (trial,) = project.trials()
    assert trial["answer"]["output"] == "['A', '<think>Hm.</think>B']"


def test_a_recorded_trace(project):
    replies = [
        {"role": "assistant", "content": "<think>Coffee?</think>Tea"},
        {"role": "assistant", "content": "Tea", "reasoning_content": "Coffee?"},
        {"role": "model", "parts": [{"text": "Coffee?", "thought": True}, {"text": "Tea"}]},
    ]
    traces = [{"messages": [{"role": "user", "content": "x"}, reply]} for reply in replies]
    project.write("traces.jsonl", "\n".join(map(json.dumps, traces)))
    project.define([{"input": "x", "checks": TEA}], THINKS)
    folder = Path(project("score", "traces.jsonl", "--eval", "suite", "--json").json["folder"])
    trials = map(json.loads, (folder / "trials.jsonl").read_text().splitlines())
    assert [said(trial) for trial in trials] == [("passed", "Tea", "Coffee?")] * 3


def test_rescoring_a_trial_that_was_stored_with_its_thoughts(project):
    project.define([{"input": "Tea", "checks": TEA}], "answer = lambda text: 'Coffee'")
    file = Path(project.run().json["folder"]) / "trials.jsonl"
    # This is how release 0.1.0 would have stored it.
    trial = json.loads(file.read_text())
    trial["answer"]["output"] = "<think>Coffee?</think>Tea"
    del trial["tools_visible"]
    file.write_text(json.dumps(trial) + "\n")
    assert project("rescore", "--json").json["summary"]["passes"] == 1
