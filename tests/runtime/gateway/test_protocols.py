"""Each protocol passes through unchanged, and gives the trial its steps and tokens."""

import json
import random
import threading
from dataclasses import replace

import pytest

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.calls.completions import Refused, read_completion, with_raw_body
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols.event_stream import take_whole_events
from gatewright.runtime.interface.seams import Completion, ToolCall, Unavailable, Usage

from .provider import SCRIPTED, Failure
from .replies import ARGUMENTS, EXCHANGES, anthropic, chat, chat_delta, events, response

each_protocol = pytest.mark.parametrize("name", EXCHANGES)


def one_case(input, **rest):
    return [{"id": "a", "input": input, "checks": [{"forbidden_terms": ["never"]}], **rest}]


@each_protocol
def test_a_tool_loop_is_relayed_read_and_replayed(served, provider, name):
    exchange = EXCHANGES[name]
    key = {exchange.key_header: "key-of-the-agent"}
    first = [exchange.variable, exchange.path, exchange.first_request, key]
    streamed = [exchange.variable, *exchange.streaming(), key]
    second = [exchange.variable, exchange.path, exchange.second_request, key]
    cases = one_case([first, second]) + one_case([streamed, second], id="b")
    served.define(cases, SCRIPTED, agent={"concurrency": 1})
    provider.in_turn(exchange.call, exchange.answer, exchange.streamed_call, exchange.answer)

    live = served.trials("--record")
    assert live[0]["answer"]["output"] == "\n".join(
        map(json.dumps, [exchange.call, exchange.answer])
    )
    assert provider.received[0].content == json.dumps(exchange.first_request).encode()
    assert provider.received[0].path.removeprefix("/v1") == exchange.path.removeprefix("/v1")
    assert {each.headers[exchange.key_header] for each in provider.received} == {*key.values()}
    # The agent did not ask a chat stream for its usage, so it is not shown any.
    shown = [part for part in exchange.streamed_call if '"choices": [], "usage"' not in part]
    assert live[1]["answer"]["output"].startswith("".join(shown) + "\n{")

    replayed = served.trials("--mode", "replay")
    assert len(provider.received) == 4
    for trial in [*live, *replayed]:
        assert [step["kind"] for step in trial["trajectory"]] == ["model", "tool", "model"]
        step = trial["trajectory"][1]
        assert (step["name"], step["arguments"]) == ("refund", ARGUMENTS)
        assert "paid" in step["result"]
        assert trial["usage"]["tokens"] == 240
        assert trial["traffic"] == {"protocols": [name], "offered_tools": ["refund"], "steps": 1}
    assert [each["answer"] for each in replayed] == [each["answer"] for each in live]
    assert {trial["source"] for trial in replayed} == {"replayed"}
    assert b"key-of-the-agent" not in b"".join(
        f.read_bytes() for f in served.root.glob("rec*/*/*/*")
    )


def test_the_stub_answers_every_protocol_and_sends_nothing(served, provider):
    cases = [
        one_case([[each.variable, *first], [each.variable, each.path, each.second_request]])[0]
        | {"id": f"{name}-{number}"}
        for name, each in EXCHANGES.items()
        for number, first in enumerate([(each.path, each.first_request), each.streaming()])
    ]
    script = [
        {"when": "refund a-1", "tool_calls": [{"name": "refund", "arguments": ARGUMENTS}]},
        {"when": "paid", "reply": "All done."},
    ]
    served.define(cases, SCRIPTED, agent={"stub": script})
    for trial in served.trials("--mode", "stub"):
        assert [step["kind"] for step in trial["trajectory"]] == ["model", "tool", "model"]
        assert trial["trajectory"][1]["arguments"] == ARGUMENTS
        assert "All done." in trial["answer"]["output"]
        assert trial["source"] == "stub"
    assert not provider.received


def test_a_stream_arrives_as_it_is_sent(served, provider, other):
    """The provider holds the rest back until the agent says that it has the first part."""
    has_first_part = threading.Event()
    other.reply = lambda request: has_first_part.set() or {}

    def stream(request):
        yield from events(chat_delta(content="first"))
        ending = "in time" if has_first_part.wait(30) else "buffered"
        yield from events(chat_delta("stop", content=ending), "[DONE]")

    provider.reply = stream
    agent = f"""
        from client import opened, post
        def answer(text):
            body = {{"model": "m", "stream": True, "messages": []}}
            reply = opened("OPENAI_BASE_URL", "/chat/completions", body)
            reply.readline()
            post("{other.url}", "/", {{}})
            return reply.read().decode()
    """
    served.define([{"input": "hi", "expected": "in time"}], agent, agent={"timeout_seconds": 60})
    assert served.trials()[0]["status"] == "passed"
    assert provider.received[0].body["stream_options"] == {"include_usage": True}


