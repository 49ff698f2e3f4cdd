"""The resolving of the Project's `ci.dependencies`, which add to what is found or replace it."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Install
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.repository.project_files import ARCHIVE_SUFFIXES, PYPROJECT
from gatewright.compiler.resolving.lock_files import LockFinder, is_lock
from gatewright.spec.ci import Dependency
from gatewright.spec.diagnostics import Code

# The options with which each tool is given a group and an extra.
_OPTIONS = {
    "uv": ("--group", "--extra"),
    "poetry": ("--with", "--extras"),
    "pip": ("--group", "--extra"),
}


class NamedInstalls:
    """What `ci.dependencies` names."""

    def __init__(self, root: Path, finder: LockFinder, may_search: bool) -> None:
        # Whether what is not named may be looked for.
        self.may_search = may_search
        # The locks that are named, or whose pyproject.toml is, with no environment.
        self.locks: list[Install] = []
        self._root = root
        self._finder = finder
        self._locks_by_environment: dict[Path, Install] = {}
        # The rest goes to `uv pip install`. None stands for the project's own environment.
        self._packages: dict[Path | None, list[Path]] = defaultdict(list)
        self._options: dict[Path | None, list[str]] = defaultdict(list)

    @property
    def has_project_lists(self) -> bool:
        """Return whether anything is named that only the project's own environment gets."""
        return not all(map(self._is_package, self._packages[None]))

    @property
    def environments(self) -> list[Path]:
        """Return the virtual environments that entries name."""
        return [*self._locks_by_environment, *filter(None, self._packages)]

    def leave_to_its_agent(self, found: Install) -> None:
        """Keep a project out of the other environments, since an agent's own is built from it."""
        own = (found.folder, *found.files[:1])
        self._packages[None] = [path for path in self._packages[None] if path not in own]

    def add(self, written: str | Dependency, place: Place, paths: Paths) -> None:
        """Take in one entry, and report it if it is faulty."""
        entry = Dependency(path=written) if isinstance(written, str) else written
        path_place = place if isinstance(written, str) else place / "path"
        path = installable_path(entry.path, path_place, paths)
        if path is None:
            return
        environment = None
        if entry.environment:
            environment = _environment_path(entry.environment, place / "environment", paths)
        _check_names(entry, place, paths)
        lock = self._lock_of(path)
        if (entry.groups or entry.extras) and not _has_groups(path, lock):
            hint = "give them to a uv.lock, a poetry.lock or a pyproject.toml"
            message = f"`{entry.path}` has no groups or extras"
            paths.problems.error(Code.UNUSED_KEY, place, message, hint)
            return
        for file in (lock or self._finder.of_packages([path], self._root)).files:
            paths.named.add(file.relative_to(paths.repository).as_posix())
        if lock is None:
            self._packages[environment].append(path)
            self._options[environment] += _options(entry, "pip")
            return
        lock = replace(lock, arguments=(*lock.arguments, *_options(entry, lock.tool)))
        if environment and lock.language == "python":
            self._locks_by_environment[environment] = lock
        else:
            self.locks.append(lock)

    def fill(self, environment: Path, found: Install | None, is_default: bool) -> list[Install]:
        """Return the installs of a virtual environment, given what the search found for it."""
        packages = list(self._packages.get(environment, []))
        options = list(self._options.get(environment, []))
        if is_default and (not packages or environment == self._root / ".venv"):
            packages += self._packages[None]
            options += self._options[None]
        else:
            # A pack is of use to every agent.
            packages += [path for path in self._packages[None] if self._is_package(path)]
        if found and self._replaces(packages, found, environment):
            found = None
        if found:
            found = next((named for named in self.locks if named.files == found.files), found)
        first = self._locks_by_environment.get(environment, found)

        installs = [first] if first else []
        if packages:
            rest = self._finder.of_packages(packages, self._root)
            arguments = (*rest.arguments, *options)
            installs.append(replace(rest, arguments=arguments, is_addition=first is not None))
        return [replace(install, environment=environment) for install in installs]

    def _is_package(self, path: Path) -> bool:
        """Return whether a path is one package, and neither a list of them nor the project."""
        return path.name.endswith(ARCHIVE_SUFFIXES) or (path.is_dir() and path != self._root)

    def _replaces(self, packages: list[Path], found: Install, environment: Path) -> bool:
        """Return whether the named packages take the place of what was found, or add to it."""
        if found.lock is None and found.folder in packages:
            return True
        is_locked = found.tool in ("uv", "poetry") and found.lock is not None
        # A lock keeps its own environment, unless it belongs to some project further up.
        is_above = found.folder in self._root.parents
        is_singled_out = environment in self._packages and environment != found.environment
        if is_locked and not is_above and not is_singled_out:
            return False
        return any(path.is_file() and not self._is_package(path) for path in packages)

    def _lock_of(self, path: Path) -> Install | None:
        """Return the install of a lock, or of a pyproject.toml that has one or is Poetry's."""
        if is_lock(path):
            return self._finder.of_lock(path)
        if path.name != PYPROJECT:
            return None
        return self._finder.python_lock(path.parent) or self._finder.of_poetry_project(path.parent)


def installable_path(written: str, place: Place, paths: Paths) -> Path | None:
    """Return a file or folder that can be written into a workflow, or report why it is none."""
    if _has_expression(written, place, paths):
        return None
    return paths.existing(written, place, folders=True)


def _environment_path(written: str, place: Place, paths: Paths) -> Path | None:
    """Return a virtual environment's folder, which is no file of the project's."""
    if _has_expression(written, place, paths):
        return None
    path = Path(os.path.normpath(paths.folder / written))
    if paths.repository not in path.parents or not written.isprintable():
        message = f"`{written}` is not a folder within the repository"
        paths.problems.error(Code.OUTSIDE_REPOSITORY, place, message, "write one like `crew/.venv`")
        return None
    return path


def _has_expression(written: str, place: Place, paths: Paths) -> bool:
    if "${{" in written:
        hint = "write a plain path"
        paths.problems.error(Code.BAD_VALUE, place, "GitHub would evaluate `${{` here", hint)
    return "${{" in written


def _check_names(entry: Dependency, place: Place, paths: Paths) -> None:
    for key, names in (("groups", entry.groups), ("extras", entry.extras)):
        for index, name in enumerate(names):
            if not re.fullmatch(r"\w[\w.-]*", name):
                message = "this is no name of a group or an extra"
                hint = "use letters, digits and `._-`"
                paths.problems.error(Code.BAD_VALUE, place / key / index, message, hint)


def _has_groups(path: Path, lock: Install | None) -> bool:
    return lock.tool in _OPTIONS if lock else path.name == PYPROJECT


def _options(entry: Dependency, tool: str) -> list[str]:
    if tool not in _OPTIONS:
        return []
    group_option, extra_option = _OPTIONS[tool]
    groups = [f"{group_option}={group}" for group in entry.groups]
    return groups + [f"{extra_option}={extra}" for extra in entry.extras]
