"""Where the formats of OpenAI, Anthropic, LangChain and Gemini keep the parts of a message."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gatewright.runtime.traces.content import Block, as_plain, block_type, first_present

_ROLE_SYNONYMS = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "agent": "assistant",
    "function": "tool",
}
_CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
_RESULT_TYPE_SUFFIXES = ("tool_result", "tool_call_response", "function_response")
_THOUGHT_TYPES = ("thinking", "reasoning", "redacted_thinking", "reasoning_content", "thought")
_ARGUMENT_KEYS = ("arguments", "args", "input", "action", "operation")
# The call of a built-in tool, such as a file search, has its arguments as fields of its own.
_BUILT_IN_ARGUMENT_KEYS = ("queries", "code")


class RecordedResult(NamedTuple):
    """The result of a tool call, as a message records it."""

    call_id: object
    content: object
    is_error: bool


def read_message(written: object) -> Mapping[str, Any]:
    """Return a message as a flat mapping. Raise ValueError if it cannot be one."""
    message = as_plain(written)
    if isinstance(message, list | tuple) and len(message) == 2:
        role, content = message
        return {"role": role, "content": content}
    if not isinstance(message, Mapping):
        raise ValueError(f"a message is a mapping, not {type(written).__name__}")
    # These are the forms of LangChain's `dumpd` and of its `messages_to_dict`.
    if message.get("type") == "constructor":
        class_name = str(message["id"][-1])
        role = class_name.removesuffix("Chunk").removesuffix("Message")
        return {"type": role, **message["kwargs"]}
    if set(message) == {"type", "data"}:
        return {"type": message["type"], **message["data"]}
    return message


def written_role(message: Mapping[str, Any]) -> str:
    """Return the message's `role`, or else its `type`. It is empty if the message has neither."""
    return str(message.get("role") or message.get("type") or "").removesuffix("MessageChunk")


def common_role(message: Mapping[str, Any]) -> str:
    """Return the message's role as OpenAI spells it, such as `user`, `assistant` or `tool`."""
    role = written_role(message).lower()
    return _ROLE_SYNONYMS.get(role, role)


def listed_calls(message: Mapping[str, Any]) -> list[Block]:
    """Return, as blocks, the calls that a message lists beside its content."""
    # OpenAI's first API had one `function_call` in place of `tool_calls`.
    single_call = message.get("function_call")
    if not single_call:
        single_call = (message.get("additional_kwargs") or {}).get("function_call")
    calls = list(message.get("tool_calls") or ())
    if single_call and not calls:
        calls.append({"function": single_call})
    calls.extend(message.get("invalid_tool_calls") or ())
    return [_as_call_block(as_plain(call)) for call in calls]


def is_call_type(type_name: str) -> bool:
    """Return whether a block or an item of this type is a tool call."""
    return type_name in _CALL_TYPES or type_name.endswith("_call")


def is_result_type(type_name: str) -> bool:
    """Return whether a block of this type is the result of a tool call."""
    return type_name.endswith(_RESULT_TYPE_SUFFIXES)


def is_thought_type(type_name: str) -> bool:
    """Return whether a block or an item of this type holds the model's reasoning."""
    return type_name in _THOUGHT_TYPES


def call_arguments(call: Block) -> Any:
    """Return the arguments of a call, under whichever key it has them."""
    built_in = {key: call[key] for key in _BUILT_IN_ARGUMENT_KEYS if key in call}
    return first_present(call, _ARGUMENT_KEYS, default=built_in)


def read_result_block(block: Block) -> RecordedResult:
    """Return the result in a block for which `is_result_type` holds."""
    result = block.get("function_response") or block
    return RecordedResult(
        content=first_present(result, ("content", "response", "result"), default=""),
        call_id=result.get("tool_use_id") or result.get("tool_call_id") or result.get("id"),
        is_error=is_marked_as_error(result) or _is_error_block(result.get("content")),
    )


def is_marked_as_error(result: Mapping[str, Any]) -> bool:
    """Return whether a tool's message, or a block with its result, says that the call failed."""
    return bool(result.get("is_error")) or result.get("status") == "error"


def _as_call_block(call: Mapping[str, Any]) -> Block:
    body = as_plain(call.get("function") or call.get("custom") or call)
    return {**body, "id": call.get("id"), "type": "tool_call"}


def _is_error_block(content: object) -> bool:
    return isinstance(content, Mapping) and block_type(content).endswith("_error")
