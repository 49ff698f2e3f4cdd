"""Recordings keep no secret, and a replay brings back what they hid."""

import json
import random

import pytest

from .provider import SCRIPTED, Failure
from .replies import anthropic, chat, chat_delta, events, gemini, response

SECRET = 'zq8Xv"31Lm/Np0Rt77'
TOKEN = "ghp_" + "A1b2C3d4" * 5
SAID = f"Use {SECRET} or {TOKEN}."
ARGUMENTS = json.dumps({"key": SECRET, "token": TOKEN})
ENV = {"SHOP_API_KEY": SECRET}
CHAT = ["OPENAI_BASE_URL", "/chat/completions", {"messages": [{"content": "Hi"}]}]


def cut(text, seed=0):
    draw = random.Random(seed)
    while text:
        size = draw.randint(1, 5)
        yield text[:size]
        text = text[size:]


def chat_stream():
    chunks = [chat_delta(reasoning_content=piece) for piece in cut(SAID, 1)]
    for piece in cut(SAID):
        token = {"token": piece, "logprob": -1, "bytes": list(piece.encode())}
        logprobs = {"content": [token | {"top_logprobs": [token]}]}
        for index in (0, 1):
            choice = {"index": index, "delta": {"content": piece}, "logprobs": logprobs}
            chunks.append({"choices": [choice]})
    chunks.append(chat_delta(tool_calls=[{"index": 0, "id": "c", "function": {"name": "pay"}}]))
    for piece in cut(ARGUMENTS):
        chunks.append(chat_delta(tool_calls=[{"index": 0, "function": {"arguments": piece}}]))
    return events(*chunks, chat_delta("tool_calls"), "[DONE]")


def anthropic_stream():
    bodies = [{"type": "message_start", "message": {"usage": {}}}]
    blocks = [("thinking", "thinking", SAID), ("text", "text", SAID)]
    for index, (kind, key, text) in enumerate([*blocks, ("tool_use", "partial_json", ARGUMENTS)]):
        block = {"type": kind, "id": "c", "name": "pay"}
        bodies.append({"type": "content_block_start", "index": index, "content_block": block})
        for piece in cut(text):
            bodies.append({"type": "content_block_delta", "index": index, "delta": {key: piece}})
    bodies += [{"type": "message_delta", "delta": {"stop_reason": "tool_use"}}]
    return events(*bodies, {"type": "message_stop"})


def responses_stream():
    message = {"type": "message", "content": [{"type": "output_text", "text": SAID}]}
    deltas = [{"type": "response.output_text.delta", "delta": piece} for piece in cut(SAID)]
    return events(*deltas, {"type": "response.completed", "response": response(message)})


def gemini_stream():
    chunks = [gemini({"text": piece}, finish_reason=None) for piece in cut(SAID)]
    return events(*chunks, gemini({"text": ""}))


CALLS = {
    "chat": (CHAT, chat(SAID)),
    "chat stream": (CHAT, chat_stream()),
    "anthropic": (
        ["ANTHROPIC_BASE_URL", "/v1/messages", {"messages": []}],
        anthropic([{"type": "tool_use", "id": "c", "name": "pay", "input": {SECRET: TOKEN}}]),
    ),
    "anthropic stream": (
        ["ANTHROPIC_BASE_URL", "/v1/messages", {"messages": [], "stream": True}],
        anthropic_stream(),
    ),
    "responses stream": (["OPENAI_BASE_URL", "/responses", {"input": "Hi"}], responses_stream()),
    "gemini stream": (
        ["GOOGLE_GEMINI_BASE_URL", "/v1/models/m:streamGenerateContent?alt=sse", {"contents": []}],
        gemini_stream(),
    ),
    "error": (CHAT, Failure(400, {"error": {"message": SAID}})),
}


def texts_by_place(value, place=(), texts=None):
    """Join all the strings, and all the bytes, that a recording has under the same keys."""
    texts = {} if texts is None else texts
    if isinstance(value, str) and value.startswith("data:"):
        value = [json.loads(line[5:]) for line in value.split("\n") if line.startswith("data: {")]
    if isinstance(value, dict):
        for key, inner in value.items():
            texts_by_place(key, ("keys",), texts)
            texts_by_place(inner, (*place, value.get("index"), key), texts)
    elif isinstance(value, list):
        for item in value:
            texts_by_place(item, place, texts)
    elif isinstance(value, str) or place[-1] == "bytes":
        texts[place] = texts.get(place, "") + (value if isinstance(value, str) else chr(value))
    return texts


