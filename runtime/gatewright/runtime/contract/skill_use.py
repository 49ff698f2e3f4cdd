"""Tell from an agent's tool calls which skills it has used."""

import json
import re
from collections.abc import Iterable

from gatewright.compiler.plan import Target
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer

SKILL_TOOL = "Skill"
# Codex has no tool for skills. It reads their files, as Claude Code may too.
_SKILL_PATH = re.compile(r"\.(?:agents|claude|codex)/(?:[\w.-]+/)*?([\w.-]+)/SKILL\.md")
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
        if step.kind == "tool" and not step.error:
            for name in _skills_named_by(step, target):
                skill = target.skill_named(name)
                if skill is None or skill in target.enabled("skill"):
                    names.append(skill.name if skill else name)
    return list(dict.fromkeys(names))


def _skills_named_by(step: Event, target: Target) -> list[str]:
    if step.name == SKILL_TOOL:
        name = step.arguments.get("skill") if isinstance(step.arguments, dict) else None
        return [name.strip().removeprefix("/")] if isinstance(name, str) else []
    if step.name in _OTHER_TOOLS:
        return []
    text = json.dumps(step.arguments, ensure_ascii=False, default=str)
    if "SKILL.md" not in text:
        return []
    # A command may first change to the skill's folder.
    entered = [
        skill.name
        for skill in target.enabled("skill")
        if skill.folder and re.search(rf"{re.escape(skill.folder)}/?(?![\w./-])", text)
    ]
    return _SKILL_PATH.findall(text) + entered
