"""Write the file of a new skill or agent, for its author to fill in."""

import os
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.definitions.definition import NOT_AGENTS, SKILL_FILE, DefinitionKind
from gatewright.compiler.rendering.templating import fill, quoted
from gatewright.compiler.repository.files import write_new
from gatewright.compiler.repository.paths import real_path
from gatewright.features.skills.lint.specification import MAX_NAME_LENGTH, valid_name_like
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

# The folder in which each program looks for a project's skills.
HOST_FOLDERS = {"Claude Code": Path(".claude/skills"), "Codex": Path(".agents/skills")}


def scaffold_definition(kind: DefinitionKind, name: str, folder: Path | None) -> Path:
    """Write a new skill or agent, and return its file. An existing file is never replaced."""
    _require_valid_name(kind, name)
    file = _definition_file(kind, name, folder or _default_folder(kind))
    write_new(file, fill(f"new/{kind}.md.j2", name=quoted(name)))
    return file


def link_for_hosts(skill_folder: Path) -> list[Path]:
    """Link a skill into each host's folder that has nothing of its name, and return the links.

    No link leads out of the current folder, or lies outside it.
    """
    target = real_path(skill_folder)
    here = real_path(Path.cwd())
    links = []
    for host_folder in HOST_FOLDERS.values():
        real_folder = real_path(host_folder.absolute())
        if not (target.is_relative_to(here) and real_folder.is_relative_to(here)):
            continue
        link = host_folder / skill_folder.name
        # The name may be taken, or the system may allow no links. `hosts_without` tells of both.
        with suppress(OSError):
            real_folder.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.path.relpath(target, real_folder), target_is_directory=True)
            links.append(link)
    return links


def hosts_without(skill_folder: Path) -> list[str]:
    """Return the programs that do not find the skill when they start in the current folder."""
    hosts = []
    for host, host_folder in HOST_FOLDERS.items():
        is_in_such_a_folder = skill_folder.parent.match(host_folder.as_posix())
        is_linked = real_path(host_folder / skill_folder.name) == real_path(skill_folder)
        if not (is_in_such_a_folder or is_linked):
            hosts.append(host)
    return hosts


def _require_valid_name(kind: DefinitionKind, name: str) -> None:
    example = valid_name_like(name)
    if name == example:
        return
    hint = (
        f"use up to {MAX_NAME_LENGTH} lower-case letters, digits and single hyphens, "
        f"such as `{example}`"
    )
    raise BadInput(Diagnostic(Code.USAGE, f"`{name}` cannot name a {kind}", hint))


def _default_folder(kind: DefinitionKind) -> Path:
    """Return the folder in which the project keeps its own, and not just links to them."""
    plain_folder = Path(f"{kind}s")
    if plain_folder.is_dir():
        return plain_folder
    host_folders = list(HOST_FOLDERS.values()) if kind == "skill" else [Path(".claude/agents")]
    existing = [folder for folder in host_folders if folder.is_dir()]
    return min(existing, key=_count_links, default=plain_folder)


def _count_links(folder: Path) -> int:
    return sum(entry.is_symlink() for entry in folder.iterdir())


def _definition_file(kind: DefinitionKind, name: str, folder: Path) -> Path:
    """Return a path at which loaders will recognise the definition."""
    if kind == "skill":
        return folder / name / SKILL_FILE
    if folder.resolve().name == "agents" and name not in NOT_AGENTS:
        return folder / f"{name}.md"
    return folder / f"{name}.agent.md"