def calls_of(trial):
    return [step["arguments"] for step in trial.get("trajectory", ()) if step["kind"] == "tool"]


def test_no_protocol_leaves_a_secret_in_its_recording_and_each_replays(served, provider):
    made_up = {"metadata": {"token": TOKEN}}
    cases = [
        {"id": name.replace(" ", "-"), "input": [call], "checks": [{"regex": "."}], **made_up}
        for name, (call, _) in CALLS.items()
    ]
    served.define(cases, SCRIPTED)
    recorded = []
    for _ in range(2):
        provider.in_turn(*(reply for _, reply in CALLS.values()))
        live = served.trials("--record", "--concurrency", 1, env=ENV)
        files = sorted((served.root / "recordings/bot/suite").glob("*.json"))
        recorded.append([file.read_bytes() for file in files])
    assert recorded[0] == recorded[1] and len(files) == len(CALLS)

    for file in files:
        texts = "\n".join(texts_by_place(json.loads(file.read_text())).values())
        assert "[SHOP_API_KEY" in texts and "[secret]" in texts, file.name
        assert not any(piece in texts for piece in ("zq8Xv", "Np0Rt77", "A1b2C3d4")), file.name

    replayed = served.trials("--mode", "replay", env=ENV, code=None)
    assert {trial["source"] for trial in replayed} == {"replayed"}
    assert list(map(calls_of, replayed)) == list(map(calls_of, live))
    assert [trial["status"] for trial in replayed] == [trial["status"] for trial in live]


@pytest.mark.parametrize("env", [{}, {"SHOP_API_KEY": "rotated-9f8e7d6c", "GH_PAT": TOKEN[:-1]}])
def test_a_secret_that_is_only_in_requests_is_not_needed(served, provider, env):
    agent = """
        import datetime, os, urllib.parse, uuid
        from client import post
        def answer(text):
            key, token = os.environ["SHOP_API_KEY"], os.environ.get("GH_PAT", "")
            said = f"{uuid.uuid4()} {key} at {datetime.date.today()}, {token}."
            body = {"messages": [{"content": said}], "url": urllib.parse.quote(key, safe="")}
            return post("OPENAI_BASE_URL", "/chat/completions", body)
    """
    cases = [{"input": "hi", "checks": [{"regex": '"ok"'}]}]
    served.define(cases, agent, agent={"secrets": ["SHOP_API_KEY"]})
    served.run("--record", env=ENV | {"GH_PAT": TOKEN})
    assert b"Np0Rt77" not in served.everything_stored()
    assert served.trials("--mode", "replay", env=env)[0]["status"] == "passed"

    served.edit("agent.py", "} at {", "} on {")
    assert "was recorded as" in served.run("--mode", "replay", env=env, code=2).json["unknown"]


def test_a_word_that_one_machine_hides_must_still_match_on_another(served, provider):
    agent = """
        from client import ask
        answer = lambda text: ask(text, system="You know postgres well.")
    """
    served.define([{"input": "hi", "expected": "ok"}], agent)
    served.run("--record", env={"POSTGRES_PASSWORD": "postgres"})
    assert served.trials("--mode", "replay")[0]["status"] == "passed"
    served.edit("agent.py", "postgres", "mariadb")
    assert "mariadb" in served.run("--mode", "replay", code=2).json["unknown"]


def test_a_number_that_is_a_secret_comes_back_as_a_number(served, provider):
    use = {"type": "tool_use", "id": "c", "name": "open", "input": {"pin": 48151623}}
    provider.reply = lambda request: anthropic([use])
    agent = """
        import json
        from client import ask
        def answer(text):
            pin = json.loads(ask(text, "ANTHROPIC_BASE_URL"))["content"][0]["input"]["pin"]
            return str(pin % 100)
    """
    served.define([{"input": "hi", "expected": "23"}], agent)
    env = {"DOOR_PASSWORD": "48151623"}
    served.run("--record", env=env)
    assert b"48151623" not in served.everything_stored()
    assert served.trials("--mode", "replay", env=env)[0]["status"] == "passed"
    assert "`DOOR_PASSWORD`" in served.run("--mode", "replay", code=2).json["unknown"]
