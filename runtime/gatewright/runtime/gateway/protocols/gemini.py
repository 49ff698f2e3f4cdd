"""Google's Gemini API, which names the model and the streaming in the URL."""

import re
from typing import Any

from pydantic.alias_generators import to_snake

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.protocols.base import (
    Body,
    ChatProtocol,
    OfferedTool,
    TruncatedStream,
    WireProtocol,
    list_field,
    object_field,
    optional_text,
    raise_any_error,
    read_offered_tool,
    tool_calls_in,
)
from gatewright.runtime.gateway.protocols.event_stream import without_done
from gatewright.runtime.interface.seams import Completion, ToolCall

_FINISH_REASONS = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "SAFETY": "content_filter",
    "RECITATION": "content_filter",
    "BLOCKLIST": "content_filter",
    "PROHIBITED_CONTENT": "content_filter",
}


class Gemini(ChatProtocol):
    """A call that generates content. Only the first candidate of a reply is read."""

    name = "gemini"
    path = re.compile(r":(generateContent|streamGenerateContent)$")

    def model(self, path: str, request: Body) -> str | None:
        return _model_in(path)

    def is_streamed(self, path: str, request: Body) -> bool:
        return path.endswith(":streamGenerateContent")

    def system_prompt(self, request: Body) -> str:
        instruction = _request_field(request, "systemInstruction") or {}
        return "\n".join(part.get("text", "") for part in _repeated_field(instruction.get("parts")))

    def messages(self, request: Body) -> list[Any]:
        return [{"role": "user", **content} for content in _repeated_field(request["contents"])]

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        offered: list[OfferedTool] = []
        for tool in _repeated_field(request.get("tools")):
            for key, value in tool.items():
                kind = to_snake(key)
                if kind == "function_declarations":
                    offered.extend(map(read_offered_tool, list_field(tool, key)))
                elif value is not None:
                    offered.append(OfferedTool(kind))
        return offered

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        model = optional_text(reply.get("modelVersion"))
        usage = read_usage(reply.get("usageMetadata"))
        if _is_blocked(reply):
            return Completion(None, finish_reason="content_filter", model=model, usage=usage)
        candidate = reply["candidates"][0]
        parts = _parts(candidate)
        texts = [part["text"] for part in parts if part.get("text") and not part.get("thought")]
        calls = _built_in_calls(candidate) + tool_calls_in([{"role": "model", "parts": parts}])
        reason = optional_text(candidate.get("finishReason"))
        return Completion(
            content="".join(texts) if texts else None,
            tool_calls=calls,
            finish_reason=_FINISH_REASONS.get(reason or "", reason),
            model=model,
            usage=usage,
        )

    def read_thoughts(self, reply: Body) -> str:
        parts = _parts(reply["candidates"][0])
        return "".join(part.get("text", "") for part in parts if part.get("thought"))

    def join_stream(self, events: list[Any]) -> Body:
        reply: dict[str, Any] = {}
        candidate: dict[str, Any] = {}
        parts: list[Body] = []
        for chunk in without_done(events):
            raise_any_error(chunk)
            # Each chunk's counts are the totals so far.
            reply |= chunk
            for piece in list_field(chunk, "candidates"):
                if not piece.get("index"):
                    candidate |= piece
                    parts += _parts(piece)
        if not candidate and "promptFeedback" in reply:
            return reply
        if not candidate.get("finishReason"):
            raise TruncatedStream
        candidate["content"] = {"parts": parts}
        return reply | {"candidates": [candidate]}

    def write_reply(self, completion: Completion) -> Body:
        parts: list[Body] = []
        if completion.content is not None:
            parts.append({"text": completion.content})
        for call in completion.tool_calls:
            parts.append({"functionCall": {"name": call.name, "args": call.arguments or {}}})
        content = {"role": "model", "parts": parts}
        usage = completion.usage
        return {
            "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
            "modelVersion": completion.model,
            "usageMetadata": {
                "promptTokenCount": usage.input_tokens,
                "candidatesTokenCount": usage.output_tokens,
                "totalTokenCount": (usage.input_tokens or 0) + (usage.output_tokens or 0),
            },
        }

    def write_stream(self, completion: Completion) -> list[Any]:
        return [self.write_reply(completion)]


class GeminiEmbeddings(WireProtocol):
    """A call that embeds one text, or a batch of them."""

    name = "gemini-embeddings"
    path = re.compile(r":(embedContent|batchEmbedContents)$")

    def model(self, path: str, request: Body) -> str | None:
        return _model_in(path)

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        return Completion(None, usage=read_usage(reply.get("usageMetadata")))


def _model_in(path: str) -> str:
    """Return the model in a path that ends in `/MODEL:METHOD`."""
    last_segment = path.rpartition("/")[2]
    return last_segment.rpartition(":")[0]


def _is_blocked(reply: Body) -> bool:
    """Return whether the prompt was blocked, which leaves a reply without candidates."""
    if reply.get("candidates"):
        return False
    return "promptFeedback" in reply or "usageMetadata" in reply


def _request_field(body: Body, name: str) -> Any:
    """Return a field of a request, which may be spelt in camel case or in snake case."""
    return body.get(name) or body.get(to_snake(name))


def _repeated_field(value: Any) -> list[Any]:
    """Return a repeated field, for which the API also takes a single item."""
    return [value] if isinstance(value, dict) else list(value or ())


def _parts(candidate: Body) -> list[Body]:
    return _repeated_field(object_field(candidate, "content").get("parts"))


def _built_in_calls(candidate: Body) -> list[ToolCall]:
    """Return the searches and the code that Google ran for the model."""
    calls = []
    queries = object_field(candidate, "groundingMetadata").get("webSearchQueries")
    if queries:
        calls.append(ToolCall("google_search", {"queries": queries}, result=""))
    parts = _parts(candidate)
    results = (part["codeExecutionResult"] for part in parts if "codeExecutionResult" in part)
    for part in parts:
        if "executableCode" in part:
            result: Body = next(results, {})
            output = result.get("output", "")
            calls.append(ToolCall("code_execution", part["executableCode"], result=output))
    return calls
