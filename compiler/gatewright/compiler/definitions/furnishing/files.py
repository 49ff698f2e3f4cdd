"""List the files of a repository that may be given to a coding agent."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.plan.capabilities import Furnishing
from gatewright.compiler.repository.ignored import ignored_files
from gatewright.compiler.repository.paths import (
    ENVIRONMENT_SIGNS,
    ROOT_MANIFEST,
    ROUTES,
    STORED_PATHS,
    real_path,
)

# These hold a skill's tests, and so its answers.
EVALS_NAMES = frozenset(["evals", "evals.json"])
_NEVER_GIVEN = EVALS_NAMES | {"__pycache__", "node_modules", ROOT_MANIFEST}
_PERSONAL_NAME = re.compile(r"\.local\.\w+$")
_TEXT_SUFFIXES = (".md", ".json", ".toml", ".yaml", ".yml", ".txt", ".sh", ".py", ".js", ".mjs")


@dataclass
class ProjectFiles:
    """The files of a repository as a coding agent may have them, and where they were sought."""

    root: Path
    repository: Path
    # The paths, from the repository's top, at which a change alters what is found.
    searched: set[str] = field(default_factory=set)

    def note(self, path: Path) -> None:
        """Record a place that was searched, even if nothing is there, and where it leads."""
        for each in (path, real_path(path)):
            if self.repository in each.parents:
                self.searched.add(each.relative_to(self.repository).as_posix())

    def has(self, file: Path) -> bool:
        """Return whether this is a file of the repository, wherever its links lead."""
        self.note(file)
        return os.path.isfile(file) and real_path(file).is_relative_to(self.repository)

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        """Return the files that a glob finds from a folder. Its `*` matches no hidden name."""
        self.searched.add((folder / pattern).relative_to(self.repository).as_posix())
        files = sorted(folder.glob(pattern.replace("*", "[!.]*")))
        return [file for file in files if self.has(file)]

    def under(self, folder: Path) -> list[Path]:
        """Return the files below a folder, through links, without hidden files and evals."""
        self.note(folder)
        return list(self._walk(folder, frozenset()))

    def of_bundle(self, folder: Path, usual_names: Collection[str]) -> list[Path]:
        """Return the files of a skill or a plugin. `usual_names` are what such a folder holds.

        A folder that also holds the project has much that is no part of it, such as tests. Of
        such a folder, only the usual entries are taken, and those that their files mention.
        """
        usual = [file for name in usual_names for file in self._at(folder / name)]
        if not real_path(self.root).is_relative_to(real_path(folder)):
            return list(dict.fromkeys([*usual, *self.under(folder)]))
        passed_over = {*usual_names, *STORED_PATHS, ROUTES}
        others = {
            entry
            for entry in folder.iterdir()
            if _may_be_given(entry.name) and entry.name not in passed_over
        }
        files = list(usual)
        # This loop also reaches the files that it adds.
        for file in files:
            for entry in sorted(_mentioned_in(file, others)):
                others.remove(entry)
                files += self._at(entry)
        return files

    def ignored(self, files: Iterable[Path]) -> set[Path]:
        """Return those of the files that git ignores. A copy of a commit has none."""
        if not (self.repository / ".git").exists():
            return set()
        return ignored_files(files, self.repository)

    def _at(self, path: Path) -> list[Path]:
        return [path] if self.has(path) else self.under(path)

    def _walk(self, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        real = real_path(folder)
        if real in above or not real.is_relative_to(self.repository) or not real.is_dir():
            return
        names = sorted(os.listdir(folder))
        if not ENVIRONMENT_SIGNS.isdisjoint(names):
            return
        for name in filter(_may_be_given, names):
            path = folder / name
            if path.is_symlink():
                self.note(path)
            if os.path.isdir(path):
                yield from self._walk(path, above | {real})
            elif os.path.isfile(path) and real_path(path).is_relative_to(self.repository):
                yield path


def placed(files: Iterable[Path], folder: Path, place: str) -> tuple[Furnishing, ...]:
    """Return the files of a folder as they lie once that folder is put at `place`."""
    return tuple(
        Furnishing(file, f"{place}/{file.relative_to(folder).as_posix()}") for file in files
    )


def read_text(file: Path) -> str:
    """Return a file's text, whatever its bytes are."""
    return file.read_text("utf-8-sig", "replace")


def as_folder_name(name: str) -> str:
    """Return the name of a skill or a plugin in a form that is one folder's name."""
    return re.sub(r"[^\w.-]+|^\.+", "-", name)


def is_personal(name: str) -> bool:
    """Return whether a file of this name, such as `settings.local.json`, is one person's."""
    return _PERSONAL_NAME.search(name) is not None


def _may_be_given(name: str) -> bool:
    return not (name.startswith(".") or name in _NEVER_GIVEN or is_personal(name))


def _mentioned_in(file: Path, entries: Iterable[Path]) -> set[Path]:
    """Return the files that a text names, and the folders that it names with a slash."""
    if file.suffix not in _TEXT_SUFFIXES:
        return set()
    text = read_text(file)
    mentioned = set()
    for entry in entries:
        end = r"""[/"']""" if entry.is_dir() else r"(?![\w-])"
        if entry.name in text and re.search(rf"(?<![\w-]){re.escape(entry.name)}{end}", text):
            mentioned.add(entry)
    return mentioned
