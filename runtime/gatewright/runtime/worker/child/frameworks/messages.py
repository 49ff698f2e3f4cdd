"""Read a conversation in OpenAI's format into records that a framework's module translates."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from gatewright.runtime.interface.seams import Message, ToolCall

_TEXT_PARTS = ("text", "input_text", "output_text")


class InlineData(NamedTuple):
    """What a `data:` URL holds."""

    media_type: str
    content: bytes


@dataclass(frozen=True)
class Media:
    """An image or a document in a message."""

    url: str
    is_image: bool
    filename: str | None = None

    def inline_data(self) -> InlineData | None:
        """Return what the URL itself holds, or None if it is no `data:` URL."""
        if not self.url.startswith("data:"):
            return None
        header, _, data = self.url.removeprefix("data:").partition(",")
        media_type = header.partition(";")[0]
        if header.endswith(";base64"):
            return InlineData(media_type, base64.b64decode(data))
        return InlineData(media_type, unquote_to_bytes(data))


@dataclass(frozen=True)
class ChatMessage:
    """One message. Its role is `system`, `developer`, `user`, `assistant` or `tool`."""

    role: str
    parts: list[str | Media]
    # The message as the case wrote it.
    original: Message
    # Each of these has an id.
    tool_calls: list[ToolCall] = field(default_factory=list)
    # The call whose result a `tool` message is.
    answered_call: ToolCall | None = None

    @property
    def text(self) -> str:
        """Return the parts that are text, one to a line."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def has_media(self) -> bool:
        """Return whether an image or a document is among the parts."""
        return any(isinstance(part, Media) for part in self.parts)

    @property
    def is_instruction(self) -> bool:
        """Return whether this is a system prompt, under either name of that role."""
        return self.role in ("system", "developer")


def read_messages(conversation: Sequence[Message]) -> list[ChatMessage]:
    """Return a conversation's messages, with each tool's result paired with its call."""
    messages = []
    unanswered: list[ToolCall] = []
    for index, message in enumerate(conversation):
        calls = [
            _read_call(call, default_id=f"call_{index}_{number}")
            for number, call in enumerate(message.get("tool_calls") or [])
        ]
        unanswered += calls
        answered_call = None
        if message["role"] == "tool":
            answered_call = _take_call(unanswered, message.get("tool_call_id"))
        parts = _read_parts(message.get("content"))
        messages.append(ChatMessage(message["role"], parts, message, calls, answered_call))
    return messages


def as_text(value: object) -> str:
    """Return text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def decode_if_json(value: Any) -> Any:
    """Return the value in JSON text, and anything else as it is. Empty text is an empty mapping."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value or "{}")
    except ValueError:
        return value


def _take_call(unanswered: list[ToolCall], call_id: str | None) -> ToolCall:
    """Remove and return the call with this id, or for None the oldest."""
    for call in unanswered:
        if call_id is None or call_id == call.id:
            unanswered.remove(call)
            return call
    raise ValueError("a `tool` turn of the case answers no call in an earlier turn's `tool_calls`")


def _read_call(call: Any, default_id: str) -> ToolCall:
    """Read a call that is a tool's name alone, a flat mapping, or in OpenAI's nested form."""
    if isinstance(call, str):
        return ToolCall(call, {}, default_id)
    function = call.get("function") or call
    arguments = decode_if_json(function.get("arguments", function.get("args")))
    return ToolCall(function["name"], arguments or {}, call.get("id") or default_id)


def _read_parts(content: Any) -> list[str | Media]:
    if content is None:
        return []
    if isinstance(content, list):
        return [_read_part(part) for part in content]
    return [as_text(content)]


def _read_part(part: Any) -> str | Media:
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind in _TEXT_PARTS:
        return str(part["text"])
    if kind == "image_url":
        image = part["image_url"]
        url = image if isinstance(image, str) else image["url"]
        return Media(url, is_image=True)
    if kind == "file" and "file_data" in part["file"]:
        file = part["file"]
        return Media(file["file_data"], is_image=False, filename=file.get("filename"))
    return as_text(part)
