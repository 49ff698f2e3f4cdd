"""The parts of a target that can be switched on and off."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import JsonValue

from gatewright.spec.secrets import SECRET_REFERENCE

# A manifest declares the first four. The others are found in the project of a coding agent.
CapabilityKind = Literal[
    "tool",
    "skill",
    "plugin",
    "mcp",
    "instructions",
    "subagent",
    "command",
    "rule",
    "hook",
    "script",
    "style",
    "settings",
]


class Furnishing(NamedTuple):
    """A file of the project that is copied into the workspace of a coding agent."""

    file: Path
    # Its path from the top of the workspace.
    place: str
    # It is an ordinary file that instructions or settings name. The workspace's own one is kept.
    is_borrowed: bool = False


@dataclass(frozen=True, slots=True)
class ResolvedCapability:
    """A tool, skill, plugin or MCP server of a target, or another part of a coding agent."""

    kind: CapabilityKind
    name: str
    enabled: bool
    description: str | None
    files: tuple[Path, ...]

    # Only a tool has these.
    parameters: dict[str, JsonValue] | None = None
    entrypoint: str | None = None
    read_only: bool = False

    # Only an MCP server has these.
    command: list[str] | None = None
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    # Only a skill has these. Its text is for a model's prompt.
    text: str | None = None
    # Otherwise the agent gets its text when it calls for it, or if it is forked, only its answer.
    is_preloaded: bool = True
    is_forked: bool = False

    # Only the parts of a coding agent have these. A skill's SKILL.md comes first.
    furnishings: tuple[Furnishing, ...] = ()
    # Where the folder of a skill or a plugin lies, from the top of a workspace.
    folder: str | None = None
    # The other names by which a program may call a skill.
    aliases: tuple[str, ...] = ()
    # The plugin that a skill comes with, and is switched off with.
    plugin: str | None = None

    def with_furnishings(self, furnishings: Iterable[Furnishing]) -> "ResolvedCapability":
        """Return a copy that is made of these files."""
        furnishings = tuple(furnishings)
        files = tuple(furnishing.file for furnishing in furnishings)
        return replace(self, files=files, furnishings=furnishings)

    @property
    def main_file(self) -> Path | None:
        """Return a skill's only file, or else its topmost SKILL.md."""
        if len(self.files) == 1:
            return self.files[0]
        candidates = [file for file in self.files if file.name == "SKILL.md"]
        return min(candidates, key=lambda file: len(file.parts), default=None)

    @property
    def secrets(self) -> set[str]:
        """Return the variables that an MCP server's URL and headers name."""
        texts = [self.url or "", *self.headers.values()]
        return {name for text in texts for name in SECRET_REFERENCE.findall(text)}
