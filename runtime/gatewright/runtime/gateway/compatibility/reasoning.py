"""Send a model's reasoning back to it in a tool loop, as DeepSeek, OpenRouter and Gemini ask.

Reasoning is noted outside the recorder, so that a replayed reply counts too. It is added inside
the recorder, so that it is no part of what a replay has to match.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from gatewright.runtime.contract.reading import read_tool_call
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams, Sender
from gatewright.runtime.gateway.compatibility.chat_requests import (
    calls_declared_model,
    is_built_by_gatewright,
    objects_in,
)
from gatewright.runtime.interface.seams import Completion, ToolCall
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint

# `required` also gives an empty one to turns that the model did not write, such as a case's own.
ReasoningForm = Literal["as-given", "required", "left-out"]

# Those of DeepSeek, OpenRouter, Gemini and LiteLLM. A signature on a call stays with the call.
_REASONING_KEYS = ("reasoning_content", "reasoning_details", "extra_content", "thinking_blocks")
_MISSING = re.compile(r"(?i)missing|passed back|required")


def reasoning_layer(setup: RunSetup) -> GatewayLayer | None:
    """Return the layer that keeps each reply's reasoning for the rest of its attempt."""
    if not calls_declared_model(setup):
        return None

    def wrap(seams: Seams, attempt: Attempt) -> Seams:
        return Seams(partial(_send_and_note_reasoning, seams.model, attempt), seams.hook)

    return wrap


def with_reasoning(request: ModelRequest, attempt: Attempt) -> Mapping[str, Any]:
    """Return the request's body, with the reasoning that came with each of the model's turns."""
    if not attempt.gateway.reasoning:
        return request.body
    messages = list(request.body["messages"])
    for index, message in enumerate(messages):
        if message.get("role") != "assistant":
            continue
        try:
            calls = [read_tool_call(call) for call in objects_in(message.get("tool_calls"))]
        except AgentError:
            continue  # The model did not write this.
        key = _turn_key(request, index, message.get("content"), calls)
        messages[index] = {**attempt.gateway.reasoning.get(key, {}), **message}
    return {**request.body, "messages": messages}


def with_reasoning_form(body: Mapping[str, Any], form: ReasoningForm) -> Mapping[str, Any]:
    """Return the body with reasoning on every turn of the model's, or on none."""
    if form == "as-given":
        return body

    def rewritten(message: dict[str, Any]) -> dict[str, Any]:
        if message.get("role") != "assistant":
            return message
        if form == "required":
            return {"reasoning_content": "", **message}
        return {key: value for key, value in message.items() if key not in _REASONING_KEYS}

    return {**body, "messages": [rewritten(message) for message in body["messages"]]}


def next_reasoning(form: ReasoningForm, refusal: str) -> ReasoningForm | None:
    """Return the form to try after this refusal, or None if no other form would help."""
    if form != "as-given" or not any(key in refusal for key in _REASONING_KEYS):
        return None
    return "required" if _MISSING.search(refusal) else "left-out"


async def _send_and_note_reasoning(
    model: Sender, attempt: Attempt, request: ModelRequest
) -> Completion:
    completion = await model(request)
    has_reasoning = any(key in completion.raw for key in _REASONING_KEYS)
    if has_reasoning and request.body.get("tools") and is_built_by_gatewright(request):
        message = json.loads(completion.raw)["choices"][0]["message"]
        index = len(request.body["messages"])
        key = _turn_key(request, index, completion.content, completion.tool_calls)
        attempt.gateway.reasoning[key] = {
            name: message[name] for name in _REASONING_KEYS if message.get(name) is not None
        }
    return completion


def _turn_key(request: ModelRequest, index: int, content: object, calls: Sequence[ToolCall]) -> str:
    """Identify a turn by who said what and where, since some providers omit or repeat call ids."""
    tool_calls = []
    for call in calls:
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        tool_calls.append([call.name, arguments])
    return fingerprint([request.node, request.model, index, content or "", tool_calls])
