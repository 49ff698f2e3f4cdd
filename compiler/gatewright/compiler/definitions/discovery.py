"""Find the skills and agents of a repository."""

import os
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.definitions.definition import SKILL_FILE, kind_of
from gatewright.compiler.git import git
from gatewright.compiler.paths import real_path

_NOT_SOURCE = {".git", ".gatewright", ".nox", ".tox", "node_modules", "site-packages"}
_SUFFIXES = (".md", ".yaml", ".yml")


def prose_files(folder: Path) -> list[Path]:
    """The Markdown and YAML under `folder` that git does not ignore, each once."""
    patterns = (f":(icase)*{suffix}" for suffix in _SUFFIXES)
    listing = git(folder, "ls-files", "-zco", "--exclude-standard", *patterns)
    names = map(os.fsdecode, listing.split(b"\0")) if listing else _walk(folder)
    files = [folder / name for name in names if _NOT_SOURCE.isdisjoint(Path(name).parts)]
    # A file's own name wins over a link to it.
    ordered = sorted(filter(os.path.isfile, files), key=Path.is_symlink, reverse=True)
    return sorted({real_path(file): file for file in ordered}.values())


def is_definition(file: Path) -> bool:
    """A skill's `agents/` folder holds prompts of its own, which no loader reads."""
    if kind_of(file) != "agent" or "agents" not in file.parts[-3:-1]:
        return kind_of(file) is not None
    return not any((folder / SKILL_FILE).is_file() for folder in file.parents[:3])


def _walk(folder: Path) -> Iterator[str]:
    for inner, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_SOURCE]
        for name in files:
            if name.casefold().endswith(_SUFFIXES):
                yield os.path.relpath(os.path.join(inner, name), folder)
