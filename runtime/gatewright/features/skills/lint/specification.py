"""The limits that the Agent Skills specification sets on a skill's front matter.

Other keys than its own are no fault, since Claude Code and other hosts read many more.
"""

import re
import unicodedata

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.definitions.discovery import enclosing_skill
from gatewright.compiler.definitions.library import plugin_of
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import real_path
from gatewright.spec.diagnostics import Code

MAX_NAME_LENGTH = 64
MAX_DESCRIPTION_LENGTH = 1024
# The specification only recommends this one.
MAX_BODY_LINES = 500
_MAX_COMPATIBILITY_LENGTH = 500

_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_TEMPLATE_FOLDERS = ("template", "_template")


def check_specification(skill: Definition, problems: Problems) -> None:
    """Check a skill's `name` and `compatibility`."""
    # Front matter that is missing or unreadable has been reported.
    if skill.front_matter.values:
        _check_name(skill, problems)
        _check_compatibility(skill, problems)


def name_fault(name: str) -> str | None:
    """Return why the text cannot name a skill, or None if it can."""
    name = _normalized(name)
    if len(name) > MAX_NAME_LENGTH:
        return f"has {len(name)} characters, over {MAX_NAME_LENGTH}"
    if name != name.lower():
        return "has capital letters"
    if not _NAME.fullmatch(name):
        return "is not letters and digits, with single hyphens between them"
    return None


def valid_name_like(text: str) -> str:
    """Return a name that every host accepts, made of the words of the text."""
    words = re.findall("[a-z0-9]+", text.casefold())
    return "-".join(words)[:MAX_NAME_LENGTH].strip("-") or "my-name"


def _check_name(skill: Definition, problems: Problems) -> None:
    # The rules on any front matter report a `name` that is not text.
    if isinstance(skill.front_matter.values.get("name"), dict | list):
        return
    location = skill.at("name")
    folder = skill.file.parent.name
    fault = name_fault(skill.name)
    if not skill.text("name") and not _is_for_claude_code(skill):
        hint = f"add `name: {valid_name_like(folder)}`"
        problems.error(Code.BAD_NAME, location, "there is no `name`", hint)
    elif fault:
        hint = f"give the skill and its folder a name such as `{valid_name_like(skill.name)}`"
        problems.error(Code.BAD_NAME, location, f"the name `{skill.name}` {fault}", hint)
    elif not _matches_its_folder(skill):
        message = f"the name `{skill.name}` is not that of its folder, `{folder}`"
        hint = "rename one of them, since some hosts call a skill by one and some by the other"
        problems.error(Code.NAME_MISMATCH, location, message, hint)


def _is_for_claude_code(skill: Definition) -> bool:
    """Tell whether it is where Claude Code looks, which documents the `name` as optional."""
    return skill.file.parent.parent.match(".claude/skills") or plugin_of(skill.file) is not None


def _matches_its_folder(skill: Definition) -> bool:
    """Tell whether the folder has the skill's name, or is not the one that will be installed.

    Whoever clones a repository or copies a template names that folder. A skill within another is
    installed with the outer one.
    """
    folder = skill.file.parent
    names = {_normalized(folder.name), _normalized(real_path(folder).name)}
    if _normalized(skill.name) in names:
        return True
    if (folder / ".git").exists() or folder.name in _TEMPLATE_FOLDERS:
        return True
    return folder.parent.name != "skills" and enclosing_skill(skill.file) is not None


def _check_compatibility(skill: Definition, problems: Problems) -> None:
    location = skill.at("compatibility")
    length = len(skill.text("compatibility"))
    if isinstance(skill.front_matter.values.get("compatibility"), dict | list):
        hint = "write it like `compatibility: Requires git and jq`"
        problems.error(Code.BAD_FRONT_MATTER, location, "`compatibility` is not text", hint)
    elif length > _MAX_COMPATIBILITY_LENGTH:
        message = f"`compatibility` has {length:,} characters, over {_MAX_COMPATIBILITY_LENGTH}"
        problems.error(Code.BAD_FRONT_MATTER, location, message, "move detail into the body")


def _normalized(name: str) -> str:
    """Return the form in which names are compared, as file systems spell accents differently."""
    return unicodedata.normalize("NFKC", name)
