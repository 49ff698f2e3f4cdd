"""`gatewright evals expand`."""

import json


def test_expand_adds_drafts_from_failures_and_traces(briefed):
    briefed("evals", "generate", "bot")
    briefed("evals", "approve", "bot")
    briefed.edit("facts.json", "20 cents", "nothing")
    briefed("run", "bot", "bot")
    (case,) = briefed("evals", "expand", "bot", "--json").json["cases"]
    assert "from-failure" in case["tags"] and case["expected"] == "20 cents"
    assert briefed("evals", "expand", "bot", "--json").json["cases"] == []

    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Can I renew?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Twice."},
        {"role": "assistant", "content": "Twice."},
    ]
    more = "examples:\n  - {input: How much is a late book, expected: nothing}\n"
    briefed.edit("briefs/bot.yaml", "examples:\n", more)
    assert len(briefed("evals", "expand", "bot", "--json").json["cases"]) == 1
    briefed.write("trace.json", json.dumps(messages))
    (case,) = briefed("evals", "expand", "bot", "--traces", "trace.json", "--json").json["cases"]
    assert (case["input"], case["checks"]) == ("Can I renew?", {"required_tools": ["look_up"]})
    review = briefed("evals", "review", "bot", "--json").json
    assert len(review["cases"]) == 5 and review["state"] != "approved"


def test_expand_tells_scenarios_apart_by_their_history(briefed):
    def scenario(thing, answer):
        turns = [{"role": "user", "content": f"I have a {thing}."}]
        return f"  - {json.dumps({'turns': turns, 'input': 'And so?', 'expected': answer})}\n"

    brief = briefed.read("briefs/bot.yaml") + "scenarios:\n" + scenario("loan", "three weeks")
    briefed.write("briefs/bot.yaml", brief)
    briefed("evals", "generate", "bot")
    briefed.write("briefs/bot.yaml", brief + scenario("fine", "20 cents"))
    (case,) = briefed("evals", "expand", "bot", "--json").json["cases"]
    assert case["expected"] == "20 cents"
