"""The records of what `learn` finds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class FoundItem(NamedTuple):
    """Something that has a name and a place in the repository, such as a function or a prompt."""

    name: str
    file: Path
    line: int = 1
    description: str | None = None


class FoundTool(NamedTuple):
    """A tool, under the name that the model knows it by."""

    item: FoundItem
    # The name of its function, if that is at the top level of a Python module.
    function: str | None = None


class LeftOut(NamedTuple):
    """Something that could be taken for an agent, and is not drafted."""

    item: FoundItem
    reason: str
    advice: str
    # The folder whose project it belongs in, if that is all that stands in the way.
    project_folder: Path | None = None


@dataclass
class FoundAgent:
    """An agent to draft. It has an entry point, a command or a service, or is in Markdown."""

    item: FoundItem
    id: str
    entrypoint: str | None = None
    command: list[str] | None = None
    # The keys of the http adapter.
    service: dict[str, object] = field(default_factory=dict)
    # The settings of a framework's agent object.
    framework: dict[str, str] = field(default_factory=dict)
    source_files: list[Path] = field(default_factory=list)
    # Paths and globs, from the root, of code that Gatewright would not find by itself.
    globs: list[str] = field(default_factory=list)
    tools: list[FoundTool] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)
    # The files of variables that it is given when it is started in its usual way.
    env_files: list[Path] = field(default_factory=list)
    # What its owner has to see to before it runs.
    notes: list[str] = field(default_factory=list)


@dataclass
class Inventory:
    """All that was found, by kind. The user sees the names and the order of these fields."""

    objects: list[FoundItem] = field(default_factory=list)
    functions: list[FoundItem] = field(default_factory=list)
    commands: list[FoundItem] = field(default_factory=list)
    definitions: list[FoundItem] = field(default_factory=list)
    prompts: list[FoundItem] = field(default_factory=list)
    tools: list[FoundItem] = field(default_factory=list)
    skills: list[FoundItem] = field(default_factory=list)
    plugins: list[FoundItem] = field(default_factory=list)
    mcps: list[FoundItem] = field(default_factory=list)
    # What else a coding agent is given, such as CLAUDE.md, commands and settings.
    instructions: list[FoundItem] = field(default_factory=list)
    secrets: list[FoundItem] = field(default_factory=list)
    # Each of these has the reason why it cannot be read in place of a name.
    unreadables: list[FoundItem] = field(default_factory=list)

    def by_kind(self) -> dict[str, list[FoundItem]]:
        """Return each list under the name of its field."""
        return dict(vars(self))


def needs_own_project(item: FoundItem, folder: Path, root: Path) -> LeftOut:
    """Explain that an agent runs only from a folder below the project's root."""
    reason = f"it runs from `{folder.relative_to(root).as_posix()}`, so its project belongs there"
    advice = "run `gatewright learn` there, beside a gatewright.yaml that says `kind: Project`"
    return LeftOut(item, reason, advice, folder)
