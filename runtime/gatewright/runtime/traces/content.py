"""The content of a message, as text or as a list of blocks, whichever provider wrote it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

Block = Mapping[str, Any]

TEXT_BLOCK_SUFFIXES = ("text", "refusal")
# Bedrock, and Gemini's REST API, put a block under one of these keys in place of giving it a type.
_TYPE_BY_CAMEL_CASE_KEY = {
    "toolUse": "tool_use",
    "toolResult": "tool_result",
    "functionCall": "function_call",
    "functionResponse": "function_response",
}
# A part from Gemini's SDK has no type either, and is known by which of these it has.
_GEMINI_PART_KEYS = ("function_call", "function_response", "text")


def as_plain(value: Any) -> Any:
    """Return an SDK's or a framework's object as a mapping, and any other value as it is."""
    model_dump = getattr(value, "model_dump", None)
    if callable(model_dump):
        return model_dump()
    if isinstance(value, Mapping):
        return value
    return getattr(value, "__dict__", value)


def text_of(content: object) -> str:
    """Return the text of some content. Content that is not all text is written as JSON."""
    content = as_plain(content)
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    if isinstance(content, Mapping) and block_type(content).endswith(TEXT_BLOCK_SUFFIXES):
        return text_of(content.get("text") or content.get("refusal") or content.get("content"))
    if isinstance(content, list) and _is_all_text(content):
        return "\n".join(text_of(item) for item in content)
    return json.dumps(content, ensure_ascii=False, default=str)


def content_blocks(content: object) -> list[Block]:
    """Return content as a list of blocks. What is neither text nor a mapping is an empty block."""
    items = content if isinstance(content, list) else [content]
    return [_as_block(item) for item in items]


def block_type(block: Block) -> str:
    """Return the type of a block, which is empty if it has none."""
    if block.get("type"):
        return str(block["type"])
    return next((key for key in _GEMINI_PART_KEYS if block.get(key)), "")


def first_present(mapping: Mapping[str, Any], keys: Iterable[str], default: Any = None) -> Any:
    """Return the value of the first of the keys that the mapping has, even if that is None."""
    for key in keys:
        if key in mapping:
            return mapping[key]
    return default


def _is_all_text(content: list[Any]) -> bool:
    return all(block_type(block).endswith("text") for block in content_blocks(content))


def _as_block(item: object) -> Block:
    item = as_plain(item)
    if isinstance(item, str):
        return {"type": "text", "text": item}
    if not isinstance(item, Mapping):
        return {}
    for key, type_name in _TYPE_BY_CAMEL_CASE_KEY.items():
        body = item.get(key)
        if isinstance(body, Mapping):
            return {"id": body.get("toolUseId"), **body, "type": type_name}
    return item
