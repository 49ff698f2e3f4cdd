"""OpenAI's Responses API, which the Agents SDK and the Vercel AI SDK use by default."""

import json
import re
from typing import Any

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.protocols.base import (
    Body,
    ChatProtocol,
    FailedReply,
    OfferedTool,
    TruncatedStream,
    list_field,
    object_field,
    optional_text,
    raise_any_error,
    read_offered_tool,
    tool_calls_in,
)
from gatewright.runtime.gateway.protocols.event_stream import without_done
from gatewright.runtime.gateway.protocols.openai_chat import system_messages
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.traces.model_replies import reasoning_in_message

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class OpenAiResponses(ChatProtocol):
    """A call to `/responses`, whose input and output are lists of items."""

    name = "openai-responses"
    path = re.compile(r"/responses(/compact)?$")
    last_event = re.compile(rb'"type": ?"response\.(completed|incomplete)"')

    def is_deferred(self, request: Body) -> bool:
        return bool(request.get("background")) and not request.get("stream")

    def keeps_replies(self, request: Body) -> bool:
        return request.get("store") is not False

    def system_prompt(self, request: Body) -> str:
        return str(request.get("instructions") or system_messages(self.messages(request)))

    def messages(self, request: Body) -> list[Any]:
        items = request.get("input") or []
        if isinstance(items, str):
            return [{"role": "user", "content": items}]
        return list(items)

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        offered: list[OfferedTool] = []
        tools = list_field(request, "tools")
        for item in self.messages(request):
            # Codex offers its tools in an item of the input.
            if isinstance(item, dict) and item.get("type") == "additional_tools":
                tools += list_field(item, "tools")
        for tool in tools:
            # A namespace holds tools of its own.
            definitions = tool.get("tools") or [tool]
            offered.extend(map(read_offered_tool, definitions))
        return offered

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        items = list_field(reply, "output")
        calls = [call for call in tool_calls_in(items) if call.name]
        incomplete_reason = object_field(reply, "incomplete_details").get("reason", "")
        usual_reason = "tool_calls" if calls else "stop"
        return Completion(
            content=_message_text(items, "text"),
            tool_calls=calls,
            refusal=_message_text(items, "refusal"),
            finish_reason=_FINISH_REASONS.get(incomplete_reason, usual_reason),
            model=optional_text(reply.get("model")),
            usage=read_usage(reply.get("usage")),
        )

    def read_thoughts(self, reply: Body) -> str:
        return reasoning_in_message({"content": reply["output"]})

    def join_stream(self, events: list[Any]) -> Body:
        items = []
        for event in without_done(events):
            kind = event.get("type")
            raise_any_error(event)
            if kind == "error":
                raise FailedReply(event)
            if kind == "response.output_item.done":
                items.append(event["item"])
            elif kind in _LAST_EVENTS:
                response = event["response"]
                # Not every server repeats the items in the last event.
                return {**response, "output": response.get("output") or items}
        raise TruncatedStream

    def write_reply(self, completion: Completion) -> Body:
        usage = completion.usage
        return {
            "id": "resp_gatewright",
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": completion.model,
            "output": _write_items(completion),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": (usage.input_tokens or 0) + (usage.output_tokens or 0),
            },
        }

    def write_stream(self, completion: Completion) -> list[Any]:
        reply = self.write_reply(completion)
        empty_reply: Body = {**reply, "status": "in_progress", "output": [], "usage": None}
        events: list[Body] = [{"type": "response.created", "response": empty_reply}]
        for index, item in enumerate(reply["output"]):
            for event in _item_events(item):
                events.append({"output_index": index, **event})
        events.append({"type": "response.completed", "response": reply})
        return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _message_text(items: list[Body], key: str) -> str | None:
    """Return all the `text`, or all the `refusal`, of the messages among these items."""
    texts = []
    for item in items:
        if item.get("type") == "message":
            for part in list_field(item, "content"):
                texts.append(part.get(key) or "")
    return "".join(texts) or None


def _write_items(completion: Completion) -> list[Body]:
    items: list[Body] = []
    if completion.content is not None:
        part = {"type": "output_text", "text": completion.content, "annotations": []}
        message = {
            "type": "message",
            "id": "msg_gatewright",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
        items.append(message)
    for call in completion.tool_calls:
        function_call = {
            "type": "function_call",
            "id": f"fc_{call.id}",
            "call_id": call.id,
            "status": "completed",
            "name": call.name,
            "arguments": json.dumps(call.arguments or {}),
        }
        items.append(function_call)
    return items


def _item_events(item: Body) -> list[Body]:
    """Return the events that open an item, fill it and close it."""
    filling: list[Body]
    if item["type"] == "message":
        (part,) = item["content"]
        empty = {**item, "content": []}
        place = {"item_id": item["id"], "content_index": 0}
        filling = [
            {"type": "response.content_part.added", **place, "part": {**part, "text": ""}},
            {"type": "response.output_text.delta", **place, "delta": part["text"], "logprobs": []},
            {"type": "response.output_text.done", **place, "text": part["text"], "logprobs": []},
            {"type": "response.content_part.done", **place, "part": part},
        ]
    else:
        empty = {**item, "arguments": ""}
        place = {"item_id": item["id"]}
        whole = {"name": item["name"], "arguments": item["arguments"]}
        filling = [
            {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]},
            {"type": "response.function_call_arguments.done", **place, **whole},
        ]
    opening = {"type": "response.output_item.added", "item": {**empty, "status": "in_progress"}}
    return [opening, *filling, {"type": "response.output_item.done", "item": item}]
