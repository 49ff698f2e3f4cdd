"""Read a conversation in OpenAI's format into records that a framework's module translates."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes

from gatewright.runtime.interface.seams import Message, ToolCall


@dataclass(frozen=True)
class Media:
    """An image or a document in a message."""

    url: str
    is_image: bool
    filename: str | None = None

    @property
    def inline(self) -> tuple[str, bytes] | None:
        """Return the media type and the content of a `data:` URL, or None for any other."""
        if not self.url.startswith("data:"):
            return None
        header, _, data = self.url.removeprefix("data:").partition(",")
        content = base64.b64decode(data) if header.endswith(";base64") else unquote_to_bytes(data)
        return header.partition(";")[0], content


@dataclass(frozen=True)
class ChatMessage:
    """One message. Its role is `system`, `developer`, `user`, `assistant` or `tool`."""

    role: str
    parts: list[str | Media]
    # The message as the case wrote it.
    written: Message
    # Each has an id.
    tool_calls: list[ToolCall] = field(default_factory=list)
    # The call whose result a `tool` message is.
    answers: ToolCall | None = None

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def has_media(self) -> bool:
        return any(isinstance(part, Media) for part in self.parts)

    @property
    def is_instruction(self) -> bool:
        return self.role in ("system", "developer")


def read_messages(conversation: Sequence[Message]) -> list[ChatMessage]:
    """Pair each result with its call: by id, or else with the oldest call that has no result."""
    messages = []
    unanswered: list[ToolCall] = []
    for index, written in enumerate(conversation):
        calls = [
            _read_call(call, f"call_{index}_{number}")
            for number, call in enumerate(written.get("tool_calls") or [])
        ]
        unanswered += calls
        answered = None
        if written["role"] == "tool":
            answered = _take_call(unanswered, written.get("tool_call_id"))
        parts = _read_parts(written.get("content"))
        messages.append(ChatMessage(written["role"], parts, written, calls, answered))
    return messages


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def decoded(arguments: Any) -> Any:
    """Return the value of arguments that came as JSON text, and any others as they are."""
    if not isinstance(arguments, str):
        return arguments
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments


def _take_call(unanswered: list[ToolCall], id: str | None) -> ToolCall:
    for call in unanswered:
        if id in (None, call.id):
            unanswered.remove(call)
            return call
    raise ValueError("a `tool` turn of the case answers no call in an earlier turn's `tool_calls`")


def _read_call(call: Any, spare_id: str) -> ToolCall:
    if isinstance(call, str):
        return ToolCall(call, {}, spare_id)
    body = call.get("function") or call
    arguments = decoded(body.get("arguments", body.get("args"))) or {}
    return ToolCall(body["name"], arguments, call.get("id") or spare_id)


def _read_parts(content: Any) -> list[str | Media]:
    if content is None:
        return []
    if isinstance(content, list):
        return [_read_part(part) for part in content]
    return [as_text(content)]


def _read_part(part: Any) -> str | Media:
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind in ("text", "input_text", "output_text"):
        return str(part["text"])
    if kind == "image_url":
        image = part["image_url"]
        return Media(image if isinstance(image, str) else image["url"], is_image=True)
    if kind == "file" and "file_data" in part["file"]:
        return Media(part["file"]["file_data"], False, part["file"].get("filename"))
    return as_text(part)
