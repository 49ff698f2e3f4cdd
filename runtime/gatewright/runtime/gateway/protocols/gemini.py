"""Google's Gemini API, which names the model and the streaming in the URL."""

import re
from typing import Any

from pydantic.alias_generators import to_snake

from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.event_stream import DONE
from gatewright.runtime.gateway.protocols.base import (
    Body,
    Conversation,
    CutShort,
    OfferedTool,
    Protocol,
    optional_text,
    raise_any_error,
    tool_calls_in,
)
from gatewright.runtime.gateway.protocols.openai_chat import offered_tool
from gatewright.runtime.interface.seams import Completion, ToolCall

_FINISH_REASONS = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "SAFETY": "content_filter",
    "RECITATION": "content_filter",
    "BLOCKLIST": "content_filter",
    "PROHIBITED_CONTENT": "content_filter",
}


class Gemini(Conversation):
    name = "gemini"
    path = re.compile(r":(generateContent|streamGenerateContent)$")

    def model(self, path: str, request: Body) -> str | None:
        return _model_in(path)

    def is_streamed(self, path: str, request: Body) -> bool:
        return path.endswith(":streamGenerateContent")

    def system_prompt(self, request: Body) -> str:
        instruction = _field(request, "systemInstruction") or {}
        return "\n".join(part.get("text", "") for part in _listed(instruction.get("parts")))

    def messages(self, request: Body) -> list[Any]:
        return [{"role": "user", **content} for content in _listed(request["contents"])]

    def offered_tools(self, request: Body) -> list[OfferedTool]:
        offered = []
        for tool in _listed(request.get("tools")):
            for key, value in tool.items():
                if to_snake(key) == "function_declarations":
                    offered += [offered_tool(each) for each in value or ()]
                elif value is not None:
                    offered.append(OfferedTool(to_snake(key)))
        return offered

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        model = optional_text(reply.get("modelVersion"))
        usage = read_usage(reply.get("usageMetadata"))
        if not reply.get("candidates") and reply.keys() & {"promptFeedback", "usageMetadata"}:
            return Completion(None, finish_reason="content_filter", model=model, usage=usage)
        candidate = reply["candidates"][0]
        parts = _parts(candidate)
        texts = [part["text"] for part in parts if part.get("text") and not part.get("thought")]
        reason = optional_text(candidate.get("finishReason"))
        return Completion(
            content="".join(texts) if texts else None,
            tool_calls=_built_in_calls(candidate)
            + tool_calls_in([{"role": "model", "parts": parts}]),
            finish_reason=_FINISH_REASONS.get(reason or "", reason),
            model=model,
            usage=usage,
        )

    def join_stream(self, events: list[Any]) -> Body:
        reply: dict[str, Any] = {}
        candidate: dict[str, Any] = {}
        parts: list[Body] = []
        for chunk in (event for event in events if event != DONE):
            raise_any_error(chunk)
            # Each chunk's counts are the totals so far.
            reply |= chunk
            for each in chunk.get("candidates") or ():
                if not each.get("index"):
                    candidate |= each
                    parts += _parts(each)
        if not candidate and "promptFeedback" in reply:
            return reply
        if not candidate.get("finishReason"):
            raise CutShort
        return reply | {"candidates": [candidate | {"content": {"parts": parts}}]}

    def write_reply(self, completion: Completion) -> Body:
        parts: list[Body] = [] if completion.content is None else [{"text": completion.content}]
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


class GeminiEmbeddings(Protocol):
    name = "gemini-embeddings"
    path = re.compile(r":(embedContent|batchEmbedContents)$")

    def model(self, path: str, request: Body) -> str | None:
        return _model_in(path)

    def read_reply(self, reply: Body) -> Completion:
        raise_any_error(reply)
        return Completion(None, usage=read_usage(reply.get("usageMetadata")))


def _model_in(path: str) -> str:
    return path.rpartition("/")[2].rpartition(":")[0]


def _field(body: Body, name: str) -> Any:
    """Return a field of a request, which may be spelt in camel case or in snake case."""
    return body.get(name) or body.get(to_snake(name))


def _listed(value: Any) -> list[Any]:
    """Return a repeated field, for which the API also takes a single item."""
    return [value] if isinstance(value, dict) else list(value or ())


def _parts(candidate: Body) -> list[Body]:
    return _listed((candidate.get("content") or {}).get("parts"))


def _built_in_calls(candidate: Body) -> list[ToolCall]:
    """Return the searches and the code that Google ran for the model."""
    calls = []
    if queries := (candidate.get("groundingMetadata") or {}).get("webSearchQueries"):
        calls.append(ToolCall("google_search", {"queries": queries}, result=""))
    parts = _parts(candidate)
    results = (part["codeExecutionResult"] for part in parts if "codeExecutionResult" in part)
    for code in (part["executableCode"] for part in parts if "executableCode" in part):
        result: Body = next(results, {})
        calls.append(ToolCall("code_execution", code, result=result.get("output", "")))
    return calls
