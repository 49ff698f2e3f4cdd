"""Find the skills and agents of a repository."""

import os
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.definitions.definition import SKILL_FILE, kind_of
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.paths import real_path

_NOT_SOURCE = {".git", ".gatewright", ".nox", ".tox", ".venv", "node_modules", "site-packages"}
_SUFFIXES = (".md", ".yaml", ".yml")


def source_files(folder: Path, suffixes: tuple[str, ...] = _SUFFIXES) -> list[Path]:
    """Those under `folder` that git does not ignore, each once. By default, Markdown and YAML."""
    patterns = (f":(icase)*{suffix}" for suffix in suffixes)
    listing = git(folder, "ls-files", "-zco", "--exclude-standard", *patterns)
    names = map(os.fsdecode, listing.split(b"\0")) if listing else _walk(folder, suffixes)
    files = [folder / name for name in names if _NOT_SOURCE.isdisjoint(Path(name).parts)]
    # A file's own name wins over a link to it.
    ordered = sorted(filter(os.path.isfile, files), key=Path.is_symlink, reverse=True)
    return sorted({real_path(file): file for file in ordered}.values())


def is_definition(file: Path) -> bool:
    """As opposed to a page of documentation, or a prompt, that only has such a name or place."""
    if (kind := kind_of(file)) is None or file.name in (SKILL_FILE, "AGENT.md"):
        return kind is not None
    if "docs" in file.parts[-4:-1]:
        return False
    if kind == "skill" or file.name.casefold().endswith("agent.md") and "." in file.stem:
        return True
    around = [folder for folder in file.parents[:5] if folder.name == "agents"]
    # A skill's `agents/` holds prompts of its own, and a repository may itself have that name.
    if around and any((around[0] / name).exists() for name in (".git", f"../{SKILL_FILE}")):
        return False
    with file.open("rb") as opened:
        return file.parent.name == "agents" or b"---" in opened.read(8)


def _walk(folder: Path, suffixes: tuple[str, ...]) -> Iterator[str]:
    for inner, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_SOURCE]
        for name in files:
            if name.casefold().endswith(suffixes):
                yield os.path.relpath(os.path.join(inner, name), folder)
