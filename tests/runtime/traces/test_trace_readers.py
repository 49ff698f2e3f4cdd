"""One conversation, as each API and framework records it, and real recordings."""

import json
from types import SimpleNamespace as Thing

import pytest
from openai.types.chat import ChatCompletionMessage

from gatewright import api
from support import public_data

ARGUMENTS = {"city": "Oslo"}
AS_TEXT = json.dumps(ARGUMENTS)
ASK = {"role": "user", "content": "Weather?"}
CALL = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": AS_TEXT}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Weather?"}, {"type": "image_url"}]},
    ChatCompletionMessage(role="assistant", content=None, tool_calls=[CALL]),
    {"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": "rain"}]},
    {"role": "assistant", "content": "It rains."},
]


def span(name, start, events=(), **attributes):
    listed = [
        {
            "key": f"gen_ai.{key.replace('__', '.')}",
            "value": {"stringValue": value if isinstance(value, str) else json.dumps(value)},
        }
        for key, value in attributes.items()
    ]
    ids = {"traceId": "t", "spanId": str(start), "startTimeUnixNano": str(start)}
    return {"name": name, **ids, "attributes": listed, "events": events}


def said(role, **part):
    return {"role": role, "parts": [part]}


ASKED = said("user", type="text", content="Weather?")
CALLED = said("assistant", type="tool_call", id="c", name="weather", arguments=ARGUMENTS)
TOLD = said("tool", type="tool_call_response", id="c", response="rain")
ANSWERED = said("assistant", type="text", content="It rains.")
TOOL_SPAN = span(
    "execute_tool weather", 10, tool__call__arguments=AS_TEXT, tool__call__result="rain"
)
LAST_SPAN = span("chat", 11, input__messages=[ASKED, CALLED, TOLD], output__messages=[ANSWERED])
FIRST_SPAN = span("chat", 9, input__messages=[ASKED], output__messages=[CALLED])
EVENTS = [
    {"name": "gen_ai.user.message", "attributes": {"content": "Weather?"}},
    {"name": "gen_ai.choice", "attributes": {"message": '{"content": "It rains."}'}},
]


@pytest.mark.parametrize(
    ("reader", "recorded"),
    [
        (api.from_openai_messages, CHAT),
        (
            api.from_openai_responses,
            [
                ASK,
                {"type": "reasoning", "summary": []},
                {"type": "function_call", "call_id": "c", "name": "weather", "arguments": AS_TEXT},
                {"type": "function_call_output", "call_id": "c", "output": "rain"},
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "It rains."}],
                },
            ],
        ),
        (
            api.from_anthropic_messages,
            [
                ASK,
                {
                    "role": "assistant",
                    "content": [
                        {"type": "tool_use", "id": "c", "name": "weather", "input": ARGUMENTS}
                    ],
                },
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "c", "content": "rain"}],
                },
                {"role": "assistant", "content": [{"type": "text", "text": "It rains."}]},
            ],
        ),
        (
            api.from_langchain,
            {
                "input": "Weather?",
                "intermediate_steps": [
                    (Thing(tool="weather", tool_input=ARGUMENTS, log=""), "rain")
                ],
                "output": "It rains.",
            },
        ),
        (
            api.from_langchain,
            {
                "messages": [
                    {"type": "human", "data": {"content": "Weather?"}},
                    Thing(
                        type="ai",
                        content="",
                        tool_calls=[{"name": "weather", "args": ARGUMENTS, "id": "c"}],
                    ),
                    Thing(type="tool", content="rain", tool_call_id="c", status="success"),
                    {
                        "type": "constructor",
                        "id": ["langchain", "AIMessage"],
                        "kwargs": {"content": "It rains."},
                    },
                ]
            },
        ),
        (
            api.from_otel_spans,
            {"resourceSpans": [{"scopeSpans": [{"spans": [LAST_SPAN, FIRST_SPAN]}]}]},
        ),
        (api.from_otel_spans, [LAST_SPAN]),
        (
            api.from_otel_spans,
            [
                span("invoke_agent", 9, input__messages=[ASKED], output__messages=[ANSWERED]),
                TOOL_SPAN | {"parentSpanId": "9"},
            ],
        ),
        (
            api.from_otel_spans,
            [
                span(
                    "invoke_agent",
                    9,
                    input__messages=[ASKED],
                    output__messages=[CALLED, TOLD, ANSWERED],
                )
            ],
        ),
        (
            api.from_openai_responses,
            {"input": CHAT[1:2], "output": [CHAT[2].model_dump(), *CHAT[3:]]},
        ),
        (
            api.from_openai_messages,
            [
                ASK,
                {
                    "role": "assistant",
                    "content": [
                        {"toolUse": {"toolUseId": "c", "name": "weather", "input": ARGUMENTS}}
                    ],
                },
                {
                    "role": "user",
                    "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "rain"}]}}],
                },
                CHAT[-1],
            ],
        ),
        (
            api.from_langchain,
            {
                "intermediate_steps": [],
                "messages": [
                    ASK,
                    Thing(
                        type="AIMessageChunk",
                        content=[{"type": "function_call", "id": "fc", "call_id": "c"}],
                        tool_calls=[{"name": "weather", "args": ARGUMENTS, "id": "c"}],
                    ),
                    *CHAT[3:],
                ],
            },
        ),
        (api.from_otel_spans, [LAST_SPAN, TOOL_SPAN, FIRST_SPAN]),
        (api.from_otel_spans, [TOOL_SPAN, span("chat", 11, EVENTS)]),
    ],
)
def test_every_format_gives_the_same_trajectory(reader, recorded):
    trajectory = reader(recorded)
    assert (trajectory.task, trajectory.final_answer) == ("Weather?", "It rains.")
    assert [step.step_type for step in trajectory.steps] == [
        "tool_call",
        "observation",
        "final_answer",
    ]
    (call,) = trajectory.calls()
    assert (call.name, call.arguments, call.result) == ("weather", ARGUMENTS, "rain")
    assert reader(recorded, task="Another").task == "Another"


