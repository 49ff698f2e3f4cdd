"""Tell from an agent's tool calls which skills it has used."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from gatewright.compiler.plan import ResolvedCapability, Target
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.traces.content import text_of

SKILL_TOOL = "Skill"
# Codex has no tool for skills. It reads their files, as Claude Code may too.
_SKILL_PATH = re.compile(r"\.(?:agents|claude|codex)/(?:[\w.-]+/)*?([\w.-]+)/SKILL\.md")
_READ_TOOL = "Read"
_FRONT_MATTER = re.compile(r"\A---.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)
# These tools may name a skill's file without reading it.
_OTHER_TOOLS = ("Agent", "Edit", "Glob", "MultiEdit", "Task", "TodoWrite", "Write", "apply_patch")


def skills_of(answer: Answer) -> list[str]:
    """Return the skills that an answer says were used, in `used` or in its trace."""
    traced = [step.partition(":") for step in answer.trace or ()]
    names = [name for kind, _, name in traced if kind == "skill"]
    return [*(answer.used.skills if answer.used else ()), *names]


def skills_loaded_by(steps: Iterable[Event], target: Target) -> list[str]:
    """Return the skills that these steps loaded, by the target's names for those that it has."""
    names = []
    for step in steps:
        if step.kind == "tool":
            for name in _skills_named_by(step, target):
                skill = target.skill_named(name)
                if skill is None or skill in target.enabled("skill"):
                    names.append(skill.name if skill else name)
    return list(dict.fromkeys(names))


def _skills_named_by(step: Event, target: Target) -> list[str]:
    if step.name == SKILL_TOOL and not step.error:
        name = step.arguments.get("skill") if isinstance(step.arguments, dict) else None
        return [name.strip().removeprefix("/")] if isinstance(name, str) else []
    if step.name in _OTHER_TOOLS:
        return []
    arguments = json.dumps(step.arguments, ensure_ascii=False, default=str)
    if "SKILL.md" not in arguments:
        return []
    named = _SKILL_PATH.findall(arguments)
    if step.name == _READ_TOOL:
        return [] if step.error else named
    # Only its output shows that a command has read the file, and not listed it or failed to.
    output = text_of(step.result or step.error)
    own = [skill.name for skill in target.enabled("skill") if _is_shown(skill, arguments, output)]
    others = [name for name in named if not _has_file(target.skill_named(name))]
    return own + (others if "description:" in output else [])


def _has_file(skill: ResolvedCapability | None) -> bool:
    return skill is not None and skill.folder is not None


def _is_shown(skill: ResolvedCapability, arguments: str, output: str) -> bool:
    """Return whether a command has asked for a skill, and its output has the instructions."""
    if skill.folder is None:
        return False
    name = re.escape(skill.folder.rpartition("/")[2])
    is_asked_for = re.search(rf"(?<![\w-]){name}(?![\w-])", arguments)
    # A pattern may stand for its folder.
    if not (is_asked_for or re.search(rf"name: *\W*{name}(?![\w-])", output)):
        return False
    line = _first_instruction(skill.files[0])
    return line in output or json.dumps(line, ensure_ascii=False)[1:-1] in output


def _first_instruction(file: Path) -> str:
    """Return the first line after a skill's front matter, or else its first line at all."""
    text = file.read_text("utf-8-sig", errors="replace")
    body = _FRONT_MATTER.sub("", text).strip() or text.strip()
    return body.partition("\n")[0].strip()
