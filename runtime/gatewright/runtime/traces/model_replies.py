"""Read a model's reply as an SDK gives it: a response, a message, or a list of content blocks."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from gatewright.runtime.traces.content import TEXT_BLOCK_SUFFIXES, Block, block_type, content_blocks
from gatewright.runtime.traces.message_formats import common_role, is_thought_type
from gatewright.runtime.traces.reasoning_tags import join_thoughts, split_reasoning

# Where a message has its thoughts, beside its content. Some providers fill several with the same.
_REASONING_KEYS = (
    "reasoning_content",
    "reasoning",
    "thinking",
    "thinking_blocks",
    "reasoning_details",
)
# Where a block of thoughts has its text. Bedrock nests it, under the last two.
_THOUGHT_TEXT_KEYS = (
    "thinking",
    "reasoning",
    "summary",
    "content",
    "text",
    "reasoning_content",
    "reasoningContent",
    "reasoningText",
)
# A mapping with any other key is the user's own, whatever its `type`.
_THOUGHT_KEYS = {
    *_THOUGHT_TEXT_KEYS,
    *("type", "thought", "id", "index", "status", "state", "closed", "extras", "cache_control"),
    *("signature", "thought_signature", "thoughtSignature", "data", "encrypted_content"),
    *("providerMetadata", "providerOptions"),
}
# An answer of the user's own making may have `role` and `content`, but none of these beside them.
_SDK_MESSAGE_KEYS = ("refusal", "tool_calls", "stop_reason", "additional_kwargs", "parts")
_CALL_BLOCK_TYPES = ("tool_use", "function_call", "tool_call")
_TOKEN_LIMIT_REASONS = ("length", "max_tokens", "MAX_TOKENS")


class ModelReply(NamedTuple):
    """The parts of a model's reply."""

    text: str
    reasoning: str
    tool_calls: list[Any]
    usage: object = None
    # Only `length` is given, for a reply that was cut off.
    finish_reason: str | None = None


def read_model_reply(value: object, *, is_expected: bool = False) -> ModelReply | None:
    """Return the parts of a JSON value that is a model's reply, or None for any other value.

    With `is_expected`, a `role` and a `content` are enough to make it one.
    """
    if isinstance(value, list):
        return _read_blocks(value) if _are_content_blocks(value) else None
    if not isinstance(value, dict):
        return None
    if is_responses_reply(value):
        return _read_blocks(value["output"])._replace(usage=value.get("usage"))
    choice = _first_choice(value)
    message = choice.get("message") or choice.get("content") if choice else value
    if not (isinstance(message, dict) and _is_message(message, is_expected or bool(choice))):
        return None

    reply = _read_blocks(message.get("content") or message.get("parts") or message.get("refusal"))
    calls = message.get("tool_calls")
    ending = (choice or message).get("finish_reason") or message.get("stop_reason")
    return ModelReply(
        text=reply.text,
        reasoning=reply.reasoning or reasoning_beside(message),
        tool_calls=calls if calls and isinstance(calls, list) else reply.tool_calls,
        usage=value.get("usage") or value.get("usage_metadata"),
        finish_reason="length" if ending in _TOKEN_LIMIT_REASONS else None,
    )


def is_responses_reply(value: dict[str, Any]) -> bool:
    """Return whether this is a response of OpenAI's Responses API, which also has an `output`."""
    has_its_keys = "object" in value and "parallel_tool_calls" in value
    return has_its_keys and isinstance(value.get("output"), list)


def reasoning_in_body(body: str) -> str | None:
    """Return the thoughts that the body of a chat completion has outside its text."""
    if '"reasoning' in body or '"thinking' in body or '"thought"' in body:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return reasoning_in_message(json.loads(body)["choices"][0]["message"])
    return None


def reasoning_in_message(message: Mapping[str, Any]) -> str:
    """Return the thoughts that a message has outside its text."""
    return _read_blocks(message.get("content")).reasoning or reasoning_beside(message)


