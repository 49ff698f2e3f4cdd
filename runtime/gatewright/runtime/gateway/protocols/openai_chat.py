"""OpenAI's Chat Completions, which most other providers and local servers speak too."""

import json
import re
from typing import Any

from gatewright.runtime.contract.reading import read_tool_call
from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.event_stream import DONE, data_of
from gatewright.runtime.gateway.protocols.base import (
    UNREADABLE,
    Body,
    Conversation,
    CutShort,
    FailedReply,
    OfferedTool,
    optional_text,
    raise_any_error,
)
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.traces.content import text_of


class OpenAiChat(Conversation):
    name = "openai-chat"
    path = re.compile(r"/chat/completions$")
    cue_to_act = re.compile(rb'"finish_reason": ?"(tool_calls|function_call)"')

    def hides_usage(self, request: Body) -> bool:
        return streams_without_usage(request)

    def system_prompt(self, request: Body) -> str:
        return system_messages(self.messages(request))

    def messages(self, request: Body) -> list[Any]:
        return list(request["messages"])

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        tools = [*(request.get("tools") or ()), *(request.get("functions") or ())]
        return [offered_tool(tool.get("function") or tool.get("custom") or tool) for tool in tools]

    def read_reply(self, reply: Body) -> Completion:
        if not reply.get("choices"):
            raise_any_error(reply)
        choice = reply["choices"][0]
        _raise_any_failure(choice)
        message = choice["message"]
        calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
        return Completion(
            content=_text_of_content(message.get("content")),
            tool_calls=[read_tool_call(call) for call in calls],
            refusal=optional_text(message.get("refusal")),
            finish_reason=optional_text(choice.get("finish_reason")),
            model=optional_text(reply.get("model")),
            usage=read_usage(reply.get("usage")),
        )

    def join_stream(self, events: list[Any]) -> Body:
        reply: dict[str, Any] = {}
        message = _StreamedMessage()
        finish_reason = None
        for chunk in (event for event in events if event != DONE):
            raise_any_error(chunk)
            reply["model"] = chunk.get("model") or reply.get("model")
            usage = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage")
            reply["usage"] = usage or reply.get("usage")
            for choice in chunk.get("choices") or ():
                _raise_any_failure(choice)
                if not choice.get("index"):
                    message.add(choice.get("delta") or {})
                    finish_reason = choice.get("finish_reason") or finish_reason
        if not (finish_reason or reply.get("usage") or DONE in events):
            raise CutShort
        return reply | {"choices": [{"message": message.whole(), "finish_reason": finish_reason}]}

    def write_reply(self, completion: Completion) -> Body:
        choice = _choice(completion, "message")
        return _envelope(completion, "chat.completion", [choice]) | _usage(completion)

    def write_stream(self, completion: Completion) -> list[Any]:
        chunks = [_envelope(completion, "chat.completion.chunk", [_choice(completion, "delta")])]
        if usage := _usage(completion):
            chunks.append(_envelope(completion, "chat.completion.chunk", []) | usage)
        return [*chunks, DONE]


def offered_tool(definition: Body) -> OfferedTool:
    """Read the definition of a tool. One that the provider runs itself has only a type."""
    name = definition.get("name") or definition["type"]
    return OfferedTool(str(name), str(definition.get("description") or ""))


def system_messages(messages: list[Any]) -> str:
    """Return the text of the messages that instruct the model."""
    instructions = (each for each in messages if each.get("role") in ("system", "developer"))
    return "\n".join(text_of(each.get("content")) for each in instructions)


def streams_without_usage(request: Body) -> bool:
    """Return whether a request is for a stream, and does not ask for its tokens."""
    options = request.get("stream_options") or {}
    is_silent = isinstance(options, dict) and not options.get("include_usage")
    return bool(request.get("stream")) and is_silent


def asking_for_usage(request: Body) -> Body:
    """Return the request for a stream that ends with its tokens."""
    options = {**(request.get("stream_options") or {}), "include_usage": True}
    return {**request, "stream_options": options}


def is_usage_event(event: bytes) -> bool:
    """Return whether this is the extra event that `asking_for_usage` brings."""
    if b"_tokens" not in event:
        return False
    try:
        chunk = json.loads(data_of(event.decode()))
        return bool(chunk.get("usage")) and not chunk.get("choices")
    except UNREADABLE:
        return False


class _StreamedMessage:
    """The message that a stream's deltas add up to."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._calls: list[dict[str, Any]] = []
        self._calls_by_index: dict[object, dict[str, Any]] = {}

    def add(self, delta: Body) -> None:
        for key in ("content", "refusal"):
            if text := _text_of_content(delta.get(key)):
                self._texts.setdefault(key, []).append(text)
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        if delta.get("function_call"):
            self._add_to_call({"function": delta["function_call"]})

    def whole(self) -> Body:
        calls = [{**call, "arguments": "".join(call["arguments"]) or "{}"} for call in self._calls]
        return {key: "".join(texts) for key, texts in self._texts.items()} | {"tool_calls": calls}

    def _add_to_call(self, part: Body) -> None:
        function = part.get("function") or part.get("custom") or {}
        call = self._calls_by_index.get(part.get("index"))
        # Some servers give every call the same index, or none.
        if call is None or (function.get("name") and _starts_another(call, part, function)):
            call = {"id": part.get("id"), "name": "", "arguments": []}
            self._calls_by_index[part.get("index")] = call
            self._calls.append(call)
        call["name"] = call["name"] or function.get("name") or ""
        arguments = function.get("arguments") or function.get("input") or ""
        call["arguments"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _starts_another(call: Body, part: Body, function: Body) -> bool:
    """Return whether a delta that names a tool belongs to another call than the open one."""
    if call["name"] and call["name"] != function["name"]:
        return True
    return bool(part.get("id") and call["id"] and part["id"] != call["id"])


def _raise_any_failure(choice: Body) -> None:
    """Routers report a failure of the model behind them inside the choice."""
    raise_any_error(choice)
    if choice.get("finish_reason") == "error":
        raise FailedReply("the model failed")


def _text_of_content(content: Any) -> str | None:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if content is None or isinstance(content, str):
        return content
    raise TypeError("a message's content is text, or a list of parts")


def _envelope(completion: Completion, kind: str, choices: list[Body]) -> dict[str, Any]:
    about = {"id": "gatewright", "object": kind, "created": 0, "model": completion.model}
    return {**about, "choices": choices}


def _choice(completion: Completion, key: str) -> Body:
    message: dict[str, Any] = {"role": "assistant", "content": completion.content}
    if completion.tool_calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(completion.tool_calls)
        ]
    usual_reason = "tool_calls" if completion.tool_calls else "stop"
    return {"index": 0, "finish_reason": completion.finish_reason or usual_reason, key: message}


def _usage(completion: Completion) -> dict[str, Any]:
    usage = completion.usage
    if usage.input_tokens is None or usage.output_tokens is None:
        return {}
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
    return {"usage": counts}
