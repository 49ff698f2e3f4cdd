"""OpenAI's Responses API, which the Agents SDK and the Vercel AI SDK use by default."""

import json
import re
from typing import Any

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.event_stream import DONE
from gatewright.runtime.gateway.protocols.base import (
    Body,
    Conversation,
    CutShort,
    FailedReply,
    OfferedTool,
    optional_text,
    raise_any_error,
    tool_calls_in,
)
from gatewright.runtime.gateway.protocols.openai_chat import offered_tool, system_messages
from gatewright.runtime.interface.seams import Completion

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class OpenAiResponses(Conversation):
    name = "openai-responses"
    path = re.compile(r"/responses(/compact)?$")
    last_event = re.compile(rb'"type": ?"response\.(completed|incomplete)"')

    def is_deferred(self, request: Body) -> bool:
        return bool(request.get("background")) and not request.get("stream")

    def system_prompt(self, request: Body) -> str:
        return str(request.get("instructions") or system_messages(self.messages(request)))

    def messages(self, request: Body) -> list[Any]:
        items = request.get("input") or []
        return [{"role": "user", "content": items}] if isinstance(items, str) else list(items)

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        offered = []
        for tool in request.get("tools") or ():
            # A namespace holds tools of its own.
            offered += [offered_tool(each) for each in tool.get("tools") or [tool]]
        return offered

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        items = reply.get("output") or []
        messages = [item for item in items if item.get("type") == "message"]
        parts = [part for message in messages for part in message.get("content") or ()]
        calls = [call for call in tool_calls_in(items) if call.name]
        why_incomplete = (reply.get("incomplete_details") or {}).get("reason", "")
        return Completion(
            content="".join(part.get("text") or "" for part in parts) or None,
            tool_calls=calls,
            refusal="".join(part.get("refusal") or "" for part in parts) or None,
            finish_reason=_FINISH_REASONS.get(why_incomplete, "tool_calls" if calls else "stop"),
            model=optional_text(reply.get("model")),
            usage=read_usage(reply.get("usage")),
        )

    def join_stream(self, events: list[Any]) -> Body:
        items = []
        for event in (each for each in events if each != DONE):
            kind = event.get("type")
            if kind == "error" or event.get("error"):
                raise FailedReply(event.get("error") or event)
            if kind == "response.output_item.done":
                items.append(event["item"])
            elif kind in _LAST_EVENTS:
                # Not every server repeats the items in the last event.
                return {**event["response"], "output": event["response"].get("output") or items}
        raise CutShort

    def write_reply(self, completion: Completion) -> Body:
        usage = completion.usage
        return {
            "id": "resp_gatewright",
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": completion.model,
            "output": _items(completion),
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
        opened: Body = {**reply, "status": "in_progress", "output": [], "usage": None}
        events: list[Body] = [{"type": "response.created", "response": opened}]
        for index, item in enumerate(reply["output"]):
            events += [{"output_index": index, **event} for event in _item_events(item)]
        events.append({"type": "response.completed", "response": reply})
        return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _items(completion: Completion) -> list[Body]:
    items: list[Body] = []
    if completion.content is not None:
        part = {"type": "output_text", "text": completion.content, "annotations": []}
        message = {"type": "message", "id": "msg_gatewright", "role": "assistant"}
        items.append({**message, "status": "completed", "content": [part]})
    for call in completion.tool_calls:
        about = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id}
        arguments = json.dumps(call.arguments or {})
        items.append({**about, "status": "completed", "name": call.name, "arguments": arguments})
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
