"""The provider adapter: the agent is one call to its model."""

import json
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan import Capability
from gatewright.runtime.adapters.base import AgentError, Call, Reply, Request
from gatewright.runtime.attempt import Setup
from gatewright.runtime.seams import Message, ModelRequest
from gatewright.runtime.trial import Answer


class ProviderAdapter:
    def __init__(self, setup: Setup) -> None:
        target = setup.target
        assert target.endpoint, "the compiler requires a model for this adapter"
        self._endpoint = target.endpoint
        self._prompts = {name: prompt.text for name, prompt in target.prompts.items()}
        tools = [_definition(tool) for tool in target.enabled("tool")]
        self._settings = {"tools": tools} if tools else {}

    async def answer(self, call: Call) -> Reply:
        body = self._endpoint.chat(self._messages(call.request), **self._settings)
        reply = await call.seams.model(ModelRequest(body))
        is_empty = not (reply.content or reply.refusal or reply.tool_calls)
        if is_empty and reply.finish_reason == "length":
            raise AgentError(
                "truncated", "the reply was truncated before any text: see `max_tokens`"
            )
        if is_empty and (reply.content is None or reply.finish_reason == "content_filter"):
            message = f"the model returned no content (finish reason: {reply.finish_reason})"
            raise AgentError("no-content", message)
        answer = Answer(
            output=reply.content or reply.refusal or "",
            finish_reason="refusal" if reply.refusal else reply.finish_reason,
        )
        return Reply(answer, reply.tool_calls)

    def _messages(self, request: Request) -> list[Message]:
        system = self._prompts.get("system")
        messages: list[Any] = [{"role": "system", "content": system}] if system else []
        input: Any = request.input
        turns: list[Any] = request.turns
        if _is_list_of(input, "role"):
            return [*messages, *turns, *input]
        # The last turn may repeat the input.
        if turns[-1:] == [{"role": "user", "content": input}]:
            turns = turns[:-1]
        if not _is_content(input):
            text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
            input = self._prompts.get("user", "{input}").replace("{input}", text)
        return [*messages, *turns, {"role": "user", "content": input}]

    async def close(self) -> None:
        pass


def _is_list_of(value: JsonValue, key: str) -> bool:
    items = value if isinstance(value, list) else []
    return bool(items) and all(isinstance(item, dict) and key in item for item in items)


def _is_content(value: JsonValue) -> bool:
    """Whether this is a list of OpenAI's content parts, each like `{type: text, text: ...}`."""
    parts: Any = value
    return _is_list_of(value, "type") and all(str(part["type"]) in part for part in parts)


def _definition(tool: Capability) -> JsonValue:
    function: dict[str, JsonValue] = {
        "name": tool.name,
        "description": tool.description or "",
        "parameters": tool.parameters or {"type": "object", "properties": {}},
    }
    return {"type": "function", "function": function}
