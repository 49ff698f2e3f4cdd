"""The environments that an arm needs, and whether this checkout's will do."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Install, Plan
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.project_files import (
    ARCHIVE_SUFFIXES,
    PACKAGE_JSON,
    PYPROJECT,
    read_pyproject,
    read_text,
)
from gatewright.runtime.locks.reading import read_lock
from gatewright.runtime.records.locks import files_read_for
from gatewright.runtime.running.environments.sharing import NODE_MODULES
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes

# Pnpm copies a dependency that is written as `file:FOLDER`, where the other tools link it.
_COPIED_FOLDER = re.compile(r"\{directory: '?([^,']+)'?, type: directory\}")


@dataclass(frozen=True)
class Recipe:
    """The installs that fill one virtual environment or `node_modules`, as one commit has them."""

    # The checkout, or the copy of a commit, that the installs' files lie in.
    repository: Path
    installs: tuple[Install, ...]

    @classmethod
    def all_of(cls, plan: Plan, installs: Sequence[Install]) -> dict[str, "Recipe"]:
        """Return a recipe for each environment, by its path from the repository's top."""
        by_environment = defaultdict(list)
        for install in installs:
            by_environment[plan.name(install.environment)].append(install)
        return {name: cls(plan.repository, tuple(each)) for name, each in by_environment.items()}

    @property
    def is_python(self) -> bool:
        """Return whether it fills a virtual environment."""
        return self.installs[0].language == "python"

    @property
    def lock_name(self) -> str:
        """Return the file by which messages call it."""
        first = self.installs[0]
        return self.name(first.files[0] if first.files else first.folder)

    @property
    def package_names(self) -> set[str]:
        """Return the packages that its locks name."""
        locks = filter(None, (read_lock(install, self.repository) for install in self.installs))
        return {package.name for lock in locks for package in lock.packages or ()}

    def name(self, path: Path) -> str:
        """Return a path from the repository's top."""
        return path.relative_to(self.repository).as_posix()

    def installs_the_same(self, other: "Recipe") -> bool:
        """Return whether both install the same packages, however their files are laid out."""
        return list(self._packages()) == list(other._packages())

    def content_fingerprint(self) -> str:
        """Return a fingerprint of the commands, and of every byte that they read."""
        described: list[object] = []
        for install in self.installs:
            described += [self.name(install.folder), self.name(install.environment)]
            described += [install.command, self._copied_folders(install)]
            files = filter(os.path.isfile, sorted(files_read_for(install, self.repository)))
            described += [fingerprint_bytes(file.read_bytes()) for file in files]
        return fingerprint(described)

    def _packages(self) -> Iterator[object]:
        for install in self.installs:
            yield install.command
            yield self._copied_folders(install)
            lock = read_lock(install, self.repository)
            yield lock.fingerprint if lock else None
            if lock is None or install.tool == "pip":
                yield [_packages_in(file) for file in install.project_files]

    def _copied_folders(self, install: Install) -> dict[str, str]:
        """Return a fingerprint of each of the repository's files that the install copies."""
        if install.tool != "pnpm" or install.lock is None:
            return {}
        files = []
        for written in _COPIED_FOLDER.findall(read_text(install.lock)):
            for folder, subfolders, names in os.walk(os.path.normpath(install.folder / written)):
                subfolders[:] = [name for name in subfolders if name != NODE_MODULES]
                files += [Path(folder, name) for name in names]
        own = {file for file in files if file.is_relative_to(self.repository) and file.is_file()}
        own -= ignored_paths(own, self.repository)
        return {self.name(file): fingerprint_bytes(file.read_bytes()) for file in own}


def _packages_in(file: Path) -> object:
    """Return what a file installs that no lock covers. A lock covers the lists that it includes."""
    if file.name == PYPROJECT:
        return _dependency_tables(read_pyproject(file.parent))
    if file.name == PACKAGE_JSON:
        with suppress(ValueError):
            return _dependency_tables(json.loads(read_text(file)))
    return fingerprint_bytes(file.read_bytes()) if file.name.endswith(ARCHIVE_SUFFIXES) else None


def _dependency_tables(table: object) -> dict[str, object]:
    """Return the parts of a project file that list packages, at any depth."""
    if not isinstance(table, dict):
        return {}
    found = {}
    for key, value in table.items():
        lists_packages = re.search(r"(?i)dependenc|^overrides$|^sources$", key)
        part = value if lists_packages else _dependency_tables(value)
        if part:
            found[key] = part
    return found
