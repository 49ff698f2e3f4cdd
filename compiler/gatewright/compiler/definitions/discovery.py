"""Find the skills and agents of a repository."""

import os
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.definitions.definition import SKILL_FILE, kind_of
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.paths import real_path

_SKIPPED_FOLDERS = {".git", ".gatewright", ".nox", ".tox", ".venv", "node_modules", "site-packages"}
_MARKDOWN_AND_YAML = (".md", ".yaml", ".yml")
# How many folders above a file are searched for one of that name.
_DEEPEST_IN_DOCS = 3
_DEEPEST_IN_AGENTS = 5
# This leaves room for a byte order mark or an empty line before the `---`.
_BYTES_TO_FENCE = 8


def source_files(folder: Path, suffixes: tuple[str, ...] = _MARKDOWN_AND_YAML) -> list[Path]:
    """Return the files under `folder` with these suffixes that git does not ignore, each once."""
    names = _names_from_git(folder, suffixes) or _names_from_walk(folder, suffixes)
    files = [folder / name for name in names if _SKIPPED_FOLDERS.isdisjoint(Path(name).parts)]
    existing = [file for file in files if os.path.isfile(file)]
    # The last name of a file wins, so links go first.
    links_first = sorted(existing, key=Path.is_symlink, reverse=True)
    by_real_path = {real_path(file): file for file in links_first}
    return sorted(by_real_path.values())


def is_definition(file: Path) -> bool:
    """Tell a definition from a page of documentation, or a prompt, with such a name or place."""
    kind = kind_of(file)
    if kind is None:
        return False
    if file.name in (SKILL_FILE, "AGENT.md"):
        return True
    if "docs" in file.parent.parts[-_DEEPEST_IN_DOCS:]:
        return False
    has_agent_suffix = file.name.casefold().endswith("agent.md") and "." in file.stem
    if kind == "skill" or has_agent_suffix:
        return True
    if _is_in_another_kind_of_agents_folder(file):
        return False
    with file.open("rb") as opened:
        has_front_matter = b"---" in opened.read(_BYTES_TO_FENCE)
    return file.parent.name == "agents" or has_front_matter


def _is_in_another_kind_of_agents_folder(file: Path) -> bool:
    """Tell whether the nearest `agents` is a repository, or a skill's folder of its own prompts."""
    for folder in file.parents[:_DEEPEST_IN_AGENTS]:
        if folder.name == "agents":
            return (folder / ".git").exists() or (folder / ".." / SKILL_FILE).exists()
    return False


def _names_from_git(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    patterns = [f":(icase)*{suffix}" for suffix in suffixes]
    options = ("-z", "--cached", "--others", "--exclude-standard")
    listing = git(folder, "ls-files", *options, *patterns) or b""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def _names_from_walk(top: Path, suffixes: tuple[str, ...]) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _SKIPPED_FOLDERS]
        for name in names:
            if name.casefold().endswith(suffixes):
                yield os.path.relpath(os.path.join(folder, name), top)