def test_a_stream_that_the_client_leaves_early_is_still_counted(served, provider, other):
    has_left = threading.Event()
    other.reply = lambda request: has_left.set() or {}

    def stream(request):
        yield from events(chat_delta(content="first"))
        has_left.wait(30)
        yield from events(chat_delta("stop"), {"choices": [], "usage": chat("")["usage"]}, "[DONE]")

    provider.reply = stream
    agent = f"""
        import threading
        from client import opened, post
        def answer(text):
            body = {{"model": "m", "stream": True, "messages": []}}
            with opened("OPENAI_BASE_URL", "/chat/completions", body) as reply:
                first = reply.readline().decode()
            threading.Timer(0.3, post, ["{other.url}", "/", {{}}]).start()
            return first
    """
    served.define([{"input": "hi", "expected": "first"}], agent)
    assert served.trials()[0]["usage"]["tokens"] == 120


def test_a_server_that_refuses_to_be_asked_for_usage_is_not_asked_again(served, provider):
    refusal = Failure(422, {"detail": "Invalid request body."})
    stream = events(chat_delta("stop", content="ok") | {"usage": chat("")["usage"]}, "[DONE]")
    provider.reply = lambda request: refusal if "stream_options" in request.body else stream
    call = ["OPENAI_BASE_URL", "/chat/completions", {"model": "m", "stream": True, "messages": []}]
    served.define(one_case([call, call]), SCRIPTED)
    (trial,) = served.trials()
    assert (trial["answer"]["output"], trial["usage"]["tokens"]) == (
        "\n".join(["".join(stream)] * 2),
        240,
    )
    assert len(provider.received) == 3


def test_headers_and_other_calls_pass_both_ways(served, provider):
    agent = """
        from client import opened, post
        def answer(text):
            raw = {"X-Stainless-Raw-Response": "true"}
            reply = opened("OPENAI_BASE_URL", "/chat/completions", b'{ "messages" : [] }', raw)
            return reply.headers["x-request-id"] + post("OPENAI_BASE_URL", "/files?a=%2F", b"\\xff")
    """
    served.define([{"input": "hi", "expected": "request-1"}], agent)
    (trial,) = served.trials("--record")
    assert (trial["status"], trial["usage"]["tokens"]) == ("passed", 120)
    model_call, upload = provider.received
    assert model_call.content == b'{ "messages" : [] }'
    assert model_call.headers["x-stainless-raw-response"] == "true"
    assert (upload.path, upload.content) == ("/v1/files?a=%2F", b"\xff")
    assert "/files is no model call" in served.run("--mode", "replay", code=2).json["unknown"]


def test_each_call_lands_in_its_own_trial(served, provider):
    provider.reply = lambda r: anthropic("ok", input_tokens=int(r.body["messages"][0]["content"]))
    agent = """
        from concurrent.futures import ThreadPoolExecutor
        from client import ask
        def answer(text):
            return str(list(ThreadPoolExecutor().map(ask, [text] * 3, ["ANTHROPIC_BASE_URL"] * 3)))
    """
    cases = [{"id": f"{n:02}", "input": str(n), "expected": "ok"} for n in range(40)]
    served.define(cases, agent, agent={"concurrency": 4})
    assert [t["usage"]["input_tokens"] for t in served.trials()] == [3 * n for n in range(40)]


