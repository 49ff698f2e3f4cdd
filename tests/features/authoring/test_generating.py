"""Generating an eval from a brief, and approving it."""

import json

import pytest

from ..samples import use_writer


def test_only_cases_that_can_pass_and_fail_are_generated(briefed):
    more = [
        {"input": "Is the loan three weeks?", "expected": "three weeks"},
        {"input": "Hello", "expected": "hi", "forbidden": "hi"},
        {"input": "Renew it", "tools": "renew"},
        {"input": "Be nice"},
        {"input": "Tell me all", "expected": "word " * 13, "tools": "look_up"},
    ]
    added = "".join(f"  - {json.dumps(example)}\n" for example in more)
    briefed.edit("briefs/bot.yaml", "examples:\n", f"examples:\n{added}")
    found = briefed("evals", "generate", "bot", "--json").json
    assert [entry["input"] for entry in found["left_out"]] == [example["input"] for example in more]
    assert briefed("run", "bot", "bot", "--json").json["summary"]["passes"] == 2
    briefed.write("helpdesk/bot.py", "def answer(question):\n    return question")
    assert briefed("run", "bot", "bot", "--json").json["summary"]["passes"] == 0


def test_a_writer_that_never_answers_is_unknown(briefed, server):
    server.reply = lambda body: (401, {"error": {"message": "no"}}, {})
    use_writer(briefed, server)
    briefed("evals", "generate", "bot", code=2)


@pytest.mark.parametrize(
    ("ending", "cause", "calls"),
    [("length", "raise its `max_tokens`", 2), ("stop", "could not be read", 4)],
)
def test_a_reply_that_is_no_case_names_its_cause(briefed, server, ending, cause, calls):
    choice = {"message": {"content": '{"input": "How lo'}, "finish_reason": ending}
    server.reply = lambda body: {"choices": [choice]}
    use_writer(briefed, server)
    assert cause in briefed("evals", "generate", "bot", "--count", 2, code=2).out
    assert len(server.requests) == calls


def test_a_new_split_voids_an_approval(briefed):
    briefed("evals", "generate", "bot")
    briefed("evals", "approve", "bot")
    briefed.edit("evals/bot.yaml", "generated:", "splits: {quick: {tags: example}}\ngenerated:")
    assert briefed("evals", "review", "bot", "--json").json["state"] == "edited"
