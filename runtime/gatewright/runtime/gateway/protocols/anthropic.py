"""Anthropic's Messages API."""

import json
import re
from typing import Any

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.protocols.base import (
    Body,
    ChatProtocol,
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
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.traces.content import text_of
from gatewright.runtime.traces.model_replies import reasoning_in_message

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
}


class AnthropicMessages(ChatProtocol):
    """A call to `/v1/messages`, whose reply is a list of content blocks."""

    name = "anthropic-messages"
    # The Vercel AI SDK takes `/v1` to be part of the base URL.
    path = re.compile(r"(^|/v1)/messages$")
    last_event = re.compile(rb'"type": ?"message_stop"')
    tool_call_event = re.compile(rb'"stop_reason": ?"tool_use"')

    def system_prompt(self, request: Body) -> str:
        return text_of(request.get("system"))

    def messages(self, request: Body) -> list[Any]:
        return list(request["messages"])

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        tools = list_field(request, "tools") + list_field(request, "mcp_servers")
        return [read_offered_tool(tool) for tool in tools]

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        blocks = reply["content"]
        texts = [block["text"] for block in blocks if block.get("type") == "text"]
        calls = tool_calls_in([{"role": "assistant", "content": blocks}])
        reason = optional_text(reply.get("stop_reason"))
        return Completion(
            content="".join(texts) if texts else None,
            tool_calls=[call for call in calls if call.name],
            finish_reason=_FINISH_REASONS.get(reason or "", reason),
            model=optional_text(reply.get("model")),
            usage=read_usage(reply.get("usage")),
        )

    def read_thoughts(self, reply: Body) -> str:
        return reasoning_in_message(reply)

    def join_stream(self, events: list[Any]) -> Body:
        message = _StreamedMessage()
        for event in without_done(events):
            message.add_event(event)
        if not message.is_finished:
            raise TruncatedStream
        return message.body()

    def write_reply(self, completion: Completion) -> Body:
        blocks: list[Body] = []
        if completion.content is not None:
            blocks.append({"type": "text", "text": completion.content})
        for call in completion.tool_calls:
            arguments = call.arguments or {}
            blocks.append(
                {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
            )
        # Claude Code joins the messages of a conversation that have the same id.
        name = completion.tool_calls[0].id if completion.tool_calls else "gatewright"
        return {
            "id": f"msg_{name}",
            "type": "message",
            "role": "assistant",
            "model": completion.model,
            "content": blocks,
            "stop_reason": "tool_use" if completion.tool_calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": completion.usage.input_tokens,
                "output_tokens": completion.usage.output_tokens,
            },
        }

    def write_stream(self, completion: Completion) -> list[Any]:
        reply = self.write_reply(completion)
        empty_message: dict[str, Any] = {**reply, "content": [], "stop_reason": None}
        empty_message["usage"] = {**reply["usage"], "output_tokens": 0}
        events: list[Body] = [{"type": "message_start", "message": empty_message}]
        for index, block in enumerate(reply["content"]):
            for event in _block_events(block):
                events.append({**event, "index": index})
        ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        usage = {"output_tokens": completion.usage.output_tokens}
        events.append({"type": "message_delta", "delta": ending, "usage": usage})
        events.append({"type": "message_stop"})
        return events


class _StreamedMessage:
    """The message that a stream's events add up to."""

    def __init__(self) -> None:
        self._fields: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[int, Body] = {}
        self._deltas: dict[int, list[Body]] = {}
        self._has_stopped = False

    @property
    def is_finished(self) -> bool:
        return self._has_stopped or bool(self._fields.get("stop_reason"))

    def add_event(self, event: Body) -> None:
        raise_any_error(event)
        kind = event.get("type")
        if kind == "message_start":
            self._fields |= event["message"]
            self._usage |= object_field(self._fields, "usage")
        elif kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            self._deltas.setdefault(event["index"], []).append(event["delta"])
        elif kind == "message_delta":
            self._fields |= object_field(event, "delta")
            # Each count is the total so far, and null where it has not changed.
            for name, count in object_field(event, "usage").items():
                if count:
                    self._usage[name] = count
        elif kind == "message_stop":
            self._has_stopped = True

    def body(self) -> Body:
        content = list_field(self._fields, "content")
        for index, block in self._blocks.items():
            content.append(_with_deltas(block, self._deltas.get(index, [])))
        return self._fields | {"content": content, "usage": self._usage}


def _with_deltas(block: Body, deltas: list[Body]) -> Body:
    """Return a block with what its deltas add. A tool's input is left as the text of its JSON."""
    kind = block.get("type")
    if kind in ("text", "thinking"):
        added_text = "".join(delta.get(kind) or "" for delta in deltas)
        return {**block, kind: (block.get(kind) or "") + added_text}
    arguments = "".join(delta.get("partial_json", "") for delta in deltas)
    return {**block, "input": arguments} if arguments else block


def _block_events(block: Body) -> list[Body]:
    """Return the events that open a content block, fill it and close it."""
    if block["type"] == "text":
        empty = {**block, "text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    return [
        {"type": "content_block_start", "content_block": empty},
        {"type": "content_block_delta", "delta": delta},
        {"type": "content_block_stop"},
    ]
