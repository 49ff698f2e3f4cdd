"""Read what an agent or a provider returned, in the shapes that people return it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from gatewright.compiler.readers.json_reader import limit_depth
from gatewright.runtime.gateway.usage import read_usage
from gatewright.runtime.interface.seams import Event, EventKind, ToolCall
from gatewright.runtime.records.trial import Answer, Used
from gatewright.runtime.targets.base import AgentError, Reply
from gatewright.runtime.worker.fakes.faults import MET
from gatewright.spec.diagnostics import closest, listed

_ANSWER_KEYS = [each.name for each in fields(Answer)]
_KEYS = (*_ANSWER_KEYS, "tool_calls", "usage", "cost")


def loads(text: str) -> object:
    """JSON from an agent. NaN becomes null, and half a character becomes `?`."""
    try:
        value = from_json(text, allow_inf_nan=False, cache_strings="keys")
    except ValueError:
        lenient = json.loads(text, parse_constant=lambda _: None)
        value = json.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
    limit_depth(text, value)
    return value


@cache
def _answers() -> TypeAdapter[Answer]:
    return TypeAdapter(Answer)


def _bad(message: str) -> AgentError:
    return AgentError("bad-reply", message)


def read_reply(value: object) -> Reply:
    if isinstance(value, str):
        return Reply(Answer(value))
    if value is None:
        raise _bad("the agent returned nothing; return text, or a mapping with `output`")
    reply = value if isinstance(value, dict) else {"output": value}
    if "output" not in reply:
        raise _bad(f"the agent's mapping has no `output`, only {listed(reply) or 'nothing'}")
    for key in reply.keys() - _KEYS:
        # Under a misspelt key, a forbidden tool call would go unseen.
        if closest(key, ["tool_calls"]) and "tool_calls" not in reply and "call" in key.lower():
            raise _bad(f"the agent's mapping has `{key}`; did you mean `tool_calls`?")

    calls = reply.get("tool_calls") or []
    if not isinstance(calls, list):
        raise _bad("`tool_calls` must be a list")
    output, parts = reply["output"], {k: v for k, v in reply.items() if k in _ANSWER_KEYS}
    if output is None:
        if not calls and reply.get("structured_output") is None:
            raise AgentError("no-content", "the agent's `output` is null")
        parts["output"] = ""
    elif not isinstance(output, str):
        parts["output"] = json.dumps(output, ensure_ascii=False)
    try:
        answer = _answers().validate_python(parts)
    except ValidationError as error:
        first = error.errors()[0]
        raise _bad(f"`{first['loc'][0]}` in the agent's reply: {first['msg']}") from None
    usage = read_usage(reply.get("usage"), reply.get("cost"))
    tool_calls = [read_tool_call(call) for call in calls] if "tool_calls" in reply else None
    return Reply(answer, tool_calls, usage)


def read_tool_call(call: object) -> ToolCall:
    """A bare name, `{name, arguments}`, or one of OpenAI's tool calls."""
    if isinstance(call, str):
        return ToolCall(call)
    if isinstance(call, dict):
        body = call.get("function") or call.get("custom") or call
        if isinstance(body, dict) and isinstance(name := body.get("name"), str):
            arguments = next((body[k] for k in ("arguments", "args", "input") if k in body), None)
            if isinstance(arguments, str) and not call.get("custom"):
                with suppress(ValueError, RecursionError):
                    arguments = loads(arguments)
            id = call.get("id")
            result, error = call.get("result", call.get("output")), call.get("error")
            return ToolCall(
                name,
                arguments,
                id if isinstance(id, str) else None,
                result,
                str(error) if error else None,
            )
    raise _bad("each of `tool_calls` needs a `name`")


def read_event(event: Any) -> Event:
    if not isinstance(event, dict) or (kind := event.get("kind")) not in get_args(EventKind):
        raise ValueError(f"an event's kind is one of {', '.join(get_args(EventKind))}")
    if event.get("name") in (None, ""):
        raise ValueError("an event needs a `name`")
    error, node = (str(event[key]) if event.get(key) else None for key in ("error", "node"))
    usage = read_usage(event.get("usage")) if event.get("usage") or kind == "model" else None
    details = event.get("arguments"), event.get("result"), error, usage, node
    return Event(event["kind"], str(event["name"]), *details)


def joined(answer: Answer, replies: Sequence[Reply]) -> Reply:
    """One answer, with what was used and cited in all the replies that led to it."""
    answers = [reply.answer for reply in replies]
    kinds = "skills", "plugins", "mcps", "prompts"
    used = [each.used for each in answers if each.used]
    cited = [each.evidence for each in answers if each.evidence]
    traces = [each.trace for each in answers if each.trace is not None]
    whole = replace(
        answer,
        used=Used(*([*dict.fromkeys(n for u in used for n in getattr(u, k))] for k in kinds))
        if used
        else None,
        evidence=[e for each in cited for e in (each if isinstance(each, list) else [each])]
        or None,
        trace=[step for trace in traces for step in trace] if traces else None,
    )
    if any(each.metadata and each.metadata.get(MET) for each in answers):
        whole.metadata = {**(whole.metadata or {}), MET: True}
    return Reply(whole, [] if any(reply.tool_calls is not None for reply in replies) else None)
