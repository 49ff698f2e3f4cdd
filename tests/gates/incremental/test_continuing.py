"""Trials that continue a touched recording, and are live from the request that differs."""

import json
import sys

import pytest

from gatewright.spec.budget import Budget
from support import completion

from .sessions import THREE_CALLS


def test_a_trial_replays_up_to_its_first_difference_and_is_live_from_there(check):
    check.record(THREE_CALLS)
    trial = check.survey()
    assert (trial.status, trial.source, trial.number, trial.latency) == (
        "passed",
        "replayed",
        7,
        None,
    )
    assert (trial.replay.recording, trial.replay.replayed_calls) == (0, 3)
    assert (trial.replay.saved.tokens, trial.replay.difference) == (60, None)

    check.project.edit("agent.py", "second ", "next ")
    trial = check.survey()
    assert (trial.status, trial.replay.difference.call, check.asked()) == ("unknown", 1, [])
    assert "was recorded as `second first tea`, and is now `next" in trial.replay.difference.message

    trial = check.continued()
    assert check.asked() == ["next first tea", "third tea"]
    assert (trial.status, trial.source, trial.latency) == ("passed", "live", None)
    assert (trial.replay.replayed_calls, trial.replay.live_calls) == (1, 2)
    assert (trial.usage.tokens, trial.replay.saved.tokens, check.run.spent.tokens) == (60, 20, 40)


def test_a_conversation_that_the_provider_will_not_continue_starts_again(check):
    signature = "old"

    def reply(body):
        text = body["messages"][-1]["content"]
        if "signed" in text and signature not in text:
            return 400, {"error": {"message": "Invalid signature"}}, {}
        return completion(f"signed {signature}" if text.startswith("first") else text)

    check.server.reply = reply
    check.record(THREE_CALLS)
    signature = "new"
    check.project.edit("agent.py", "second ", "next ")
    trial = check.continued()
    assert check.asked() == ["next signed old", "first tea", "next signed new", "third tea"]
    assert (trial.status, trial.retries, trial.replay.restarted) == ("passed", 0, True)
    assert (trial.replay.replayed_calls, trial.replay.live_calls) == (0, 4)
    assert trial.latency and trial.replay.difference.call == 1


def test_a_chain_of_responses_replays_wholly_or_starts_again(check):
    def reply(body):
        message = {"type": "message", "content": [{"type": "output_text", "text": "tea"}]}
        return {"id": f"resp_{body['input']}", "status": "completed", "output": [message]}

    check.server.reply = reply
    code = """
    from client import *

    def answer(text):
        first = post({"input": "one"}, "/responses")
        post({"input": "two", "previous_response_id": first["id"]}, "/responses")
        return text
    """
    check.record(code)
    assert check.survey().status == "passed"
    check.project.edit("agent.py", "two", "three")
    assert check.continued().replay.restarted
    assert [body["input"] for body in check.server.requests] == ["one", "three"]

    check.project.edit("agent.py", 'first["id"]', '"resp_of_yesterday"')
    check.record()
    assert "a reply from outside this trial" in check.survey().replay.difference.message


def test_the_judge_needs_its_key_only_where_it_is_asked_otherwise(check, monkeypatch):
    verdict = json.dumps({"reason": "Fine.", "pass": True})
    check.server.reply = lambda body: completion(verdict if body["model"] == "j" else "tea")
    check.set(JUDGE_KEY="judge-key-0123456789")
    judge = {"name": "j", "base_url": check.server.url, "api_key_env": "JUDGE_KEY"}
    code = "from client import *\nanswer = lambda text: ask(text)"
    check.record(code, case={"rubric": "It is a drink."}, eval={"judge": {"model": judge}})

    check.project.edit("agent.py", "ask(text)", "ask(text) + '!'")
    trial = check.survey()
    assert (trial.status, trial.source, trial.replay.difference) == ("passed", "live", None)
    assert [body["model"] for body in check.server.requests] == ["j"]
    assert (trial.replay.replayed_calls, trial.replay.live_calls) == (1, 1)
    assert [check.run.spent.tokens, *(s.tokens for s in check.run.helpers_spent.values())] == [
        0,
        20,
    ]

    monkeypatch.delenv("JUDGE_KEY")
    trial = check.survey()
    assert (trial.status, trial.replay.difference) == ("unknown", None)
    assert "`JUDGE_KEY` must be set" in trial.fault.message

    check.project.edit("agent.py", "ask(text) + '!'", "ask('now ' + text)")
    trial = check.continued()
    assert (trial.status, trial.replay.replayed_calls, check.asked()) == ("passed", 1, ["now tea"])


