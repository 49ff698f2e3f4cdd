"""One skill or agent, as its Markdown file describes it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal, NamedTuple

from gatewright.compiler.definitions.front_matter import FrontMatter, read_front_matter
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import SourceFile, read_source
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Code, Location

if TYPE_CHECKING:
    from gatewright.compiler.definitions.prose import Prose

Kind = Literal["skill", "agent"]

SKILL_FILE, SKILL_TOOL = "SKILL.md", "Skill"
_MOST_BYTES = 2**20
# As in `Read, Bash(git add:*) Task(a, b)`.
_NAME = re.compile(r"[^\s,()]+(?:\([^()]*\))?")
_DELEGATING_TOOL = re.compile(r"(?:Task|Agent)\((.*)\)")
NOT_AGENTS = {"readme", "agents", "claude", "index", "changelog", "contributing", "license"}


class Named(NamedTuple):
    name: str
    place: Place


@dataclass(frozen=True, eq=False)
class Definition:
    kind: Kind
    source: SourceFile
    front: FrontMatter

    @property
    def file(self) -> Path:
        return self.source.path

    @cached_property
    def name(self) -> str:
        is_folders = self.file.stem.casefold() in ("skill", "agent")
        default = self.file.parent.name if is_folders else self.file.stem.removesuffix(".agent")
        return self.text("name") or default

    @property
    def description(self) -> str:
        return self.text("description")

    @cached_property
    def body(self) -> str:
        return "\n".join(self.source.lines[self.front.length :]).strip()

    @cached_property
    def prose(self) -> "Prose":
        from gatewright.compiler.definitions.prose import read_prose

        return read_prose(self.source, self.front.length)

    @property
    def preloads(self) -> list[Named]:
        return self.names("skills") if self.kind == "agent" else []

    @property
    def tools(self) -> list[str] | None:
        """None where it declares none, and so inherits those of whatever runs it."""
        if self.front.values.get("tools") is None:
            return None
        names = [*dict.fromkeys(each.name for each in self.names("tools"))]
        denied = {each.name for each in self.names("disallowedTools")}
        return None if "*" in names else [name for name in names if name not in denied]

    @property
    def can_call_skills(self) -> bool:
        if any(each.name == SKILL_TOOL for each in self.names("disallowedTools")):
            return False
        return self.tools is None or any(t.partition("(")[0] == SKILL_TOOL for t in self.tools)

    @property
    def is_forked(self) -> bool:
        """Whether a call runs it in a conversation of its own."""
        return self.text("context") == "fork"

    @cached_property
    def sub_agents(self) -> list[Named]:
        keys = "sub_agents", "subagents", "sub-agents", "agents"
        found = [each for key in keys for each in self.names(key, by_words=False)]
        for tool, place in self.names("tools"):
            if listed := _DELEGATING_TOOL.fullmatch(tool):
                found += [Named(name.strip(), place) for name in listed[1].split(",")]
        return [each for each in found if each.name not in ("", "*") and self.kind == "agent"]

    def text(self, key: str) -> str:
        value = as_text(self.front.values.get(key))
        return value.strip() if isinstance(value, str) else ""

    def names(self, key: str, by_words: bool = True) -> list[Named]:
        """Given as text with commas, as a list, or as the keys of a mapping."""
        value, place = self.front.values.get(key), self.front.place / key
        if isinstance(value, dict):
            return [Named(name, place / name) for name, on in value.items() if on is not False]
        if isinstance(value, str):
            names = _NAME.findall(value) if by_words else map(str.strip, value.split(","))
            return [Named(name, place) for name in names]
        items = (item.get("name") if isinstance(item, dict) else item for item in as_list(value))
        return [
            Named(name.strip(), place / index)
            for index, item in enumerate(items)
            if isinstance(name := as_text(item), str)
        ]

    def at(self, key: str) -> Location:
        """Of a key of the front matter, or else the top of the file."""
        if key not in self.front.values:
            return self.source.location(0)
        line = (self.front.place / key).key_location
        return self.source.location(line.line - 1, line.column - 1)


def kind_of(file: PurePath) -> Kind | None:
    """By the names that loaders look for."""
    name = file.name.casefold()
    if name == SKILL_FILE.casefold():
        return "skill"
    if name == "agent.md" or name.endswith(".agent.md"):
        return "agent"
    is_among_agents = "agents" in file.parts[-5:-1] and name.endswith(".md")
    return "agent" if is_among_agents and name[:-3] not in NOT_AGENTS else None


def read_definition(file: Path, named_at: Place | None, problems: Problems) -> Definition | None:
    if file.is_file() and file.stat().st_size > _MOST_BYTES:
        message = f"`{file.name}` is larger than {_MOST_BYTES // 2**20} MB"
        hint = "move reference material into files beside it"
        problems.error(Code.OVER_LIMIT, named_at or Location(file), message, hint)
        return None
    source = read_source(file, named_at or Location(file), problems)
    if source is None:
        return None
    return Definition(kind_of(file) or "agent", source, read_front_matter(source, problems))