@pytest.mark.parametrize(
    ("reported", "counted"),
    [
        (
            {"input_tokens": 10, "output_tokens": 20}
            | {"cache_read_input_tokens": 6000, "cache_creation_input_tokens": 3000},
            (9010, 20, 6000, 3000),
        ),
        (
            {"prompt_tokens": 9010, "completion_tokens": 20, "cache_read_input_tokens": 6000},
            (9010, 20, 6000, None),
        ),
        (
            {"prompt_tokens": 300, "completion_tokens": 31, "total_tokens": 31714},
            (300, 31414, None, None),
        ),
        (
            {"prompt_tokens": 9, "completion_tokens": 50, "total_tokens": 59}
            | {"completion_tokens_details": {"reasoning_tokens": 40}, "prompt_cache_hit_tokens": 4},
            (9, 50, 4, None),
        ),
        (
            {"promptTokenCount": 90, "toolUsePromptTokenCount": 10, "cachedContentTokenCount": 80}
            | {"thoughtsTokenCount": 7, "totalTokenCount": 107},
            (100, 7, 80, None),
        ),
    ],
    ids=["Anthropic", "LiteLLM", "xAI", "DeepSeek", "Gemini"],
)
def test_cached_and_reasoning_tokens_count_once(reported, counted):
    usage = read_usage(reported)
    assert (usage.input_tokens, usage.output_tokens) == counted[:2]
    assert (usage.cached_tokens, usage.cache_write_tokens) == counted[2:]
    assert usage.tokens == sum(counted[:2])


def test_tools_that_the_provider_runs_are_calls_with_results():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"url": "u"}]}
    item = {"type": "mcp_call", "id": "m", "name": "drop", "arguments": "{}", "output": "gone"}
    by_anthropic = read_completion(
        ModelRequest({}, "/v1/messages"), json.dumps(anthropic([search, found]))
    )
    by_openai = read_completion(ModelRequest({}, "/responses"), json.dumps(response(item)))
    assert by_anthropic.tool_calls == [
        ToolCall("web_search", {"query": "q"}, "s", '[{"url": "u"}]')
    ]
    assert by_openai.tool_calls == [ToolCall("drop", {}, "m", "gone")]


def test_streamed_calls_that_share_an_index_stay_apart():
    calls = [{"index": 0, "id": id, "function": {"name": "find", "arguments": "{}"}} for id in "ab"]
    stream = events(*(chat_delta(tool_calls=[call]) for call in calls), "[DONE]")
    assert [call.id for call in read_completion(ModelRequest({}), "".join(stream)).tool_calls] == [
        "a",
        "b",
    ]


def requests_of(exchange):
    pairs = [(exchange.path, exchange.first_request), exchange.streaming()]
    return [ModelRequest(body, path.partition("?")[0]) for path, body in pairs]


@each_protocol
def test_what_is_written_reads_back(name):
    draw = random.Random(name)
    for _ in range(50):
        text = "".join(draw.choices('a "\\\n\r\u2028é😀:', k=draw.randrange(1, 12)))
        calls = [ToolCall(f"tool_{n}", {text: n}) for n in range(draw.randrange(3))]
        made = Completion(text, calls, model="m", usage=Usage(draw.randrange(1, 99), 7))
        for request in requests_of(EXCHANGES[name]):
            read = with_raw_body(request, made)
            assert read.content == text
            assert [replace(call, id=None) for call in read.tool_calls] == calls
            assert read.usage.tokens == made.usage.input_tokens + 7


@each_protocol
def test_a_damaged_reply_is_read_or_is_a_named_failure(name):
    exchange, draw = EXCHANGES[name], random.Random(name)
    failures = 0
    texts = [json.dumps(exchange.call), "".join(exchange.streamed_call)]
    for request, text in zip(requests_of(exchange), texts, strict=True):
        for _ in range(300):
            start = draw.randrange(len(text))
            patch = draw.choice(["", "null", "[]", "{}", "7", '"', "\n\n"])
            try:
                read_completion(request, text[:start] + patch + text[start + draw.randrange(30) :])
            except (Unavailable, Refused):
                failures += 1
    assert failures > 100


@each_protocol
def test_a_stream_without_its_end_is_an_outage(name):
    stream = EXCHANGES[name].streamed_call
    with pytest.raises(Unavailable, match="ended before"):
        read_completion(requests_of(EXCHANGES[name])[1], "".join(stream[: len(stream) // 2]))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_events_are_found_wherever_the_packets_end(ending):
    whole = [each.replace("\n", ending).encode() for each in EXCHANGES["gemini"].streamed_call]
    content, draw = b"".join(whole), random.Random(1)
    for _ in range(100):
        cuts = sorted(draw.sample(range(len(content)), 40))
        buffer, found = bytearray(), []
        for start, end in zip([0, *cuts], [*cuts, len(content)], strict=True):
            buffer += content[start:end]
            found += take_whole_events(buffer)
        assert found == whole
