"""Write a request as chat messages, for a `provider` agent or a framework's."""

import base64
import json
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan import CaseFile, is_list_of
from gatewright.runtime.contract.request import Request
from gatewright.runtime.interface.seams import Message

# Where a prompt takes the case's input.
INPUT_PLACEHOLDER = "{input}"


def opening_messages(
    request: Request, system_prompt: str = "", template: str = INPUT_PLACEHOLDER
) -> list[Message]:
    """Return the messages that a model is first sent. `template` wraps an input that is text."""
    messages = _conversation(request, template)
    if request.files:
        messages = _with_files(messages, request)
    if system_prompt:
        return [{"role": "system", "content": system_prompt}, *messages]
    return messages


def _conversation(request: Request, template: str) -> list[Any]:
    content: Any = request.input
    turns: list[Any] = request.turns
    if is_list_of(content, "role"):
        return [*turns, *content]
    # The last turn may repeat the input.
    if turns and turns[-1] == {"role": "user", "content": content}:
        turns = turns[:-1]
    if not _is_content_parts(content):
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        content = template.replace(INPUT_PLACEHOLDER, text)
    return [*turns, {"role": "user", "content": content}]


def _with_files(messages: list[Any], request: Request) -> list[Any]:
    """Add the case's files to the message with its own input, however far a dialogue has gone."""
    user_indexes = [index for index, message in enumerate(messages) if message["role"] == "user"]
    index = user_indexes[-1 - request.turn] if len(user_indexes) > request.turn else -1
    content = messages[index].get("content") or ""
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    file_parts = [_content_part(file) for file in request.files]
    messages = list(messages)
    messages[index] = messages[index] | {"content": parts + file_parts}
    return messages


def _content_part(file: CaseFile) -> JsonValue:
    content = file.path.read_bytes()
    media_type = media_type_of(file.name)
    url = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    if media_type.startswith("image/") and "svg" not in media_type:
        return {"type": "image_url", "image_url": {"url": url}}
    if media_type == "application/pdf":
        return {"type": "file", "file": {"filename": file.name, "file_data": url}}
    try:
        return {"type": "text", "text": f"File {file.name}:\n{file.path.read_text('utf-8-sig')}"}
    except UnicodeDecodeError:
        return {"type": "text", "text": f"File {file.name}: {len(content):,} bytes, for your tools"}


def media_type_of(file_name: str) -> str:
    """Return the media type that a file's name shows, or an empty string."""
    import mimetypes

    # Python 3.11 does not know this one.
    if file_name.lower().endswith(".webp"):
        return "image/webp"
    return mimetypes.guess_type(file_name)[0] or ""


def _is_content_parts(value: Any) -> bool:
    """Return whether this is a list of OpenAI's parts, each like `{type: text, text: ...}`."""
    return is_list_of(value, "type") and all(str(part["type"]) in part for part in value)
