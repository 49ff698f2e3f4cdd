"""Write the file of a new skill or agent, for its author to fill in."""

import re
from pathlib import Path

from gatewright.compiler.definitions.definition import NOT_AGENTS, SKILL_FILE, DefinitionKind
from gatewright.compiler.rendering.templating import fill, quoted
from gatewright.compiler.repository.files import write_new
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

# These are the names that the Agent Skills specification allows.
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_MAX_NAME_LENGTH = 64


def scaffold_definition(kind: DefinitionKind, name: str, folder: Path | None) -> Path:
    """Write a new skill or agent, and return its file. An existing file is never replaced."""
    _require_valid_name(kind, name)
    file = _definition_file(kind, name, folder or _default_folder(kind))
    write_new(file, fill(f"new/{kind}.md.j2", name=quoted(name)))
    return file


def _require_valid_name(kind: DefinitionKind, name: str) -> None:
    if len(name) <= _MAX_NAME_LENGTH and _NAME.fullmatch(name):
        return
    words = re.findall("[a-z0-9]+", name.casefold())
    example = "-".join(words)[:_MAX_NAME_LENGTH].strip("-") or "my-name"
    hint = (
        f"use up to {_MAX_NAME_LENGTH} lower-case letters, digits and single hyphens, "
        f"such as `{example}`"
    )
    raise BadInput(Diagnostic(Code.USAGE, f"`{name}` cannot name a {kind}", hint))


def _default_folder(kind: DefinitionKind) -> Path:
    plain_folder = Path(f"{kind}s")
    claude_folder = Path(".claude", f"{kind}s")
    if claude_folder.is_dir() and not plain_folder.is_dir():
        return claude_folder
    return plain_folder


def _definition_file(kind: DefinitionKind, name: str, folder: Path) -> Path:
    """Return a path at which loaders will recognise the definition."""
    if kind == "skill":
        return folder / name / SKILL_FILE
    if folder.resolve().name == "agents" and name not in NOT_AGENTS:
        return folder / f"{name}.md"
    return folder / f"{name}.agent.md"
