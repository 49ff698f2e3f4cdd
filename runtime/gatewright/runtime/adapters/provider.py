"""The provider adapter: the agent is one call to its model."""

import json
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan import Capability, Target
from gatewright.runtime.adapters.base import AgentError, Call, Reply, Request
from gatewright.runtime.seams import Message
from gatewright.runtime.trial import Answer


class ProviderAdapter:
    def __init__(self, target: Target, root: Path) -> None:
        self._prompts = {name: prompt.text for name, prompt in target.prompts.items()}
        tools = [_definition(tool) for tool in target.enabled("tool")]
        self._settings = {"tools": tools} if tools else {}

    async def answer(self, call: Call) -> Reply:
        assert call.seams.model, "the compiler requires a model for this adapter"
        reply = await call.seams.model.acomplete(self._messages(call.request), **self._settings)
        if reply.content is None and reply.refusal is None and not reply.tool_calls:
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
