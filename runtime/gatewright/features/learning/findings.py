"""The records of what `learn` finds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Found(NamedTuple):
    """Something that has a name and a place in the repository."""

    name: str
    file: Path
    line: int = 1
    description: str | None = None


class FoundTool(NamedTuple):
    """A tool, under the name that the model knows it by."""

    found: Found
    # The name of its function, if that is at the top level of a Python module.
    function: str | None = None


class LeftOut(NamedTuple):
    """Something that could be taken for an agent, and is not drafted."""

    found: Found
    why: str
    advice: str
    # The folder whose project it belongs in, if that is all that stands in the way.
    home: Path | None = None


@dataclass
class FoundAgent:
    """An agent to draft. It has an entry point, a command, or else is written in Markdown."""

    found: Found
    id: str
    entrypoint: str | None = None
    command: list[str] | None = None
    # The settings of a framework's agent object.
    framework: dict[str, str] = field(default_factory=dict)
    # Its own source files.
    code: list[Path] = field(default_factory=list)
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
    """All that was found, by kind, as it is shown to the user."""

    objects: list[Found] = field(default_factory=list)
    functions: list[Found] = field(default_factory=list)
    commands: list[Found] = field(default_factory=list)
    definitions: list[Found] = field(default_factory=list)
    prompts: list[Found] = field(default_factory=list)
    tools: list[Found] = field(default_factory=list)
    skills: list[Found] = field(default_factory=list)
    plugins: list[Found] = field(default_factory=list)
    mcps: list[Found] = field(default_factory=list)
    secrets: list[Found] = field(default_factory=list)
    unreadables: list[Found] = field(default_factory=list)


def needs_own_project(found: Found, home: Path, root: Path) -> LeftOut:
    """Explain that an agent runs only from a folder below the project's root."""
    folder = home.relative_to(root).as_posix()
    advice = "run `gatewright learn` there, beside a gatewright.yaml that says `kind: Project`"
    return LeftOut(found, f"it runs from `{folder}`, so its project belongs there", advice, home)
