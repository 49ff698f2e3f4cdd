"""Write an agent's variants as new files. The original's instructions stay, word for word."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gatewright.compiler.definitions.definition import SKILL_FILE, SKILL_TOOL, Definition
from gatewright.compiler.definitions.front_matter import front_matter_lines
from gatewright.compiler.definitions.library import SkillLibrary
from gatewright.compiler.definitions.resolve import report_unresolved_preload
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.files import write_new
from gatewright.features.skills.lint.specification import name_fault, valid_name_like
from gatewright.features.variants.family import Variant, VariantFamily
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

_MENU_SKILL = "the-skills-menu"
_FORKED_SUFFIX = "-forked"
_CALLABLE_NAME = re.compile(r"\w[\w.-]*")
# This much of a skill's name leaves room for a hash and the suffix.
_KEPT_NAME_CHARACTERS = 48
_DESCRIPTION_CHARACTERS = 200
# So wide that no line of front matter is folded.
_YAML_WIDTH = 100_000

_FORKING_INSTRUCTIONS = (
    "No skill is loaded here. Where these instructions need one, "
    "hand it the task with the Skill tool. It runs apart, and sees only `args`. "
    "Call it by the name in this list, whatever it is called above.\n"
)
_MENU_INSTRUCTIONS = (
    f"Where these instructions need a skill, find it in {_MENU_SKILL} "
    "and load it with the Skill tool."
)


@dataclass(frozen=True)
class _Architecture:
    """How a variant comes by its skills."""

    preloads: list[str]
    # What the agent is told about calling skills. It is empty if all of them are preloaded.
    instructions: str = ""
    # The text of each skill that must be written for it, by file.
    new_skills: dict[Path, str] = field(default_factory=dict)


def write_variants(family: VariantFamily, variants: Sequence[Variant]) -> list[Path]:
    """Write each variant that has no file, and return the new files. No file is replaced."""
    library = family.read_library()
    converter = _Converter(family, library, _skills_in_reach(family, library))

    texts: dict[Path, str] = {}
    for variant in variants:
        if not family.file_of(variant).exists():
            texts.update(converter.files(variant))

    new_files = [file for file in texts if not file.exists()]
    for file in new_files:
        write_new(file, texts[file])
    return new_files


def is_written_for_a_variant(skill: str) -> bool:
    """Return whether a skill of this name is one that only some variant needs."""
    return skill == _MENU_SKILL or skill.endswith(_FORKED_SUFFIX)


def _skills_in_reach(family: VariantFamily, library: SkillLibrary) -> list[Definition]:
    """Return the original's skills, and raise BadInput if it has none or a preload is missing."""
    original = family.original
    closure = library.closure(original, family.max_depth)
    problems = Problems()
    for preload in closure.unresolved_preloads:
        report_unresolved_preload(preload, library, problems)
    problems.finish()

    if not closure.skills:
        message = f"`{original.name}` reaches no skill, so its variants would not differ"
        hint = "list its skills under `skills` in its front matter"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint, Location(original.file)))
    return closure.skills


class _Converter:
    """Drafts the files that give the original's skills to an agent in another way."""

    def __init__(
        self, family: VariantFamily, library: SkillLibrary, skills: list[Definition]
    ) -> None:
        self._family = family
        self._library = library
        self._skills = skills
        # New skills go into the root that holds the original's first skill.
        self._root = next(
            root for root in family.skills_roots if skills[0].file.is_relative_to(root)
        )

    def files(self, variant: Variant) -> dict[Path, str]:
        """Return the texts of the skills that a variant needs, and then its own, by file."""
        if variant == "one-for-all":
            architecture = self._one_for_all()
        elif variant == "plugin-omni":
            architecture = self._plugin_omni()
        else:
            architecture = _Architecture(preloads=[_call_name(skill) for skill in self._skills])
        agent_text = _agent_text(self._family.original, variant, architecture)
        return {**architecture.new_skills, self._family.file_of(variant): agent_text}

    def _one_for_all(self) -> _Architecture:
        """Call each skill in a forked context, through a wrapper unless it forks already."""
        instructions = _FORKING_INSTRUCTIONS
        wrappers = {}
        for skill in self._skills:
            name = _call_name(skill)
            if not skill.is_forked:
                name = _wrapper_name(name)
                if not self._library.find(name):
                    wrappers[self._root / name / SKILL_FILE] = _wrapper_text(name, skill)
            instructions += _list_entry(name, skill)
        return _Architecture(preloads=[], instructions=instructions, new_skills=wrappers)

    def _plugin_omni(self) -> _Architecture:
        """Preload only a menu of the skills. An existing menu is used as it is."""
        menu = self._library.find(_MENU_SKILL)
        if menu is None:
            new_menu = {self._root / _MENU_SKILL / SKILL_FILE: _menu_text(self._library)}
            return _Architecture([_MENU_SKILL], _MENU_INSTRUCTIONS, new_menu)

        on_menu = {self._library.find(name) for name in self._library.calls(menu)}
        on_menu.add(menu)
        unlisted = [skill for skill in self._skills if skill not in on_menu]
        instructions = _MENU_INSTRUCTIONS
        if unlisted:
            instructions += f" These are not on it:\n{_skill_list(unlisted)}"
        return _Architecture([_MENU_SKILL], instructions)


