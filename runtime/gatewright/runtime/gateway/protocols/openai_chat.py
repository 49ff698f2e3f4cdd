"""OpenAI's Chat Completions, which most other providers and local servers speak too."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from gatewright.runtime.contract.reading import read_tool_call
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
)
from gatewright.runtime.gateway.protocols.event_stream import DONE, without_done
from gatewright.runtime.gateway.protocols.stream_usage import streams_without_usage
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.traces.content import text_of
from gatewright.runtime.traces.model_replies import reasoning_in_message


class OpenAiChat(ChatProtocol):
    """A call to `/chat/completions`. Only the first choice of a reply is read."""

    name = "openai-chat"
    path = re.compile(r"/chat/completions$")
    tool_call_event = re.compile(rb'"finish_reason": ?"(tool_calls|function_call)"')

    def hides_usage(self, request: Body) -> bool:
        return streams_without_usage(request)

    def system_prompt(self, request: Body) -> str:
        return system_messages(self.messages(request))

    def messages(self, request: Body) -> list[Any]:
        return list(request["messages"])

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        offered = []
        for tool in list_field(request, "tools") + list_field(request, "functions"):
            definition = tool.get("function") or tool.get("custom") or tool
            offered.append(read_offered_tool(definition))
        return offered

    def read_reply(self, reply: Body) -> Completion:
        if not reply.get("choices"):
            raise_any_error(reply)
        choice = reply["choices"][0]
        _raise_any_failure(choice)
        message = choice["message"]
        calls = list_field(message, "tool_calls")
        if not calls and message.get("function_call"):
            calls = [message["function_call"]]
        return Completion(
            content=_text_of_content(message.get("content")),
            tool_calls=[read_tool_call(call) for call in calls],
            refusal=optional_text(message.get("refusal")),
            finish_reason=optional_text(choice.get("finish_reason")),
            model=optional_text(reply.get("model")),
            usage=read_usage(reply.get("usage")),
        )

    def read_thoughts(self, reply: Body) -> str:
        return reasoning_in_message(reply["choices"][0]["message"])

    def join_stream(self, events: list[Any]) -> Body:
        reply = _StreamedReply()
        for chunk in without_done(events):
            reply.add_chunk(chunk)
        if not (reply.finish_reason or reply.usage or DONE in events):
            raise TruncatedStream
        return reply.body()

    def write_reply(self, completion: Completion) -> Body:
        choice = _write_choice(completion, "message")
        return _write_envelope(completion, "chat.completion", [choice]) | _write_usage(completion)

    def write_stream(self, completion: Completion) -> list[Any]:
        choice = _write_choice(completion, "delta")
        chunks = [_write_envelope(completion, "chat.completion.chunk", [choice])]
        usage = _write_usage(completion)
        if usage:
            chunks.append(_write_envelope(completion, "chat.completion.chunk", []) | usage)
        return [*chunks, DONE]


def system_messages(messages: list[Any]) -> str:
    """Return the text of the messages that instruct the model."""
    texts = []
    for message in messages:
        if message.get("role") in ("system", "developer"):
            texts.append(text_of(message.get("content")))
    return "\n".join(texts)


@dataclass
class _StreamedCall:
    """A tool call whose arguments arrive in pieces."""

    id: object
    name: object = ""
    argument_pieces: list[str] = field(default_factory=list)

    def is_continued_by(self, call_id: object, name: object) -> bool:
        """Return whether a delta with this id and tool name belongs to this call."""
        if not name:
            return True
        if self.name and self.name != name:
            return False
        has_other_id = call_id and self.id and call_id != self.id
        return not has_other_id

    def body(self) -> Body:
        arguments = "".join(self.argument_pieces) or "{}"
        return {"id": self.id, "name": self.name, "arguments": arguments}


class _StreamedReply:
    """The reply that a stream's chunks add up to."""

    def __init__(self) -> None:
        self.finish_reason: object = None
        self.usage: object = None
        self._model: object = None
        # The pieces of the message's `content`, of its `refusal` and of its thoughts.
        self._text_pieces: dict[str, list[str]] = {}
        self._calls: list[_StreamedCall] = []
        self._calls_by_index: dict[object, _StreamedCall] = {}

    def add_chunk(self, chunk: Body) -> None:
        raise_any_error(chunk)
        self._model = chunk.get("model") or self._model
        usage = chunk.get("usage") or object_field(chunk, "x_groq").get("usage")
        self.usage = usage or self.usage
        for choice in list_field(chunk, "choices"):
            _raise_any_failure(choice)
            if not choice.get("index"):
                self._add_delta(object_field(choice, "delta"))
                self.finish_reason = choice.get("finish_reason") or self.finish_reason

    def body(self) -> Body:
        message: dict[str, Any] = {}
        for key, pieces in self._text_pieces.items():
            message[key] = "".join(pieces)
        message["tool_calls"] = [call.body() for call in self._calls]
        choice = {"message": message, "finish_reason": self.finish_reason}
        return {"model": self._model, "usage": self.usage, "choices": [choice]}

    def _add_delta(self, delta: Body) -> None:
        for key in ("content", "refusal"):
            text = _text_of_content(delta.get(key))
            if text:
                self._text_pieces.setdefault(key, []).append(text)
        for key in ("reasoning_content", "reasoning"):
            if isinstance(delta.get(key), str):
                self._text_pieces.setdefault(key, []).append(delta[key])
        for call_delta in list_field(delta, "tool_calls"):
            self._add_call_delta(call_delta)
        if delta.get("function_call"):
            self._add_call_delta({"function": delta["function_call"]})

    def _add_call_delta(self, delta: Body) -> None:
        function = delta.get("function") or object_field(delta, "custom")
        name = function.get("name") or ""
        call = self._calls_by_index.get(delta.get("index"))
        # Some servers give every call the same index, or none.
        if call is None or not call.is_continued_by(delta.get("id"), name):
            call = _StreamedCall(delta.get("id"))
            self._calls_by_index[delta.get("index")] = call
            self._calls.append(call)
        call.name = call.name or name
        arguments = function.get("arguments") or function.get("input") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        call.argument_pieces.append(arguments)


def _raise_any_failure(choice: Body) -> None:
    """Raise FailedReply where a router reports, inside the choice, that its model failed."""
    raise_any_error(choice)
    if choice.get("finish_reason") == "error":
        raise FailedReply("the model failed")


def _text_of_content(content: Any) -> str | None:
    if isinstance(content, list):
        spoken = [part for part in content if not part.get("thought")]
        return "".join(part["text"] for part in spoken if part.get("type") == "text")
    if content is None or isinstance(content, str):
        return content
    raise TypeError("a message's content is text, or a list of parts")


def _write_envelope(completion: Completion, kind: str, choices: list[Body]) -> dict[str, Any]:
    return {
        "id": "gatewright",
        "object": kind,
        "created": 0,
        "model": completion.model,
        "choices": choices,
    }


def _write_choice(completion: Completion, message_key: str) -> Body:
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
    finish_reason = completion.finish_reason or usual_reason
    return {"index": 0, "finish_reason": finish_reason, message_key: message}


def _write_usage(completion: Completion) -> dict[str, Any]:
    usage = completion.usage
    if usage.input_tokens is None or usage.output_tokens is None:
        return {}
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
    return {"usage": counts}
