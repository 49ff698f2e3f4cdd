"""The tool by which a `provider` agent calls for a skill, or for one of its files."""

import os
from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.definitions.definition import SKILL_TOOL
from gatewright.compiler.plan import ResolvedCapability, Target
from gatewright.runtime.interface.seams import Event, Message, ToolCall
from gatewright.spec.diagnostics import listed

_ARGUMENTS = "$ARGUMENTS"


class Skills:
    def __init__(self, target: Target) -> None:
        enabled = target.enabled("skill")
        self._on_call = [skill for skill in enabled if not skill.is_preloaded]
        self._is_offered = bool(
            self._on_call or (target.definition and any(s.files[1:] for s in enabled))
        )
        self._by_name = {skill.name: skill for skill in enabled}
        # A call may use the name of the skill's folder.
        self._by_name = {s.files[0].parent.name: s for s in enabled if s.files} | self._by_name

    @property
    def definitions(self) -> list[JsonValue]:
        if not self._is_offered:
            return []
        properties: JsonValue = {
            "skill": {"type": "string", "description": "As your instructions name it."},
            "args": {"type": "string", "description": "The task, with all that it needs."},
            "file": {"type": "string", "description": "To read one of its files: the path."},
        }
        parameters: JsonValue = {"type": "object", "properties": properties, "required": ["skill"]}
        function = {"name": SKILL_TOOL, "description": "Use a skill."}
        return [{"type": "function", "function": {**function, "parameters": parameters}}]

    @property
    def complaint(self) -> str:
        return f"there is no such skill; there are {listed((s.name for s in self._on_call), 50)}"

    def takes(self, asked: ToolCall) -> bool:
        return self._is_offered and asked.name == SKILL_TOOL

    def called(self, asked: ToolCall) -> ResolvedCapability | None:
        name = str(_given(asked, "skill") or "")
        return self._by_name.get(name) or self._by_name.get(name.rpartition(":")[2])


def skill_file(skill: ResolvedCapability, asked: ToolCall) -> Event | None:
    """The step, if the call asks for one of the skill's own files."""
    if not (name := _given(asked, "file")):
        return None
    files = {Path(os.path.relpath(f, skill.files[0].parent)).as_posix(): f for f in skill.files}
    if file := files.get(str(name).removeprefix("./")):
        return Event("tool", asked.name, asked.arguments, file.read_text("utf-8-sig", "replace"))
    return Event("tool", asked.name, asked.arguments, error=f"its files are {listed(files, 50)}")


def skill_text(skill: ResolvedCapability, asked: ToolCall) -> str:
    return (skill.text or "").replace(_ARGUMENTS, str(_given(asked, "args") or ""))


def forked_messages(skill: ResolvedCapability, asked: ToolCall) -> list[Message]:
    """It sees nothing of the conversation that called it."""
    text, task = skill_text(skill, asked), _given(asked, "args")
    is_told = _ARGUMENTS in (skill.text or "") or not task
    return [{"role": "user", "content": text if is_told else f"{text}\n\nARGUMENTS: {task}"}]


def _given(asked: ToolCall, key: str) -> object:
    return asked.arguments.get(key) if isinstance(asked.arguments, dict) else None
