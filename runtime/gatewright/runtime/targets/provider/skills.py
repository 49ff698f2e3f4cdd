"""The tool by which a `provider` agent calls for a skill, or for one of its files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.definitions.definition import SKILL_TOOL, read_definition
from gatewright.compiler.plan import ResolvedCapability, Target
from gatewright.compiler.problems import Problems
from gatewright.runtime.interface.seams import Event, Message, ToolCall
from gatewright.spec.diagnostics import listed

# Where a skill's text takes the task that it is called with.
_ARGUMENTS = "$ARGUMENTS"
_MOST_LISTED = 50
_DEFINITION: JsonValue = {
    "type": "function",
    "function": {
        "name": SKILL_TOOL,
        "description": "Use a skill.",
        "parameters": {
            "type": "object",
            "properties": {
                "skill": {"type": "string", "description": "As your instructions name it."},
                "args": {"type": "string", "description": "The task, with all that it needs."},
                "file": {"type": "string", "description": "To read one of its files: the path."},
            },
            "required": ["skill"],
        },
    },
}


class Skills:
    """The enabled skills of a `provider` agent."""

    def __init__(self, target: Target) -> None:
        self._enabled = target.enabled("skill")
        self._on_call = [skill for skill in self._enabled if not skill.is_preloaded]
        has_further_files = any(len(skill.files) > 1 for skill in self._enabled)
        self._is_offered = bool(self._on_call or (target.definition and has_further_files))
        # A call may use the name of the skill's folder.
        by_folder = {skill.files[0].parent.name: skill for skill in self._enabled if skill.files}
        self._by_name = by_folder | {skill.name: skill for skill in self._enabled}

    @property
    def definitions(self) -> list[JsonValue]:
        """Return the definition of the skill tool, if the model has anything to call it for."""
        return [_DEFINITION] if self._is_offered else []

    @property
    def no_such_skill(self) -> str:
        """Return what the model is told when it calls for a skill that does not exist."""
        names = listed((skill.name for skill in self._on_call), _MOST_LISTED)
        return f"there is no such skill; there are {names}"

    @property
    def menu(self) -> str:
        """Return a prompt that describes the skills which the model can call for."""
        lines = [f"- {skill.name}: {skill.description or ''}" for skill in self._on_call]
        opening = f"Where one of these skills fits the task, first call `{SKILL_TOOL}` for it."
        return "\n".join([opening, *lines])

    def takes(self, tool: str) -> bool:
        """Return whether a call of this tool is a call for a skill."""
        return self._is_offered and tool == SKILL_TOOL

    def named_in(self, arguments: object) -> ResolvedCapability | None:
        """Return the skill that a call's arguments name, perhaps after a prefix and a colon."""
        name = str(_argument(arguments, "skill") or "")
        return self._by_name.get(name) or self._by_name.get(name.rpartition(":")[2])

    def names_used_in(self, steps: Sequence[Event]) -> list[str]:
        """Return the skills whose text the model has seen: from the start, or by these calls."""
        called = [self.named_in(step.arguments) for step in steps if self.takes(step.name)]
        seen = [skill for skill in self._enabled if skill.is_preloaded or skill in called]
        return [skill.name for skill in seen if skill.text or skill.description]


def with_skills_on_call(target: Target) -> Target:
    """Return the target with no skill preloaded, so that its model must choose by descriptions."""
    capabilities = []
    for capability in target.capabilities:
        if capability.kind == "skill":
            description = capability.description or _own_description(capability)
            capability = replace(capability, is_preloaded=False, description=description)
        capabilities.append(capability)
    return replace(target, capabilities=tuple(capabilities))


def _own_description(skill: ResolvedCapability) -> str | None:
    file = skill.main_file
    definition = read_definition(file, None, Problems()) if file else None
    return definition.description if definition else None


def read_skill_file(skill: ResolvedCapability, call: ToolCall) -> Event | None:
    """Return the step of a call that asks for one of the skill's files, and None for any other."""
    name = _argument(call.arguments, "file")
    if not name:
        return None
    files = {
        Path(os.path.relpath(file, skill.files[0].parent)).as_posix(): file for file in skill.files
    }
    file = files.get(str(name).removeprefix("./"))
    if file is None:
        error = f"its files are {listed(files, _MOST_LISTED)}"
        return Event("tool", call.name, call.arguments, error=error)
    return Event("tool", call.name, call.arguments, file.read_text("utf-8-sig", "replace"))


def skill_text(skill: ResolvedCapability, call: ToolCall) -> str:
    """Return a skill's text, with the call's task in place of `$ARGUMENTS`."""
    return (skill.text or "").replace(_ARGUMENTS, str(_argument(call.arguments, "args") or ""))


def forked_messages(skill: ResolvedCapability, call: ToolCall) -> list[Message]:
    """Return what a forked skill opens with. It sees nothing of the conversation that called it."""
    content = skill_text(skill, call)
    task = _argument(call.arguments, "args")
    if task and _ARGUMENTS not in (skill.text or ""):
        content += f"\n\nARGUMENTS: {task}"
    return [{"role": "user", "content": content}]


def _argument(arguments: object, name: str) -> object:
    return arguments.get(name) if isinstance(arguments, dict) else None
