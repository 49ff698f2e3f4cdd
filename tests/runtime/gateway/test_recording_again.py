"""Recording a trial again leaves its file alone, unless something that matters has changed."""

import json
import random
import threading
import time
import uuid

import pytest

from gatewright.runtime.gateway.recording.stored_calls import FORMAT, RecordedCall, Recording
from gatewright.runtime.gateway.recording.storing import write_recording
from gatewright.runtime.gateway.recording.unchanged import is_unchanged

from .replies import EXCHANGES, anthropic, chat, chat_delta, events

KEY = "canary-0123456789"
PROMPT = "".join(f"Rule {n}: a refund of {n * 37} euros needs a reason.\n" for n in range(60))
# It asks three things at once, and then calls a tool. Each run has its own time and session.
AGENT = """
    import datetime, json, os, uuid
    from concurrent.futures import ThreadPoolExecutor
    from client import ask, post

    def answer(input):
        list(ThreadPoolExecutor().map(ask, ["one", "two", "three"]))
        now = datetime.datetime.now().isoformat()
        rules = open("prompt.txt").read() + os.environ["SHOP_TOKEN"] + " is the token. " * 30
        system = f"{rules}\\nIt is {now}, in session {uuid.uuid4()}."
        messages = [{"role": "system", "content": system}, {"role": "user", "content": input}]
        body = {"model": "m", "messages": messages}
        reply = json.loads(post("OPENAI_BASE_URL", "/chat/completions", body))
        turn = reply["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": turn["tool_calls"][0]["id"], "content": "paid"}
        messages += [turn, result]
        stream = post("OPENAI_BASE_URL", "/chat/completions", body | {"stream": True})
        chunks = [json.loads(line[6:]) for line in stream.splitlines() if "delta" in line]
        return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
"""


def model(answer):
    """Return a provider's replies, with new ids and times, in a stream that is cut at random."""

    def reply(request):
        anew = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": random.randrange(10**9)}
        messages = request.body["messages"]
        if len(messages) == 1:
            return chat(messages[0]["content"].upper()) | anew
        if len(messages) == 2:
            function = {"name": "refund", "arguments": "{}"}
            call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
            body = chat(None) | anew
            body["choices"][0]["message"]["tool_calls"] = [call]
            return body
        cut = random.randrange(1, len(answer))
        deltas = [chat_delta(content=answer[:cut]), chat_delta(content=answer[cut:])]
        return events(*(each | anew for each in [*deltas, chat_delta("stop")]), "[DONE]")

    return reply


def files(project):
    return {file: file.read_bytes() for file in project.root.glob("recordings/**/*.json")}


@pytest.mark.parametrize("incremental", [pytest.param(False, marks=pytest.mark.exhaustive), True])
def test_only_a_change_rewrites_a_recording_and_its_old_pieces_go(served, provider, incremental):
    served.write("prompt.txt", PROMPT)
    served.env["SHOP_TOKEN"] = KEY
    cases = [{"id": id, "input": f"Refund {id}.", "expected": "refunded"} for id in "ab"]
    agent = {"secrets": ["SHOP_TOKEN"]}
    served.define(cases, AGENT, agent=agent, gate={"incremental": incremental})
    refresh = ["baseline", "update", *([] if incremental else ["--record"])]
    provider.reply = model("It has been refunded in full.")
    served(*refresh)
    first = files(served)
    stored = b"".join(first.values()).decode()
    assert (stored.count("Rule 59:"), stored.count(KEY)) == (1, 0)

    served(*refresh)
    assert files(served) == first

    served.edit("prompt.txt", "Rule 59:", "Law 59:")
    provider.reply = model("It was refunded.")
    served(*refresh)
    stored = b"".join(files(served).values()).decode()
    assert (stored.count("Rule 59:"), stored.count("Law 59:")) == (0, 1)
    assert stored.count("It was refunded.") == 2
    paid = len(provider.received)
    assert served("gate", "--mode", "replay", "--json").gate["source"] == "replayed"

    next(served.root.glob("recordings/bot/suite/_pieces/*.json")).unlink()
    assert "is missing" in served("gate", "--mode", "replay", code=2).out
    assert len(provider.received) == paid


