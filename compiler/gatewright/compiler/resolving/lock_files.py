"""The search for the lock file that governs a folder. No lock file is opened."""

import os
import re
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from gatewright.compiler.plan import Install, InstallTool, Language
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.paths import folders_upwards, real_path, relative_path
from gatewright.compiler.repository.project_files import (
    ARCHIVE_SUFFIXES,
    PACKAGE_JSON,
    PYPROJECT,
    include_in,
    pyproject_setting,
    read_text,
    whole_lines,
)

# In each of these tables and lists, the first that a folder has wins.
_PYTHON_LOCKS: dict[str, InstallTool] = {"uv.lock": "uv", "poetry.lock": "poetry"}
_REQUIREMENTS = (
    "pylock.toml",
    "requirements.lock",
    "requirements.txt",
    *(
        pattern.format(name)
        for name in ("prod", "production", "main", "base", "common", "requirements")
        for pattern in ("requirements/{}.txt", "requirements-{}.txt")
    ),
)
_OTHER_PYTHON_LOCKS = (
    "pdm.lock",
    "Pipfile.lock",
    "pixi.lock",
    "conda-lock.yml",
    "environment.yml",
    "environment.yaml",
)
_NODE_LOCKS: dict[str, InstallTool] = {
    "pnpm-lock.yaml": "pnpm",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "yarn.lock": "other",
    "bun.lock": "other",
    "bun.lockb": "other",
}
_NAMES = (
    *_PYTHON_LOCKS,
    *_REQUIREMENTS,
    *_OTHER_PYTHON_LOCKS,
    *_NODE_LOCKS,
    PYPROJECT,
    PACKAGE_JSON,
)
_FOR_DEVELOPERS = re.compile(r"dev|test|doc|lint|local|constraint")
_PACKAGE_MANAGER = re.compile(r'"packageManager"\s*:\s*"(\w+)@')


class LockFinder:
    """Finds installs in one repository. It overlooks what git ignores, which CI would not have."""

    def __init__(self, repository: Path, *, sees_ignored: bool = False) -> None:
        """With `sees_ignored`, it finds the installs of this checkout alone."""
        self.repository = repository
        self._sees_ignored = sees_ignored
        # The files that were overlooked.
        self.ignored: set[Path] = set()
        self._names_by_folder: dict[Path, list[str]] = {}

    def python(self, start: Path) -> Install | None:
        """Return the install of the nearest Python project at or above a folder."""
        for folder in folders_upwards(start, self.repository):
            install = self.python_lock(folder) or self._without_python_lock(folder)
            if install:
                return install
        return None

    def python_lock(self, folder: Path) -> Install | None:
        """Return the install of a folder's own uv or Poetry lock, or of its workspace's."""
        for top in folders_upwards(folder, self.repository):
            locks = [name for name in self._names(top) if name in _PYTHON_LOCKS]
            if not locks:
                continue
            install = self.of_lock(top / locks[0])
            if top == folder:
                return install
            return _of_member(install, folder) if PYPROJECT in self._names(folder) else None
        return None

    def node(self, start: Path) -> Install | None:
        """Return the install of the nearest Node lock, or else of the nearest package.json."""
        packages = list(filter(self.has_package_json, folders_upwards(start, self.repository)))
        if not packages:
            return None
        for folder in folders_upwards(packages[0], self.repository):
            locks = [name for name in self._names(folder) if name in _NODE_LOCKS]
            # The top of a pnpm workspace needs no package.json.
            if locks and (folder in packages or "pnpm-lock.yaml" in locks):
                return self.of_lock(folder / _chosen_node_lock(locks, folder))
        return _install("npm", "node", packages[0], None)

    def has_package_json(self, folder: Path) -> bool:
        """Return whether the folder is a Node package."""
        return PACKAGE_JSON in self._names(folder)

    def of_lock(self, lock: Path) -> Install:
        """Return the install of a file that `is_lock`."""
        if lock.name in _NODE_LOCKS:
            return _install(_NODE_LOCKS[lock.name], "node", lock.parent, lock)
        tool = _PYTHON_LOCKS.get(lock.name, "other")
        # An agent may live in any member of a workspace.
        arguments = ("--all-packages",) if tool == "uv" else ()
        return _install(tool, "python", lock.parent, lock, arguments)

    def of_poetry_project(self, folder: Path) -> Install | None:
        """Return the install of a folder's pyproject.toml, if that is written for Poetry."""
        if pyproject_setting(folder, "tool.poetry") is None:
            return None
        return _install("poetry", "python", folder, None)

    def of_packages(self, paths: list[Path], folder: Path) -> Install:
        """Return the install of requirements files, project files, wheels and package folders."""
        arguments = []
        requirements: list[Path] = []
        others = []
        for path in paths:
            if path.is_dir():
                arguments.append("--editable")
                others += [path / PYPROJECT] if (path / PYPROJECT).is_file() else []
            elif path.name.endswith(ARCHIVE_SUFFIXES):
                others.append(path)
            elif path.name == PYPROJECT:
                arguments.append("--requirements")
                others.append(path)
            else:
                arguments.append("--requirements")
                self._add_with_includes(path, requirements)
            arguments.append(relative_path(path, folder))
        return Install(
            tool="pip",
            language="python",
            folder=folder,
            lock=requirements[0] if requirements else None,
            project_files=(*requirements[1:], *others),
            environment=folder / ".venv",
            arguments=tuple(arguments),
        )

    def _without_python_lock(self, folder: Path) -> Install | None:
        names = self._names(folder)
        usual = [name for name in names if name in _REQUIREMENTS]
        requirements = usual[:1] or [name for name in names if name not in _NAMES]
        if requirements:
            return self.of_packages([folder / name for name in requirements], folder)
        others = [name for name in names if name in _OTHER_PYTHON_LOCKS]
        if others:
            return self.of_lock(folder / others[0])
        if PYPROJECT not in names:
            return None
        poetry = self.of_poetry_project(folder)
        # Many a pyproject.toml holds only the settings of linters.
        if poetry or pyproject_setting(folder, "project") is None:
            return poetry
        return self.of_packages([folder / PYPROJECT], folder)

    def _add_with_includes(self, requirements: Path, files: list[Path]) -> None:
        if requirements in files:
            return
        files.append(requirements)
        for line in whole_lines(read_text(requirements)):
            include = include_in(line, requirements.parent)
            if include is None or not os.path.isfile(include.file):
                continue
            file = real_path(include.file)
            if file.is_relative_to(self.repository):
                self._add_with_includes(file, files)

    def _names(self, folder: Path) -> list[str]:
        """Return the names of the files in a folder that may say what to install, best first."""
        if folder not in self._names_by_folder:
            names = dict.fromkeys([*_NAMES, *_unusual_requirements(folder)])
            present = [name for name in names if os.path.isfile(folder / name)]
            files = [folder / name for name in present]
            ignored = set() if self._sees_ignored else ignored_paths(files, self.repository)
            self.ignored |= ignored
            kept = [name for name in present if folder / name not in ignored]
            self._names_by_folder[folder] = kept
        return self._names_by_folder[folder]


