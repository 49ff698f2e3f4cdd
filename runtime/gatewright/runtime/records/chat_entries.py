"""Read the messages of any provider or framework as the entries of a conversation."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from gatewright.runtime.records.conversation import Entry, Role
from gatewright.runtime.traces.content import (
    TEXT_BLOCK_SUFFIXES,
    Block,
    block_type,
    content_blocks,
    first_present,
    text_of,
)
from gatewright.runtime.traces.message_formats import (
    call_arguments,
    common_role,
    is_call_type,
    is_result_type,
    listed_calls,
    read_message,
    read_result_block,
)
from gatewright.runtime.traces.model_replies import is_thought, reasoning_beside, thought_text
from gatewright.runtime.traces.reasoning_tags import split_reasoning

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant"}
_FILE_KINDS = ("image", "audio", "video", "document", "file", "screenshot")
# Gemini's parts have no type, and hold a file under one of these keys.
_FILE_KEYS = ("inlineData", "inline_data", "fileData", "file_data")
_NAME_KEYS = ("filename", "title", "media_type", "mimeType", "mime_type", "format", "file_id")
_ADDRESS_KEYS = ("url", "image_url", "file_url", "fileUri", "file_uri", "file_data")
_DATA_URL = re.compile(r"data:([\w.+/-]{1,80});base64,([A-Za-z0-9+/=]{100,})")
_UNREADABLE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


class EntryReader:
    """Reads the messages of one trial, and so knows which tool each result comes from."""

    def __init__(self) -> None:
        self._tools_by_call_id: dict[str, str] = {}

    def read(self, messages: Iterable[object]) -> list[Entry]:
        """Return the entries of these messages, leaving out what is of no known shape."""
        entries: list[Entry] = []
        for message in messages:
            with suppress(*_UNREADABLE):
                entries.extend(self._read_message(read_message(message)))
        return entries

    def call(self, call_id: object, name: str, arguments: object) -> Entry:
        """Return the entry of a tool call, whose arguments read the same however they were sent."""
        if call_id:
            self._tools_by_call_id[str(call_id)] = name
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments or "{}")
        return Entry("call", value_text({} if arguments is None else arguments), name)

    def _read_message(self, message: Mapping[str, Any]) -> Iterator[Entry]:
        role = common_role(message)
        content = first_present(message, ("content", "parts"))
        if role.endswith("_output"):
            yield self._result(message.get("call_id"), None, message.get("output"))
        elif "role" not in message and (content is None or is_thought(message)):
            yield from self._read_blocks(_ROLES.get(role, "user"), [message], is_item=True)
        elif role == "tool" and not _holds_results(content):
            yield self._result(message.get("tool_call_id"), message.get("name"), content)
        else:
            yield from self._read_spoken(_ROLES.get(role, "user"), message, content)

    def _read_spoken(self, role: Role, message: Block, content: object) -> Iterator[Entry]:
        if role != "assistant" and isinstance(content, str):
            yield Entry(role, value_text(content))
            return
        thoughts = reasoning_beside(message)
        if thoughts:
            yield Entry("reasoning", thoughts)
        blocks = content_blocks(content or message.get("refusal"))
        calls = listed_calls(message)
        if calls:
            # LangChain has each call both among the blocks and beside them.
            blocks = [block for block in blocks if not is_call_type(block_type(block))]
        yield from self._read_blocks(role, [*blocks, *calls])

    def _read_blocks(
        self, role: Role, blocks: Iterable[Block], *, is_item: bool = False
    ) -> Iterator[Entry]:
        """Yield thoughts and results, then all the text as one entry, and then the calls."""
        texts = []
        calls = []
        for block in blocks:
            kind = block_type(block)
            if is_thought(block):
                yield from _entry_if_any("reasoning", thought_text(block))
            elif is_result_type(kind):
                result = read_result_block(block)
                name = (block.get("function_response") or block).get("name")
                yield self._result(result.call_id, name, result.content)
            elif is_call_type(kind):
                call = block.get("function_call") or block
                name = str(call.get("name") or kind.removesuffix("_call"))
                call_id = call.get("call_id") or call.get("id")
                calls.append(self.call(call_id, name, call_arguments(call)))
            elif block and not is_item:
                texts.append(_block_text(block))
        if role == "assistant":
            yield from spoken_entries("".join(texts))
        else:
            yield from _entry_if_any(role, "\n".join(texts))
        yield from calls

    def _result(self, call_id: object, name: object, content: object) -> Entry:
        tool = str(name) if name else self._tools_by_call_id.get(str(call_id))
        return Entry("result", _content_text(content), tool)


def spoken_entries(text: str) -> Iterator[Entry]:
    """Yield the thoughts in a model's text, and the rest of it."""
    split = split_reasoning(text)
    yield from _entry_if_any("reasoning", split.reasoning or "")
    yield from _entry_if_any("assistant", value_text(split.answer.strip()))


def value_text(value: object) -> str:
    """Return a text, or the JSON of another value, with a note in the place of each data URL."""
    text = value if isinstance(value, str) else _encode(value)
    if ";base64," in text:
        text = _DATA_URL.sub(lambda url: f"[{url[1]}, {_size_of(url[2])}]", text)
    # Half of a surrogate pair could not be stored.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _entry_if_any(role: Role, text: str) -> Iterator[Entry]:
    if text:
        yield Entry(role, value_text(text))


def _holds_results(content: object) -> bool:
    return any(is_result_type(block_type(block)) for block in content_blocks(content))


def _content_text(content: object) -> str:
    """Return the text of a tool's result, which may be blocks or any JSON value."""
    items: list[Any] = content if isinstance(content, list) else [content]
    if items and all(isinstance(item, Mapping) and _is_text_or_file(item) for item in items):
        return value_text("\n".join(map(_block_text, items)))
    return "" if content is None else value_text(content)


def _is_text_or_file(block: Block) -> bool:
    is_text = str(block.get("type")).endswith("text") and "text" in block
    return is_text or _file_kind(block) is not None


def _block_text(block: Block) -> str:
    if block_type(block).endswith(TEXT_BLOCK_SUFFIXES):
        return text_of(block)
    kind = _file_kind(block)
    if kind is None:
        return value_text(block)
    return f"[{', '.join([kind, *_file_facts(block)])}]"


def _file_kind(block: Block) -> str | None:
    if any(block.get(key) for key in _FILE_KEYS) and "type" not in block:
        return "file"
    words = str(block.get("type")).split("_")
    return next((kind for kind in _FILE_KINDS if kind in words), None)


def _file_facts(block: Block) -> Iterator[str]:
    """Yield the name, the type and the size or address of a file, wherever a block has them."""
    for key, value in block.items():
        if isinstance(value, Mapping):
            yield from _file_facts(value)
        elif not isinstance(value, str):
            continue
        elif key in _NAME_KEYS:
            yield value
        elif value.startswith("data:"):
            header, _, data = value.partition(",")
            yield f"{header.removeprefix('data:').removesuffix(';base64')}, {_size_of(data)}"
        elif key in _ADDRESS_KEYS and "://" in value:
            # The query of a signed address is a key to the file.
            yield value.partition("?")[0]
        elif key in ("data", "file_data"):
            yield _size_of(value)


def _size_of(base64_text: str) -> str:
    return f"{len(base64_text.rstrip('=')) * 3 // 4:,} bytes"
