"""The messages that a `provider` agent opens with."""

import base64
import json
import mimetypes
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan import CaseFile, Target
from gatewright.compiler.resolving.cases import is_list_of
from gatewright.runtime.interface.seams import Message
from gatewright.runtime.targets.base import Request


def system_prompt(target: Target) -> str:
    parts = [target.prompts["system"].text] if "system" in target.prompts else []
    for skill in target.enabled("skill"):
        if not skill.is_preloaded:
            continue
        if told := "\n\n".join(filter(None, [skill.description, skill.text])):
            parts.append(f"# Skill: {skill.name}\n\n{told}")
    return "\n\n".join(parts)


def opening_messages(system: str, template: str, request: Request) -> list[Message]:
    input: Any = request.input
    turns: list[Any] = request.turns
    if is_list_of(input, "role"):
        turns = [*turns, *input]
    else:
        # The last turn may repeat the input.
        turns = turns[:-1] if turns[-1:] == [{"role": "user", "content": input}] else turns
        if not _is_content(input):
            text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
            input = template.replace("{input}", text)
        turns = [*turns, {"role": "user", "content": input}]
    if request.files:
        turns = _with_files(turns, request)
    return [{"role": "system", "content": system}, *turns] if system else turns


def _with_files(turns: list[Any], request: Request) -> list[Any]:
    """They come with the case's own input, and stay there as a dialogue goes on."""
    spoken = [index for index, turn in enumerate(turns) if turn["role"] == "user"]
    index = spoken[-1 - request.turn] if len(spoken) > request.turn else -1
    content = turns[index].get("content") or ""
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    turns = [*turns]
    turns[index] = turns[index] | {"content": [*parts, *map(_part, request.files)]}
    return turns


def _part(file: CaseFile) -> JsonValue:
    content, kind = file.path.read_bytes(), mimetypes.guess_type(file.name)[0] or ""
    kind = "image/webp" if file.name.lower().endswith(".webp") else kind
    url = f"data:{kind};base64,{base64.b64encode(content).decode()}"
    if kind.startswith("image/") and "svg" not in kind:
        return {"type": "image_url", "image_url": {"url": url}}
    if kind == "application/pdf":
        return {"type": "file", "file": {"filename": file.name, "file_data": url}}
    try:
        return {"type": "text", "text": f"File {file.name}:\n{file.path.read_text('utf-8-sig')}"}
    except UnicodeDecodeError:
        return {"type": "text", "text": f"File {file.name}: {len(content):,} bytes, for your tools"}


def _is_content(value: JsonValue) -> bool:
    """Whether this is a list of OpenAI's content parts, each like `{type: text, text: ...}`."""
    parts: Any = value
    return is_list_of(value, "type") and all(str(part["type"]) in part for part in parts)
