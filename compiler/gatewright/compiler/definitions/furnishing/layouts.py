"""The places of a project that each coding agent reads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gatewright.compiler.plan.capabilities import CapabilityKind


@dataclass(frozen=True)
class Layout:
    """Where one program looks, from the folder that it is started in."""

    # The first is where a skill from elsewhere is put.
    skill_folders: tuple[str, ...]
    instruction_files: tuple[str, ...]
    # It reads these only in a folder that has none of those.
    fallback_instruction_files: tuple[str, ...]
    # Where the instructions of higher folders are put. It is given those through its home.
    higher_folder: str
    # Whether `@path` in instructions and rules brings in that file.
    has_imports: bool
    # Each file in one of these folders is a surface of that kind.
    folders: Mapping[str, CapabilityKind]
    # The files of settings, which may name commands of the project.
    settings_files: Mapping[str, CapabilityKind]
    # Where plugins are put. None if it can be given only their skills.
    plugin_folder: str | None
    # What shows that a command or a script starts the program. The name of a model does not.
    mention: re.Pattern[str]


# By the name of the adapter.
LAYOUTS = {
    "claude-code": Layout(
        skill_folders=(".claude/skills",),
        instruction_files=("CLAUDE.md", ".claude/CLAUDE.md"),
        fallback_instruction_files=("AGENTS.md",),
        higher_folder=".claude/higher",
        has_imports=True,
        folders={
            ".claude/agents": "subagent",
            ".claude/commands": "command",
            ".claude/rules": "rule",
            ".claude/hooks": "hook",
            ".claude/scripts": "script",
            ".claude/output-styles": "style",
        },
        settings_files={".claude/settings.json": "settings", ".mcp.json": "mcp"},
        plugin_folder=".claude/plugins",
        mention=re.compile(
            r"(?<![\w-])claude(?![\w-])|claude[-_](?:code|agent)|CLAUDE(?:\.md|_BIN|_CODE|_CONFIG)"
        ),
    ),
    "codex": Layout(
        skill_folders=(".agents/skills", ".codex/skills"),
        instruction_files=("AGENTS.override.md",),
        fallback_instruction_files=("AGENTS.md",),
        higher_folder=".codex/higher",
        has_imports=False,
        folders={".codex/agents": "subagent", ".codex/rules": "rule", ".codex/hooks": "hook"},
        settings_files={".codex/config.toml": "settings", ".codex/hooks.json": "settings"},
        plugin_folder=None,
        mention=re.compile(r"(?<![\w-])codex(?![\w-])|codex-sdk|AGENTS\.md|CODEX_(?:BIN|HOME)"),
    ),
}
