"""Read what an agent or a provider returned, in the shapes that people return it."""

import json
from contextlib import suppress
from dataclasses import fields
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from gatewright.compiler.readers.json_reader import limit_depth
from gatewright.runtime.contract.reasoning import require_answer, set_reasoning_apart
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.interface.seams import Event, EventKind, ToolCall
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.traces.model_replies import (
    ModelReply,
    is_responses_reply,
    read_model_reply,
    reasoning_beside,
)
from gatewright.spec.diagnostics import closest, listed

_ANSWER_KEYS = {field.name for field in fields(Answer)} - {"reasoning", "verbatim"}
_REPLY_KEYS = _ANSWER_KEYS | {"tool_calls", "usage", "cost"}
_ARGUMENT_KEYS = ("arguments", "args", "input")


def parse_json(text: str) -> object:
    """Parse JSON from an agent. NaN becomes null, and half a character becomes `?`."""
    try:
        value = from_json(text, allow_inf_nan=False, cache_strings="keys")
    except ValueError:
        lenient = json.loads(text, parse_constant=lambda _: None)
        value = json.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
    limit_depth(text, value)
    return value


def read_reply(value: object) -> Reply:
    """Read what an agent returned: text, a mapping with `output`, or any other JSON value.

    A model's message may stand for the whole or for `output`. Thoughts are set apart from the
    answer. Raises AgentError if there is no answer.
    """
    reply = Reply(Answer(value)) if isinstance(value, str) else _read_value(value)
    set_reasoning_apart(reply.answer)
    if reply.answer.reasoning is not None:
        require_answer(reply.answer, has_calls=bool(reply.tool_calls))
    return reply


def _read_value(value: object) -> Reply:
    if value is None:
        raise _bad_reply("the agent returned nothing; return text, or a mapping with `output`")
    mapping = {"output": value}
    if isinstance(value, dict) and not is_responses_reply(value):
        mapping = value
    message = read_model_reply(mapping.get("output", mapping), is_expected="output" not in mapping)
    written_output = mapping.get("output")
    if message:
        mapping = _with_model_reply(mapping, message)
    _check_keys(mapping)

    calls = mapping.get("tool_calls") or []
    if not isinstance(calls, list):
        raise _bad_reply("`tool_calls` must be a list")
    answer = _read_answer(mapping)
    answer.reasoning = (message and message.reasoning) or reasoning_beside(mapping) or None
    if message and written_output is not None:
        answer.verbatim = json.dumps(written_output, ensure_ascii=False)
    usage = read_usage(mapping.get("usage"), mapping.get("cost"))
    if "tool_calls" not in mapping:
        return Reply(answer, None, usage)
    return Reply(answer, [read_tool_call(call) for call in calls], usage)


def read_tool_call(call: object) -> ToolCall:
    """Read a bare name, `{name, arguments}`, or one of OpenAI's tool calls."""
    if isinstance(call, str):
        return ToolCall(call)
    mapping = call if isinstance(call, dict) else {}
    body = mapping.get("function") or mapping.get("custom") or mapping
    if not (isinstance(body, dict) and isinstance(body.get("name"), str)):
        raise _bad_reply("each of `tool_calls` needs a `name`")
    call_id = mapping.get("id")
    return ToolCall(
        name=body["name"],
        arguments=_read_arguments(body, is_free_text=bool(mapping.get("custom"))),
        id=call_id if isinstance(call_id, str) else None,
        result=mapping.get("result", mapping.get("output")),
        error=_text_or_none(mapping.get("error")),
    )


def read_event(event: Any) -> Event:
    """Read a step that an agent passed to its hook. Raises ValueError if it is none."""
    kinds = get_args(EventKind)
    if not isinstance(event, dict) or event.get("kind") not in kinds:
        raise ValueError(f"an event's kind is one of {', '.join(kinds)}")
    if event.get("name") in (None, ""):
        raise ValueError("an event needs a `name`")
    has_usage = event.get("usage") or event["kind"] == "model"
    return Event(
        kind=event["kind"],
        name=str(event["name"]),
        arguments=event.get("arguments"),
        result=event.get("result"),
        error=_text_or_none(event.get("error")),
        usage=read_usage(event.get("usage")) if has_usage else None,
        node=_text_or_none(event.get("node")),
    )


def _with_model_reply(mapping: dict[str, Any], message: ModelReply) -> dict[str, Any]:
    """Return the mapping with the parts of a model's message, except where it has its own."""
    own = dict(mapping) if "output" in mapping else {}
    if own.get("structured_output") == own.get("output"):
        own.pop("structured_output", None)
    parts: dict[str, Any] = {"usage": message.usage, "finish_reason": message.finish_reason}
    # One message with no calls does not say that the agent made none before it.
    if message.tool_calls:
        parts["tool_calls"] = message.tool_calls
    has_content = message.text or message.reasoning
    return parts | own | {"output": message.text if has_content else None}


def _check_keys(mapping: dict[str, Any]) -> None:
    if "output" not in mapping:
        keys = listed(mapping) or "nothing"
        raise _bad_reply(f"the agent's mapping has no `output`, only {keys}")
    if "tool_calls" in mapping:
        return
    for key in mapping.keys() - _REPLY_KEYS:
        # Under a misspelt key, a forbidden tool call would go unseen.
        if "call" in key.lower() and closest(key, ["tool_calls"]):
            raise _bad_reply(f"the agent's mapping has `{key}`; did you mean `tool_calls`?")


def _read_answer(mapping: dict[str, Any]) -> Answer:
    parts = {key: value for key, value in mapping.items() if key in _ANSWER_KEYS}
    output = mapping["output"]
    if output is None:
        if not mapping.get("tool_calls") and mapping.get("structured_output") is None:
            raise AgentError("no-content", "the agent's `output` is null")
        parts["output"] = ""
    elif not isinstance(output, str):
        parts["output"] = json.dumps(output, ensure_ascii=False)
    try:
        return _answer_validator().validate_python(parts)
    except ValidationError as error:
        first = error.errors()[0]
        raise _bad_reply(f"`{first['loc'][0]}` in the agent's reply: {first['msg']}") from None


def _read_arguments(body: dict[str, Any], *, is_free_text: bool) -> object:
    """Return a call's arguments, parsed if they are the text of a JSON value."""
    arguments = next((body[key] for key in _ARGUMENT_KEYS if key in body), None)
    if isinstance(arguments, str) and not is_free_text:
        with suppress(ValueError, RecursionError):
            return parse_json(arguments)
    return arguments


@cache
def _answer_validator() -> TypeAdapter[Answer]:
    return TypeAdapter(Answer)


def _text_or_none(value: object) -> str | None:
    return str(value) if value else None


def _bad_reply(message: str) -> AgentError:
    return AgentError("bad-reply", message)
