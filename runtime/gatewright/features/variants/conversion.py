"""Write an agent's variants as new files. The original's instructions stay, word for word."""

import re
from collections.abc import Iterator, Sequence
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from gatewright.compiler.definitions.definition import SKILL_FILE, SKILL_TOOL, Definition
from gatewright.compiler.definitions.library import SkillLibrary
from gatewright.compiler.definitions.resolve import report_unresolved_preload
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.files import write_new
from gatewright.features.variants.subject import Subject, Variant
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

MENU = "the-skills-menu"
_FORKED = "-forked"
_HINT_CHARACTERS = 200


def write_variants(subject: Subject, variants: Sequence[Variant]) -> list[Path]:
    """Returns the files that it made. One that exists is left as it is."""
    library, problems = subject.library(), Problems()
    closure = library.closure(subject.original, subject.max_depth)
    for preload in closure.unresolved_preloads:
        report_unresolved_preload(preload, library, problems)
    problems.finish()
    if not closure.skills:
        message = f"`{subject.original.name}` reaches no skill, so its variants would not differ"
        hint = "list its skills under `skills` in its front matter"
        raise BadInput(
            Diagnostic(Code.EMPTY_SELECTION, message, hint, Location(subject.original.file))
        )

    converter = _Converter(subject, library, closure.skills)
    wanted = [each for each in variants if not subject.file(each).exists()]
    files = {f: text for each in wanted for f, text in converter.files(each) if not f.exists()}
    for file, text in files.items():
        write_new(file, text)
    return list(files)


class _Converter:
    def __init__(self, subject: Subject, library: SkillLibrary, skills: list[Definition]) -> None:
        self._subject, self._library, self._skills = subject, library, skills
        self._root = next(root for root in subject.roots if skills[0].file.is_relative_to(root))

    def files(self, variant: Variant) -> Iterator[tuple[Path, str]]:
        preloads, section = [self._called(skill) for skill in self._skills], ""
        if variant == "one-for-all":
            preloads, section = [], "No skill is loaded here. Where these instructions need one, "
            section += (
                "hand it the task with the Skill tool. It runs apart, and sees only `args`. "
                "Call it by the name in this list, whatever it is called above.\n"
            )
            for skill in self._skills:
                name = self._called(skill) + ("" if skill.is_forked else _FORKED)
                section += _entry(name, skill)
                if not (skill.is_forked or self._library.find(name)):
                    yield self._fork(name, skill)
        elif variant == "plugin-omni":
            preloads, section = [MENU], f"Where these instructions need a skill, find it in {MENU}"
            section += " and load it with the Skill tool."
            if menu := self._library.find(MENU):
                listed = {menu, *map(self._library.find, self._library.calls(menu))}
                more = "".join(_entry(self._called(s), s) for s in self._skills if s not in listed)
                section += more and f" These are not on it:\n{more}"
            else:
                yield self._menu()
        yield self._subject.file(variant), self._agent(variant, preloads, section)

    def _called(self, skill: Definition) -> str:
        """A name with spaces can be neither preloaded nor called."""
        return skill.name if re.fullmatch(r"\w[\w.-]*", skill.name) else skill.file.parent.name

    def _agent(self, variant: Variant, preloads: list[str], section: str) -> str:
        original = self._subject.original
        lines = original.source.lines[1 : max(original.front_matter.length - 1, 1)]
        front = YAML().load("\n".join(lines) + "\n") or {}
        front["name"] = f"{original.name}-{variant}"
        front["description"] = f"{original.description} ({variant})".strip()
        front["skills"] = preloads
        if section and not original.can_call_skills:
            tools = front.get("tools")
            if isinstance(tools, dict):
                tools[SKILL_TOOL] = True
            elif original.tools is not None:
                names = [*original.tools, SKILL_TOOL]
                front["tools"] = ", ".join(names) if isinstance(tools, str) else names
            denied = [each.name for each in original.names("disallowedTools")]
            if SKILL_TOOL in denied:
                front["disallowedTools"] = [name for name in denied if name != SKILL_TOOL]
        return _markdown(front, original.body + (section and f"\n\n## Skills\n\n{section}"))

    def _fork(self, name: str, skill: Definition) -> tuple[Path, str]:
        about = f"Runs {skill.name} in a context of its own. Use when an agent names it."
        body = f'Load skill: "{self._called(skill)}" with the Skill tool, follow it, and return '
        body += "only the result of this task:\n\n$ARGUMENTS"
        front = {"name": name, "description": about, "context": "fork"}
        return self._root / name / SKILL_FILE, _markdown(front, body)

    def _menu(self) -> tuple[Path, str]:
        about = "Lists the skills that can be loaded. Use when a task needs one."
        skills = (s for s in self._library.skills if not s.name.endswith(_FORKED))
        body = "Load a skill with the Skill tool when the task needs it.\n"
        body += "".join(_entry(self._called(skill), skill) for skill in skills)
        return self._root / MENU / SKILL_FILE, _markdown({"name": MENU, "description": about}, body)


def _entry(name: str, skill: Definition) -> str:
    about = " ".join(skill.description.split())
    about = about if len(about) <= _HINT_CHARACTERS else f"{about[:_HINT_CHARACTERS]}…"
    return f'\n- skill: "{name}". {about}'.rstrip()


def _markdown(front: object, body: str) -> str:
    yaml = YAML()
    yaml.width = 100_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(front, written := StringIO())
    return f"---\n{written.getvalue()}---\n\n{body}\n"
