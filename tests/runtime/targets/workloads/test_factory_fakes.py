"""A factory's workload stops the run if a faked tool gives a result without its fake."""

import json

import pytest

from support import completion

FACTORY = """
def refund(order):
    return run_for_real(order)

def run_for_real(order):
    with open("ledger.txt", "a") as ledger:
        print(order, file=ledger)
    return "real"

def reporting(model, hook):
    def answer(order):
        hook({"kind": "delegate", "name": "clerk"})
        result = TOOL(order)
        hook({"kind": "tool", "name": "refund", "result": result})
        return result
    return answer

def silent(model, hook):
    def answer(order):
        question = {"role": "user", "content": order}
        call = model.complete([question]).tool_calls[0]
        function = {"name": call.name, "arguments": "{}"}
        calls = [{"id": call.id, "type": "function", "function": function}]
        request = {"role": "assistant", "tool_calls": calls}
        result = {"role": "tool", "tool_call_id": call.id, "content": TOOL(order)}
        return model.complete([question, request, result]).content
    return answer
"""
REPLIES = [{"tool": "refund", "reply": "fake"}]
CASES = [
    {"id": order, "input": order, "expected": "fake", "tool_replies": REPLIES}
    for order in ("first", "second")
]


def refund_and_repeat(body):
    """Play a model that calls `refund`, and then repeats its result."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return completion(last["content"])
    function = {"name": "refund", "arguments": "{}"}
    return completion(None, tool_calls=[{"id": "c", "type": "function", "function": function}])


@pytest.fixture(params=["reporting", "silent", "nested"])
def define_calling(request, team, server):
    """Return a function that defines a factory's workload, given the function that it refunds by.

    The call shows as a step that the system reports, or only in its model traffic. The nested
    workload reports it, as the node of a chain.
    """
    server.reply = refund_and_repeat

    def define(function):
        code = FACTORY.replace("TOOL", function)
        if request.param == "nested":
            inner = {"kind": "Workload", "id": "inner", "factory": "team:reporting"}
            team("chain: [inner]", code, CASES, agents=[inner])
        else:
            model = json.dumps(server.agent()["model"])
            team(f"factory: team:{request.param}\nmodel: {model}", code, CASES)

    return define


def test_a_missed_fake_stops_the_run(project, define_calling):
    define_calling("run_for_real")
    report = project("run", "bot", "suite", "--concurrency", 1, code=2).text
    assert "without reaching the fake" in " ".join(report.split())
    assert project.lines("ledger.txt") == ["first"]


def test_a_fake_that_is_reached_lets_the_run_go_on(project, define_calling):
    define_calling("refund")
    assert [trial["status"] for trial in project.trials()] == ["passed", "passed"]
    assert project.lines("ledger.txt") == []