@pytest.mark.exhaustive
def test_a_refresh_mends_one_cases_piece_and_leaves_the_others_alone(project, server):
    cases = [{"id": id, "input": id * 400, "expected": id} for id in "abc"]
    project.define(cases, agent=server.agent(), gate={"incremental": True})
    project("baseline", "update")
    sound = files(project)
    (piece,) = (file for file in sound if b"b" * 400 in sound[file] and "_pieces" in file.parts)
    piece.write_text('"edited"')
    project("baseline", "update")
    assert files(project) == sound

    piece.parent.symlink_to(piece.parent.rename(project.root / "moved"))
    project("baseline", "update")
    assert files(project) == sound


def test_calls_that_ran_side_by_side_are_stored_in_one_order(served, provider):
    agent = """
        from concurrent.futures import ThreadPoolExecutor
        from client import ask
        def answer(words):
            return "ok" if list(ThreadPoolExecutor().map(ask, words)) else ""
    """
    both_asked = threading.Barrier(2)

    def reply(request):
        both_asked.wait(30)
        time.sleep(0.1 if request.body["messages"][0]["content"] == "tea" else 0)
        return chat("ok")

    provider.reply = reply
    served.define([{"id": "a", "input": ["coffee", "tea"], "expected": "ok"}], agent)
    served.run("--record")
    calls = json.loads(served.read("recordings/bot/suite/a.0.json"))["calls"]
    assert [call["request"]["messages"][0]["content"] for call in calls] == ["tea", "coffee"]


def recording(*exchanges, path="/v1/messages"):
    calls = [RecordedCall(path=path, request=each[0], response=each[1]) for each in exchanges]
    return Recording(format=FORMAT, case="a", trial=0, variables=[], calls=calls)


def stays(folder, old, new):
    write_recording(folder / "a.0.json", old)
    return is_unchanged(folder / "a.0.json", new)


def tool_loop(id="toolu_1", signature="c2lnbmVkLTE=", order="A-1", answered=None, **usage):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": signature}
    blocks = [thought, {"type": "tool_use", "id": id, "name": "find", "input": {"id": order}}]
    result = {"type": "tool_result", "tool_use_id": answered or id}
    turns = [{"role": "assistant", "content": [thought]}, {"role": "user", "content": [result]}]
    return recording(({}, anthropic(blocks, **usage)), ({"messages": turns}, anthropic("Done.")))


def test_a_providers_ids_may_differ_but_not_those_that_the_model_wrote(tmp_path):
    assert stays(tmp_path, tool_loop(), tool_loop("toolu_2", signature="c2lnbmVkLTI="))
    assert not stays(tmp_path, tool_loop(), tool_loop(order="A-2"))
    assert not stays(tmp_path, tool_loop(), tool_loop("toolu_2", answered="toolu_3"))
    assert not stays(tmp_path, tool_loop(), tool_loop(output_tokens=21))


def test_calls_may_end_in_any_order_unless_their_requests_are_the_same(tmp_path):
    tea = {"q": "tea"}, anthropic("Yes.")
    milk = {"q": "milk"}, anthropic("No.")
    tea_again = {"q": "tea"}, anthropic("No.")
    assert stays(tmp_path, recording(tea, milk), recording(milk, tea))
    assert not stays(tmp_path, recording(tea, tea_again), recording(tea_again, tea))
    assert not stays(tmp_path, recording(tea, milk), recording(tea))


@pytest.mark.parametrize("name", EXCHANGES)
def test_a_stream_may_have_other_ids_but_no_other_content(tmp_path, name):
    exchange = EXCHANGES[name]
    path = exchange.streaming()[0].partition("?")[0]
    stream = "".join(exchange.streamed_call)

    def streamed(text):
        return recording(({}, text), path=path)

    assert stays(tmp_path, streamed(stream), streamed(": wait\n\n" + stream.replace("c1", "c2")))
    assert not stays(tmp_path, streamed(stream), streamed(stream.replace("19.9", "29.9")))
    cited = stream.replace("data: {", "data: " + json.dumps({"citations": ["x"]})[:-1] + ", ", 1)
    assert not stays(tmp_path, streamed(stream), streamed(cited))
