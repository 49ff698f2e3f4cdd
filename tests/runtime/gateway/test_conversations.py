"""A trial keeps its model calls in one form for all protocols, and `artifacts show` prints them."""

import base64
import json
import zipfile
from pathlib import Path

import pytest

from gatewright.runtime.records.conversation import Entry, model_calls
from gatewright.runtime.records.runs import read_trials

from .provider import SCRIPTED, Failure
from .replies import ARGUMENTS, EXCHANGES, chat

POLICY = "".join(f"Rule {number}: be kind to each customer.\n" for number in range(1000))
WITH_POLICY = """
    import json
    from client import ask
    def answer(text):
        system = f"{open('policy.txt').read()}The customer is {text}.\\nBe brief."
        return json.loads(ask(text, system=system))["choices"][0]["message"]["content"]
"""
ASKED = Entry("user", "Refund A-1")
CALL = Entry("call", json.dumps(ARGUMENTS), "refund")


def calls_by_case(folder):
    return {trial.case: model_calls(trial) for trial in read_trials(Path(folder))}


def shown(project, case):
    lines = project("artifacts", "show", "--case", case).out.splitlines()
    return [" ".join(line.split()) for line in lines]


def chat_case(id, *conversations):
    bodies = [{"model": "m", "messages": messages} for messages in conversations]
    calls = [["OPENAI_BASE_URL", "/chat/completions", body] for body in bodies]
    return {"id": id, "input": calls, "expected": "ok"}


def test_every_protocol_gives_the_same_calls_live_and_replayed(served, provider):
    cases = []
    replies = []
    for name, exchange in EXCHANGES.items():
        second = [exchange.variable, exchange.path, exchange.second_request]
        first = [exchange.variable, *exchange.streaming()]
        cases.append({"id": name, "input": [first, second], "expected": "Done"})
        stream = [
            part.replace('"status": "c', '"id": "r1", "status": "c')
            for part in exchange.streamed_call
        ]
        replies += [stream, exchange.answer]
    provider.in_turn(*replies)
    served.define(cases, SCRIPTED, agent={"concurrency": 1})

    for arguments in (["--record"], ["--mode", "replay"]):
        by_case = calls_by_case(served.run(*arguments).json["folder"])
        assert by_case.keys() == EXCHANGES.keys()
        for first, second in by_case.values():
            assert (first.messages, first.reply, first.step) == ([ASKED], [CALL], 0)
            assert [tool.name for tool in first.tools] == ["refund"]
            assert second.messages[:2] == [ASKED, CALL]
            assert (second.messages[2].role, second.messages[2].tool) == ("result", "refund")
            assert (second.reply, second.step) == ([Entry("assistant", "Done.")], 2)
            assert second.usage.tokens == 120
    assert by_case["gemini"][0].reasoning == "Hm."
    assert by_case["anthropic-messages"][0].settings == {"max_tokens": 99}

    lines = shown(served, "anthropic-messages")
    told = lines[lines.index("tools refund") :]
    assert [line.partition(" · ")[0] for line in told[:7]] == [
        "tools refund",
        "user Refund A-1",
        "model m",
        'step 1 refund {"order": "A-1", "amount": 19.9}',
        "→ paid",
        "model m",
        "assistant Done.",
    ]
    assert any(line.startswith("took 2 model calls (replayed) · 240 tokens") for line in lines)


def test_a_prompt_that_trials_repeat_is_stored_once_wherever_they_go(served):
    served.write("policy.txt", POLICY)
    served.define(
        [{"id": f"c{n}", "input": f"n{n}", "expected": "ok"} for n in range(20)], WITH_POLICY
    )
    first = served.run().json["folder"]
    again = served("rescore", "--json").json["folder"]
    for folder in (first, again):
        assert Path(folder, "trials.jsonl").stat().st_size < len(POLICY) + 20 * 1500
        [call] = calls_by_case(folder)["c17"]
        assert call.system_prompt == f"{POLICY}The customer is n17.\nBe brief."


def test_size_grows_linearly_and_files_failures_and_cuts_are_noted(served, provider):
    def user(content):
        return {"role": "user", "content": content}

    again = [user("Go on. " * 50), {"role": "assistant", "content": "ok"}]
    pad = [f"Observation {number}: {'so ' * 100}\n" for number in range(30)]
    picture = f"data:image/png;base64,{base64.b64encode(bytes(30_000)).decode()}"
    parts = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": picture}}]
    cases = [
        chat_case("loop", *([*again * count, again[0]] for count in range(30))),
        chat_case("pad", *([user("".join(pad[:count]))] for count in range(1, 31))),
        chat_case("picture", [user(parts)]),
        chat_case("huge", [user("a" + "word " * 60_000 + "z")]),
        chat_case("refused", [user("Too long")], [user("Shorter")]),
    ]
    refusal = Failure(400, {"error": {"message": "context length exceeded"}})
    provider.reply = lambda request: refusal if b"Too long" in request.content else chat("ok")
    served.define(cases, SCRIPTED)
    folder = served.run().json["folder"]

    lines = Path(folder, "trials.jsonl").read_bytes().splitlines()
    stored = {trial["case"]: trial for trial in map(json.loads, lines)}
    for case in ("loop", "pad"):
        assert len(json.dumps(stored[case]["conversation"])) < 25_000
    calls = calls_by_case(folder)
    assert len(calls["loop"][-1].messages) == 59
    assert calls["pad"][-1].messages == [Entry("user", "".join(pad))]
    assert calls["picture"][0].messages == [Entry("user", "See\n[image, image/png, 30,000 bytes]")]
    [huge] = calls["huge"][0].messages
    assert "[… 100,002 characters left out …]" in huge.text
    assert huge.text.endswith("word z")
    failed, answered = calls["refused"]
    assert (failed.step, failed.reply, answered.step) == (None, [], 0)
    assert any(
        "context length exceeded" in line and "←" in line for line in shown(served, "refused")
    )


