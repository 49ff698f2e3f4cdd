"""One skill or agent, as its Markdown file describes it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal, NamedTuple

from gatewright.compiler.definitions.front_matter import FrontMatter, read_front_matter
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import MEGABYTE, SourceFile, read_source
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Code, Location

if TYPE_CHECKING:
    from gatewright.compiler.definitions.prose import Prose

DefinitionKind = Literal["skill", "agent"]

SKILL_FILE = "SKILL.md"
# The tool by which an agent calls a skill.
SKILL_TOOL = "Skill"
# The names of Markdown files that are no agents, even in a folder `agents`.
NOT_AGENTS = {"readme", "agents", "claude", "index", "changelog", "contributing", "license"}

_MOST_BYTES = MEGABYTE
# How many folders above an agent's file a folder `agents` may lie.
_DEEPEST_IN_AGENTS = 4
_SUB_AGENT_KEYS = ("sub_agents", "subagents", "sub-agents", "agents")
# One name of a text such as `Read, Bash(git add:*) Task(a, b)`.
_NAME = re.compile(r"[^\s,()]+(?:\([^()]*\))?")
_DELEGATING_TOOL = re.compile(r"(?:Task|Agent)\((.*)\)")


class ListedName(NamedTuple):
    """A name that front matter lists, and where it stands."""

    name: str
    place: Place


@dataclass(frozen=True, eq=False)
class Definition:
    """A skill or an agent: front matter, and a body of instructions."""

    kind: DefinitionKind
    source: SourceFile
    front_matter: FrontMatter

    @property
    def file(self) -> Path:
        """Return the Markdown file."""
        return self.source.path

    @cached_property
    def name(self) -> str:
        """Return the name in the front matter, or else that of the file or its folder."""
        declared = self.text("name")
        if declared:
            return declared
        if self.file.stem.casefold() in ("skill", "agent"):
            return self.file.parent.name
        return self.file.stem.removesuffix(".agent")

    @property
    def description(self) -> str:
        """Return the description, which is empty if there is none."""
        return self.text("description")

    @cached_property
    def body(self) -> str:
        """Return the text below the front matter."""
        return "\n".join(self.source.lines[self.front_matter.length :]).strip()

    @cached_property
    def prose(self) -> "Prose":
        """Return the headings, links and calls of skills in the body."""
        from gatewright.compiler.definitions.prose import read_prose

        return read_prose(self.source, self.front_matter.length)

    @property
    def preloads(self) -> list[ListedName]:
        """Return the skills that an agent has in its prompt from the start."""
        return self.names("skills") if self.kind == "agent" else []

    @property
    def tools(self) -> list[str] | None:
        """Return the tools that it may use, or None if it inherits those of whatever runs it."""
        if self.front_matter.values.get("tools") is None:
            return None
        declared = dict.fromkeys(tool.name for tool in self.names("tools"))
        if "*" in declared:
            return None
        denied = self._denied_tools()
        return [name for name in declared if name not in denied]

    @property
    def can_call_skills(self) -> bool:
        """Tell whether it may use the tool that calls a skill."""
        if SKILL_TOOL in self._denied_tools():
            return False
        tools = self.tools
        return tools is None or any(tool.partition("(")[0] == SKILL_TOOL for tool in tools)

    @property
    def is_forked(self) -> bool:
        """Tell whether a call runs it in a conversation of its own."""
        return self.text("context") == "fork"

    @cached_property
    def sub_agents(self) -> list[ListedName]:
        """Return the agents that an agent lists, or names in a tool such as `Task(a, b)`."""
        if self.kind != "agent":
            return []
        agents = []
        for key in _SUB_AGENT_KEYS:
            agents += self.names(key, by_words=False)
        for tool in self.names("tools"):
            delegation = _DELEGATING_TOOL.fullmatch(tool.name)
            if delegation:
                agents += [ListedName(name, tool.place) for name in _split_at_commas(delegation[1])]
        return [agent for agent in agents if agent.name not in ("", "*")]

    def text(self, key: str) -> str:
        """Return a value of the front matter as text, which is empty unless it is a scalar."""
        value = as_text(self.front_matter.values.get(key))
        return value.strip() if isinstance(value, str) else ""

    def names(self, key: str, by_words: bool = True) -> list[ListedName]:
        """Return the names under a key, given as a text, a list, or the keys of a mapping.

        Commas part the names of a text. With `by_words`, spaces do too.
        """
        value = self.front_matter.values.get(key)
        place = self.front_matter.place / key
        if isinstance(value, dict):
            enabled = [name for name, setting in value.items() if setting is not False]
            return [ListedName(name, place / name) for name in enabled]
        if isinstance(value, str):
            names = _NAME.findall(value) if by_words else _split_at_commas(value)
            return [ListedName(name, place) for name in names]
        return _names_in_list(as_list(value), place)

    def at(self, key: str) -> Location:
        """Locate a key of the front matter with the rest of its line, or else the file's top."""
        if key not in self.front_matter.values:
            return self.source.location(0)
        start = (self.front_matter.place / key).key_location
        return self.source.location(start.line - 1, start.column - 1)

    def _denied_tools(self) -> set[str]:
        return {tool.name for tool in self.names("disallowedTools")}


def read_definition(file: Path, named_at: Place | None, problems: Problems) -> Definition | None:
    """Read a skill or an agent, or report why the file cannot be read and return None."""
    where = named_at or Location(file)
    if file.is_file() and file.stat().st_size > _MOST_BYTES:
        message = f"`{file.name}` is larger than {_MOST_BYTES // MEGABYTE} MB"
        hint = "move reference material into files beside it"
        problems.error(Code.OVER_LIMIT, where, message, hint)
        return None
    source = read_source(file, where, problems)
    if source is None:
        return None
    return Definition(kind_of(file) or "agent", source, read_front_matter(source, problems))


def kind_of(file: PurePath) -> DefinitionKind | None:
    """Return what a loader would take the file for, by its name and its folders."""
    name = file.name.casefold()
    if name == SKILL_FILE.casefold():
        return "skill"
    if name == "agent.md" or name.endswith(".agent.md"):
        return "agent"
    is_among_agents = "agents" in file.parent.parts[-_DEEPEST_IN_AGENTS:]
    if is_among_agents and name.endswith(".md") and name.removesuffix(".md") not in NOT_AGENTS:
        return "agent"
    return None


def _split_at_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _names_in_list(items: list[object], place: Place) -> list[ListedName]:
    names = []
    for index, item in enumerate(items):
        name = as_text(item.get("name") if isinstance(item, dict) else item)
        if isinstance(name, str):
            names.append(ListedName(name.strip(), place / index))
    return names