def reasoning_beside(message: Mapping[str, Any]) -> str:
    """Return the thoughts that a message has under a key of their own."""
    for key in _REASONING_KEYS:
        thoughts = message.get(key)
        # A mapping here holds the settings of the request.
        text = thought_text(thoughts) if isinstance(thoughts, str | list) else ""
        if text:
            return text
    # LangChain keeps a provider's own keys here.
    extras = message.get("additional_kwargs")
    return reasoning_beside(extras) if isinstance(extras, Mapping) else ""


def is_thought(block: Block) -> bool:
    """Return whether a block of content holds thoughts."""
    if block.get("thought") is True or "reasoningContent" in block:
        return True
    return is_thought_type(block_type(block))


def thought_text(thought: object) -> str:
    """Return the text in a block of thoughts, or in a list of them. Encrypted ones have none."""
    if isinstance(thought, str):
        return thought
    if isinstance(thought, list):
        return "\n".join(filter(None, map(thought_text, thought)))
    if not isinstance(thought, Mapping):
        return ""
    return thought_text(next(filter(None, map(thought.get, _THOUGHT_TEXT_KEYS)), None))


def _first_choice(response: dict[str, Any]) -> dict[str, Any]:
    """Return the part of a response that holds its first message, or nothing."""
    choices = response.get("choices") or response.get("candidates")
    if choices and isinstance(choices, list) and isinstance(choices[0], dict):
        return choices[0]
    # Bedrock and Ollama give one message, with no list around it.
    if response.keys() == {"message"} or response.keys() >= {"message", "done"}:
        return response
    return {}


def _is_message(message: dict[str, Any], is_expected: bool) -> bool:
    # The Completion of Gatewright's own model client has no role.
    if message.keys() >= {"content", "refusal", "finish_reason", "raw"}:
        return True
    if common_role(message) != "assistant" or not ("content" in message or "parts" in message):
        return False
    if is_expected or any(key in message for key in _SDK_MESSAGE_KEYS):
        return True
    content = message.get("content")
    return bool(reasoning_beside(message)) or _has_tags(content) or _are_content_blocks(content)


def _has_tags(text: object) -> bool:
    return isinstance(text, str) and split_reasoning(text).reasoning is not None


def _are_content_blocks(items: object) -> bool:
    """Return whether this is a model's content, and not a list that is itself the answer."""
    if not (items and isinstance(items, list) and all(isinstance(i, dict | str) for i in items)):
        return False
    blocks = [item for item in items if isinstance(item, dict)]
    if not (blocks and all(_is_known_block(block) for block in blocks)):
        return False
    return any(map(_is_only_a_models, blocks))


def _is_only_a_models(block: Block) -> bool:
    """Return whether this is a block that no answer of the user's own making would have."""
    if block.get("type") == "text":
        # Anthropic's SDK gives each block of text its `citations`.
        return "citations" in block or is_thought(block) or _has_tags(block.get("text"))
    return is_thought(block) or _is_output_message(block)


def _is_known_block(block: Block) -> bool:
    kind = block_type(block)
    if is_thought(block):
        return all(key in _THOUGHT_KEYS or value is None for key, value in block.items())
    if _is_output_message(block):
        return True
    if kind.endswith(TEXT_BLOCK_SUFFIXES):
        return isinstance(block.get("text", block.get("refusal")), str)
    return kind.endswith(("tool_use", "tool_result", "_call", "_list_tools"))


def _is_output_message(block: Block) -> bool:
    """Return whether this is the item in which the Responses API gives its text."""
    return block.get("type") == "message" and block.get("role") == "assistant"


def _read_blocks(content: object) -> ModelReply:
    texts = []
    thoughts = []
    calls = []
    for block in content_blocks(content):
        kind = block_type(block)
        if is_thought(block):
            thoughts.append(thought_text(block))
        elif _is_output_message(block):
            texts.append(_read_blocks(block.get("content")).text)
        elif kind in _CALL_BLOCK_TYPES:
            calls.append(block.get("function_call") or block)
        elif kind.endswith(TEXT_BLOCK_SUFFIXES):
            texts.append(str(block.get("text") or block.get("refusal") or ""))
    return ModelReply("".join(texts), join_thoughts(thoughts), calls)