def test_secrets_in_prompts_reach_neither_the_run_nor_its_bundle(served):
    token = "sk-" + "A1b2" * 8
    served.write("policy.txt", f"{POLICY}Also use {token}.\n")
    agent = WITH_POLICY.replace("Be brief.", "Log in with {os.environ['SHOP_KEY']}.")
    served.define(
        [{"id": "a", "input": "Ann", "expected": "ok"}], agent.replace("json\n", "json, os\n", 1)
    )
    folder = served.run(env={"SHOP_KEY": "canary-123456"}).json["folder"]
    [trial] = read_trials(Path(folder))
    ending = "Also use [secret].\nThe customer is Ann.\nLog in with [SHOP_KEY]."
    assert model_calls(trial)[0].system_prompt.endswith(ending)
    assert trial.hidden is None
    served("artifacts", "export", "-o", "run.zip")
    assert b"canary" not in zipfile.ZipFile(served.root / "run.zip").read("trials.jsonl")


def test_a_secret_that_comes_to_light_late_or_is_only_in_a_request_is_hidden(served):
    agent = """
        import os
        from client import post
        def answer(text):
            password = "7654yranac"[::-1]
            if text == "last":
                os.environ["SHOP_PASSWORD"] = password
            system = f"Log in with {password}.\\n{open('policy.txt').read()}Help {text}."
            source = {"index": "orders2024east", "api_key": "1234yranac"[::-1]}
            messages = [{"role": "system", "content": system}]
            body = {"model": "m", "messages": messages, "data_sources": [source]}
            post("OPENAI_BASE_URL", "/chat/completions", body)
            return "ok"
    """
    served.write("policy.txt", POLICY)
    cases = [{"id": id, "input": id, "expected": "ok"} for id in ("first", "second", "last")]
    served.define(cases, agent, agent={"concurrency": 1})
    folder = served.run().json["folder"]
    assert "canary" not in Path(folder, "trials.jsonl").read_text()
    [call] = calls_by_case(folder)["second"]
    assert call.system_prompt == f"Log in with [SHOP_PASSWORD].\n{POLICY}Help second."
    assert call.settings == {"data_sources": [{"index": "orders2024east", "api_key": "[secret]"}]}


@pytest.mark.parametrize("mode", ["stub", pytest.param("live", marks=pytest.mark.exhaustive)])
def test_a_provider_agents_prompt_and_a_cases_turns_are_shown(project, server, mode):
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi there"}]
    project.write("system.md", "You sell tea.")
    project.define(
        [{"id": "tea", "input": "Any green?", "turns": turns, "expected": "green"}],
        agent=server.agent() | {"prompts": {"system": "system.md"}},
    )
    project.run("--mode", mode)
    said = ["user Hello", "assistant Hi there", "user Any green?"]
    lines = shown(project, "tea")
    assert lines[:3] == said
    start = lines.index("system You sell tea.")
    assert lines[start + 1 : start + 4] == said
    assert lines[start + 4].startswith("model ")


def test_a_workload_is_told_node_by_node(project):
    project("init", "--template", "evaluator-optimizer")
    project("baseline", "update")
    labels = [line.split()[:3] for line in shown(project, "first-attempt") if line]
    told = [words[2] if words[0] == "──" else words[0] for words in labels]
    assert told[told.index("generator") :][:7] == [
        *("generator", "system", "user", "model", "assistant"),
        *("evaluator", "system"),
    ]


def test_each_turn_of_a_workloads_dialogue_ends_with_its_own_answer(project):
    turns = [
        turn
        for line in ("Hello", "Bye")
        for turn in ({"role": "user", "content": line}, {"role": "assistant", "expected": "ok"})
    ]
    case = {"id": "talk", "dialogue": {"paths": [{"path_id": "direct", "turns": turns}]}}
    project.define([case], "answer = lambda text: f'ok, {text}'")
    workload = "---\n{kind: Workload, id: team, chain: [bot]}\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + workload)
    project("run", "team", "suite")
    lines = [line for line in shown(project, "talk") if line]
    assert lines[lines.index("── turn 1") :] == [
        *("── turn 1", "user Hello", "── node bot", "answer ok, Hello"),
        *("── turn 2", "user Bye", "── node bot", "answer ok, Bye"),
    ]