def _agent_text(original: Definition, variant: Variant, architecture: _Architecture) -> str:
    front_matter = _editable_front_matter(original)
    front_matter["name"] = f"{original.name}-{variant}"
    front_matter["description"] = f"{original.description} ({variant})".strip()
    front_matter["skills"] = architecture.preloads

    body = original.body
    if architecture.instructions:
        body += f"\n\n## Skills\n\n{architecture.instructions}"
        if not original.can_call_skills:
            _allow_skill_tool(front_matter, original)
    return _definition_text(front_matter, body)


def _editable_front_matter(definition: Definition) -> dict[str, Any]:
    """Parse the front matter again, in the way that keeps its comments and its layout."""
    lines = front_matter_lines(definition.source)
    return YAML().load("\n".join(lines) + "\n") or {}


def _allow_skill_tool(front_matter: dict[str, Any], original: Definition) -> None:
    """Add the Skill tool to `tools`, in the form that they have, and lift any ban on it."""
    written_tools = front_matter.get("tools")
    if isinstance(written_tools, dict):
        written_tools[SKILL_TOOL] = True
    elif original.tools is not None:
        tools = [*original.tools, SKILL_TOOL]
        front_matter["tools"] = ", ".join(tools) if isinstance(written_tools, str) else tools

    disallowed = [tool.name for tool in original.names("disallowedTools")]
    if SKILL_TOOL in disallowed:
        front_matter["disallowedTools"] = [name for name in disallowed if name != SKILL_TOOL]


def _wrapper_name(skill_name: str) -> str:
    """Return a valid name for the skill's wrapper. If the skill's must change, a hash joins it."""
    name = skill_name + _FORKED_SUFFIX
    if name_fault(name) is None:
        return name
    stem = valid_name_like(skill_name[:_KEPT_NAME_CHARACTERS])
    return f"{stem}-{sha256(skill_name.encode()).hexdigest()[:6]}{_FORKED_SUFFIX}"


def _wrapper_text(name: str, skill: Definition) -> str:
    """Return a skill that runs another in a forked context."""
    description = f"Runs {skill.name} in a context of its own. Use when an agent names it."
    body = (
        f'Load skill: "{_call_name(skill)}" with the Skill tool, follow it, and return '
        "only the result of this task:\n\n$ARGUMENTS"
    )
    return _definition_text({"name": name, "description": description, "context": "fork"}, body)


def _menu_text(library: SkillLibrary) -> str:
    """Return a skill that lists all the others, apart from the wrappers that fork them."""
    description = "Lists the skills that can be loaded. Use when a task needs one."
    skills = [skill for skill in library.skills if not skill.name.endswith(_FORKED_SUFFIX)]
    body = f"Load a skill with the Skill tool when the task needs it.\n{_skill_list(skills)}"
    return _definition_text({"name": _MENU_SKILL, "description": description}, body)


def _skill_list(skills: Iterable[Definition]) -> str:
    return "".join(_list_entry(_call_name(skill), skill) for skill in skills)


def _list_entry(name: str, skill: Definition) -> str:
    """Return an item of a list, in words that count as a call of the skill `name`."""
    description = " ".join(skill.description.split())
    if len(description) > _DESCRIPTION_CHARACTERS:
        description = f"{description[:_DESCRIPTION_CHARACTERS]}…"
    return f'\n- skill: "{name}". {description}'.rstrip()


def _call_name(skill: Definition) -> str:
    """Return the skill's name, or its folder's: one with spaces cannot be preloaded or called."""
    if _CALLABLE_NAME.fullmatch(skill.name):
        return skill.name
    return skill.file.parent.name


def _definition_text(front_matter: dict[str, Any], body: str) -> str:
    yaml = YAML()
    yaml.width = _YAML_WIDTH
    yaml.indent(mapping=2, sequence=4, offset=2)
    stream = StringIO()
    yaml.dump(front_matter, stream)
    return f"---\n{stream.getvalue()}---\n\n{body}\n"
