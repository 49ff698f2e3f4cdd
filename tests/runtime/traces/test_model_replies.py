"""A model's message as an agent's reply, and answers that only look like one."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.runtime.contract.reading import read_reply
from gatewright.runtime.contract.reply import AgentError

TEXT = {"type": "text", "text": "Tea"}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
RESPONSES_ITEMS = [
    {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Tea"}]},
]
RESPONSE = {
    "object": "response",
    "output": RESPONSES_ITEMS,
    "reasoning": {"summary": "auto"},
    "max_tool_calls": None,
    "parallel_tool_calls": True,
}
GEMINI_PARTS = [{"text": "Hm.", "thought": True}, {"text": "Tea"}]
BEDROCK_BLOCKS = [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "Tea"}]


@pytest.mark.parametrize(
    "value",
    [
        [THOUGHT, TEXT],
        GEMINI_PARTS,
        {"output": "Tea", "reasoning": "Hm."},
        {"output": [{"type": "text", "text": "<think>Hm.</think>Tea"}]},
        {"output": {"role": "assistant", "content": "<think>Hm.</think>Tea"}},
        {"role": "assistant", "content": [THOUGHT, TEXT], "stop_reason": "end_turn"},
        RESPONSES_ITEMS,
        RESPONSE,
        {"output": RESPONSE},
        {"candidates": [{"content": {"role": "model", "parts": GEMINI_PARTS}}]},
        {"output": {"message": {"role": "assistant", "content": BEDROCK_BLOCKS}}},
        {"message": {"role": "assistant", "content": "Tea", "thinking": "Hm."}, "done": True},
    ],
)
def test_a_models_reply_gives_its_text_and_thoughts(value):
    reply = read_reply(value)
    assert (reply.answer.output, reply.answer.reasoning, reply.tool_calls) == ("Tea", "Hm.", None)


def test_a_response_that_only_calls_a_tool_reports_the_call():
    call = {"type": "function_call", "name": "brew", "arguments": '{"cups": 2}'}
    (reported,) = read_reply(RESPONSE | {"output": [call]}).tool_calls
    assert (reported.name, reported.arguments) == ("brew", {"cups": 2})


@pytest.mark.parametrize(
    "output",
    [
        {"reasoning": "It is hot.", "drink": "Tea"},
        {"role": "assistant", "content": "Tea"},
        {"candidates": [], "message": "None were found."},
        {"choices": [{"content": "Tea"}]},
        [{"type": "reasoning", "question": "Why tea?"}],
        [{"text": "Tea", "citations": [1]}],
        [TEXT],
    ],
)
def test_an_answer_of_the_users_own_making_stays_whole(output):
    answer = read_reply({"output": output}).answer
    assert (json.loads(answer.output), answer.reasoning) == (output, None)


KEYS = """output role assistant content type text thinking thought message choices candidates parts
tool_calls function_call tool_use reasoning additional_kwargs refusal usage"""
WORDS = st.sampled_from(KEYS.split())
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.just(1),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(VALUES, st.dictionaries(WORDS, VALUES, max_size=2))
def test_any_message_is_a_reply_or_an_error_of_the_agents(content, others):
    with suppress(AgentError):
        reply = read_reply({"role": "assistant", "content": content} | others)
        assert isinstance(reply.answer.output, str)