def test_a_simulated_user_is_replayed_until_it_is_asked_otherwise(check):
    def reply(body):
        messages = body["messages"]
        if body["model"] == "m":
            return completion("tea")
        return completion("[DONE]" if len(messages) > 2 else "Which drink?")

    check.server.reply = reply
    user = {"model": {"name": "u", "base_url": check.server.url}}
    case = {"input": None, "dialogue": {"goal": "Ask for a drink"}}
    check.record(case=case, agent=check.server.agent(), eval={"user": user})
    assert check.survey().replay.replayed_calls == 3

    check.project.edit("gatewright.yaml", '"name": "m"', '"name": "m", "temperature": 1')
    assert check.survey().replay.difference.call == 1
    trial = check.continued()
    assert [body["model"] for body in check.server.requests] == ["m"]
    assert (trial.source, trial.replay.replayed_calls, trial.replay.live_calls) == ("live", 2, 1)
    assert [check.run.spent.tokens, check.run.helpers_spent["user"].tokens] == [20, 0]

    check.project.edit("cases.jsonl", "a drink", "some drink")
    assert "for the simulated user" in check.survey().replay.difference.message
    assert check.continued().replay.live_calls == 3


@pytest.mark.exhaustive
def test_a_budget_counts_only_live_calls_and_a_key_is_needed_only_for_them(check, monkeypatch):
    check.record(THREE_CALLS, agent={"secrets": ["OPENAI_API_KEY"]})
    check.project.edit("agent.py", "third ", "last ")
    (trial,) = check.trials("live", budget=Budget(tokens=30))
    assert (trial.status, check.run.spent.tokens) == ("passed", 20)

    monkeypatch.delenv("OPENAI_API_KEY")
    trial = check.continued()
    assert "`OPENAI_API_KEY` must be set" in trial.fault.message and check.asked() == []
    check.project.edit("agent.py", "last ", "third ")
    assert check.continued().status == "passed"


@pytest.mark.exhaustive
def test_a_reply_that_lacks_its_secret_is_not_continued(check):
    secret = "ghp_" + "a1B2c3" * 6
    check.server.reply = lambda body: completion(f"tea {secret}")
    check.record(THREE_CALLS)
    assert check.survey().status == "passed"
    check.project.edit("agent.py", "second ", "next ")
    trial = check.continued()
    assert (trial.status, trial.replay.restarted) == ("passed", True)
    assert check.asked() == ["first tea", f"next tea {secret}", "third tea"]


@pytest.mark.exhaustive
def test_a_command_that_starts_again_gets_a_new_workspace(check):
    def reply(body):
        text = body["messages"][-1]["content"]
        is_stale = text.startswith("next") and len(check.server.requests) == 1
        return (404, {"error": {"message": "No such item"}}, {}) if is_stale else completion(text)

    check.server.reply = reply
    check.project.write("fixture/log", "")
    code = THREE_CALLS + "\nopen('log', 'a').write('x')\nprint(answer(input()))\n"
    agent = {"adapter": "command", "command": [sys.executable, "{project}/agent.py"]}
    checks = [{"file": {"path": "log", "regex": "^x$"}}]
    check.record(code, agent=agent, case={"workspace": {"from": "fixture"}, "checks": checks})
    assert check.survey().status == "passed"
    check.project.edit("agent.py", "second ", "next ")
    assert check.survey().end_state is None
    trial = check.continued()
    assert (trial.status, trial.replay.restarted) == ("passed", True)


@pytest.mark.exhaustive
def test_a_workload_goes_live_at_the_member_that_changed(check):
    members = [{"kind": "Agent", "id": id, **check.server.agent(name=id)} for id in ("a", "b")]
    others = [
        {"kind": "Workload", "id": "bot", "chain": ["a", "b"]},
        {
            "kind": "Eval",
            "id": "suite",
            "cases": [{"id": "tea", "input": "tea", "expected": "tea"}],
        },
        {"kind": "Gate", "id": "check", "target": "bot", "eval": "suite", "incremental": True},
    ]
    check.project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, members + others)))
    check.project.run("--record", "--seed", 0)
    check.recordings = check.recorded_files()
    assert check.survey().status == "passed"
    check.project.edit("gatewright.yaml", '"name": "b"', '"name": "c"')
    assert check.survey().replay.difference.call == 1
    assert check.continued().status == "passed"
    assert [body["model"] for body in check.server.requests] == ["c"]