def is_lock(path: Path) -> bool:
    """Return whether the file is a package manager's own lock, which pip could not read."""
    return path.name in (*_PYTHON_LOCKS, *_OTHER_PYTHON_LOCKS, *_NODE_LOCKS)


def _install(
    tool: InstallTool,
    language: Language,
    folder: Path,
    lock: Path | None,
    arguments: tuple[str, ...] = (),
) -> Install:
    project_file = folder / (PYPROJECT if language == "python" else PACKAGE_JSON)
    return Install(
        tool=tool,
        language=language,
        folder=folder,
        lock=lock,
        project_files=(project_file,) if os.path.isfile(project_file) else (),
        environment=folder / (".venv" if language == "python" else "node_modules"),
        arguments=arguments,
    )


def _of_member(top: Install, folder: Path) -> Install | None:
    """Return the install of a lock higher up, if that lock covers the project in `folder`."""
    name = folder.relative_to(top.folder).as_posix()
    project_files = (*top.project_files, folder / PYPROJECT)
    members = pyproject_setting(top.folder, "tool.uv.workspace.members")
    excluded = pyproject_setting(top.folder, "tool.uv.workspace.exclude")
    if top.tool == "uv" and _matches(name, members) and not _matches(name, excluded):
        # Run in a member's folder, uv installs what that member needs.
        return replace(top, folder=folder, project_files=project_files, arguments=())
    path_dependency = rf"""path\s*=\s*["'](\./)?{re.escape(name)}/?["']"""
    is_dependency = re.search(path_dependency, read_text(top.folder / PYPROJECT))
    return replace(top, project_files=project_files) if is_dependency else None


def _matches(name: str, patterns: object) -> bool:
    if not isinstance(patterns, list):
        return False
    return any(fnmatchcase(name, Path(str(pattern)).as_posix()) for pattern in patterns)


def _chosen_node_lock(locks: list[str], folder: Path) -> str:
    """Return the lock of the `packageManager`, where a folder has those of several tools."""
    manager = _PACKAGE_MANAGER.search(read_text(folder / PACKAGE_JSON)) if len(locks) > 1 else None
    if manager is None:
        return locks[0]
    own = [lock for lock in locks if _NODE_LOCKS[lock] == manager[1] or lock.startswith(manager[1])]
    return own[0] if own else locks[0]


def _unusual_requirements(folder: Path) -> list[str]:
    """Return the files in the folder `requirements` that are not plainly for developers alone."""
    files = sorted((folder / "requirements").glob("*.txt"))
    return [f"requirements/{file.name}" for file in files if not _FOR_DEVELOPERS.search(file.stem)]