def test_a_conversation_is_graded_on_its_last_reply_and_odd_arguments_do_not_crash():
    def calling(id, arguments):
        return {"id": id, "function": {"name": "f", "arguments": arguments}}

    messages = [ASK, {"role": "assistant", "content": "Where?"}, ASK]
    messages += [
        {
            "role": "assistant",
            "content": "Hm.",
            "tool_calls": [calling("a", "[1]"), calling("b", "{")],
        }
    ]
    messages += [{"role": "tool", "tool_call_id": id, "content": id} for id in "ba"]
    unfinished = api.from_openai_messages(messages)
    assert [(call.arguments, call.result) for call in unfinished.calls()] == [
        ([1], "a"),
        ("{", "b"),
    ]
    report = api.evaluate(unfinished, expected_calls=[{"name": "f", "arguments": {"x": 1}}])
    assert report.completion_score == report.argument_fidelity_score == 0
    assert api.from_openai_messages([*messages, CHAT[-1]]).final_answer == "It rains."
    assert not api.from_openai_messages([*CHAT, ASK, {"role": "assistant", "content": ""}]).answer


@pytest.mark.parametrize(
    ("file", "reader", "calls", "word", "tokens"),
    [
        (
            "anthropic/parallel_tool_calls",
            api.from_anthropic_messages,
            ["retrieve_entity_info"] * 4,
            "Daisy",
            1194,
        ),
        (
            "openai-responses/tool_call",
            api.from_openai_responses,
            ["get_capital"],
            "Potato City",
            107,
        ),
        (
            "openai-responses/web_search",
            api.from_openai_responses,
            ["web_search"] * 2,
            "Mexico",
            18805,
        ),
        (
            "otel/tempo_export_with_batches",
            api.from_otel_spans,
            ["helm_list_releases"],
            "kagent",
            4648,
        ),
    ],
)
def test_real_recordings(file, reader, calls, word, tokens):
    trajectory = reader(json.loads(public_data(f"traces/{file}.json").read_bytes()))
    assert [call.name for call in trajectory.calls()] == calls
    assert word in trajectory.final_answer and trajectory.task
    assert trajectory.metadata["usage"]["input_tokens"] == tokens
