"""Anthropic's Messages API."""

import json
import re
from typing import Any

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.event_stream import DONE
from gatewright.runtime.gateway.protocols.base import (
    Body,
    Conversation,
    CutShort,
    OfferedTool,
    optional_text,
    raise_any_error,
    tool_calls_in,
)
from gatewright.runtime.gateway.protocols.openai_chat import offered_tool
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.traces.content import text_of

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
}


class AnthropicMessages(Conversation):
    name = "anthropic-messages"
    # The Vercel AI SDK takes `/v1` to be part of the base URL.
    path = re.compile(r"(^|/v1)/messages$")
    last_event = re.compile(rb'"type": ?"message_stop"')
    cue_to_act = re.compile(rb'"stop_reason": ?"tool_use"')

    def system_prompt(self, request: Body) -> str:
        return text_of(request.get("system"))

    def messages(self, request: Body) -> list[Any]:
        return list(request["messages"])

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        tools = [*(request.get("tools") or ()), *(request.get("mcp_servers") or ())]
        return [offered_tool(tool) for tool in tools]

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

    def join_stream(self, events: list[Any]) -> Body:
        message: dict[str, Any] = {}
        usage: dict[str, Any] = {}
        blocks: dict[int, Body] = {}
        deltas: dict[int, list[Body]] = {}
        is_finished = False
        for event in (each for each in events if each != DONE):
            raise_any_error(event)
            kind = event.get("type")
            if kind == "message_start":
                message |= event["message"]
                usage |= message.get("usage") or {}
            elif kind == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif kind == "content_block_delta":
                deltas.setdefault(event["index"], []).append(event["delta"])
            elif kind == "message_delta":
                message |= event.get("delta") or {}
                # Each count is the total so far, and null where it has not changed.
                usage |= {
                    name: count for name, count in (event.get("usage") or {}).items() if count
                }
            is_finished = is_finished or kind == "message_stop"
        if not (is_finished or message.get("stop_reason")):
            raise CutShort
        filled = [_filled(block, deltas.get(index, [])) for index, block in blocks.items()]
        return message | {"content": [*(message.get("content") or ()), *filled], "usage": usage}

    def write_reply(self, completion: Completion) -> Body:
        blocks: list[Body] = []
        if completion.content is not None:
            blocks.append({"type": "text", "text": completion.content})
        for call in completion.tool_calls:
            arguments = call.arguments or {}
            blocks.append(
                {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
            )
        return {
            "id": "msg_gatewright",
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
        opened: dict[str, Any] = {**reply, "content": [], "stop_reason": None}
        opened["usage"] = {**reply["usage"], "output_tokens": 0}
        events: list[Body] = [{"type": "message_start", "message": opened}]
        for index, block in enumerate(reply["content"]):
            events += [{**event, "index": index} for event in _block_events(block)]
        ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        usage = {"output_tokens": completion.usage.output_tokens}
        events.append({"type": "message_delta", "delta": ending, "usage": usage})
        return [*events, {"type": "message_stop"}]


def _filled(block: Body, deltas: list[Body]) -> Body:
    """Return a block with what its deltas add. A tool's input is left as the text of its JSON."""
    if block.get("type") == "text":
        texts = [block.get("text", ""), *(delta.get("text", "") for delta in deltas)]
        return {**block, "text": "".join(texts)}
    arguments = "".join(delta.get("partial_json", "") for delta in deltas)
    return {**block, "input": arguments} if arguments else block


def _block_events(block: Body) -> list[Body]:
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
