"""Copies of a repository, from which another version of a target can run."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Install, Plan, Target
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.ignored import note_copy
from gatewright.compiler.repository.interpreter import is_environment
from gatewright.compiler.repository.modules import import_roots
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.setup.interpreter_check import added_folders

_NEVER_COPIED = {".git", ".gatewright", "__pycache__"}
# Outside git, nothing else says what is not the project's own.
_ENVIRONMENTS = {".venv", "venv", "node_modules", ".nox", ".tox"}
BUILD_FOLDERS = ("dist", "build", "target", ".next", ".output")
# An ignored file or folder that is larger than this is not copied.
_MOST_IGNORED_FILES = 5000
_MOST_IGNORED_BYTES = 2**28


class NotBuilt(Exception):
    """An environment cannot be built. The message gives the cause and the remedy."""


@dataclass(frozen=True)
class OtherLocks:
    """The installs that an arm runs on. Its other environments are this checkout's."""

    # The plan of the copy that their files lie in. The arm may run from another.
    plan: Plan
    installs: Sequence[Install]
    # Whether the arm also gets the packages that only this checkout's locks have.
    keeps_added_packages: bool = False


@dataclass(frozen=True)
class RepositoryCopy:
    """A scratch copy of the repository: another commit, or this one with some files replaced."""

    # The plan that was loaded from the copy.
    plan: Plan
    # The file that stands in for each of these while an arm runs. With None, it is absent.
    replaced_files: Mapping[Path, Path | None] = field(default_factory=dict)
    # None stands for those that the arm's target has in the copy.
    locks: OtherLocks | None = None

    @contextmanager
    def files_replaced(self) -> Iterator[None]:
        """Put `replaced_files` in place, and afterwards restore what was there."""
        with ExitStack() as restoring:
            aside = Path(restoring.enter_context(tempfile.TemporaryDirectory(prefix="gatewright-")))
            for number, (file, stand_in) in enumerate(self.replaced_files.items()):
                original = aside / str(number) if os.path.lexists(file) else None
                if original:
                    _replace_file(original, file)
                restoring.callback(_replace_file, file, original)
                _replace_file(file, stand_in)
            yield


class _Contents(NamedTuple):
    """The entries of a repository, by their paths from its top."""

    own: list[Path]
    ignored: list[Path]


def copy_repository(plan: Plan, copy: Path, needed: Iterable[Path]) -> None:
    """Copy the plan's repository, so that what an agent builds or writes stays in the copy.

    Only installed packages and large ignored data are linked, unless they are `needed`.
    """
    note_copy(copy, plan.repository)
    _Copier(plan, copy, set(needed)).copy_work_tree(plan.repository)


class _Copier:
    """Copies the work trees of one repository: its own, and those of its submodules."""

    def __init__(self, plan: Plan, copy: Path, needed: set[Path]) -> None:
        self._top = plan.repository
        self._runs_dir = plan.runs_dir
        self._copy = copy
        self._needed = needed
        self._needed_folders = {folder for file in needed for folder in file.parents}

    def copy_work_tree(self, folder: Path) -> None:
        """Copy what git ignores first, so that a build tool takes each source for newer."""
        contents = _contents(folder)
        for name in contents.ignored:
            self._copy_ignored(folder / name)
        for path in (folder / name for name in contents.own):
            if path.is_symlink():
                self._copy_link(path)
            elif path.is_dir():
                self.copy_work_tree(path)
            elif path.is_file():
                shutil.copy(path, self._place_for(path))

    def _copy_ignored(self, path: Path) -> None:
        twin = self._copy / path.relative_to(self._top)
        is_copied = twin.is_symlink() or twin.is_file() or self._is_behind_a_link(twin)
        if path == self._runs_dir or path.name in _NEVER_COPIED or is_copied:
            return
        is_needed = path in self._needed or path in self._needed_folders or twin.is_dir()
        if path.is_symlink():
            self._copy_link(path)
        elif not is_needed and (kinds.is_of_a_tool(path.name) or is_environment(path)):
            self._place_for(path).symlink_to(path)
        elif not is_needed and _is_large(path):
            # The agent's command makes a build again, and must not do so through a link.
            if path.name not in BUILD_FOLDERS:
                self._place_for(path).symlink_to(path)
        elif path.is_dir():
            self._place_for(path).mkdir(exist_ok=True)
            for entry in path.iterdir():
                self._copy_ignored(entry)
        elif path.is_file() and os.access(path, os.R_OK):
            shutil.copy2(path, self._place_for(path))

    def _copy_link(self, link: Path) -> None:
        """Make the link again. One that stays in the repository then stays in the copy."""
        target = Path(os.path.normpath(link.parent / link.readlink()))
        if target.is_relative_to(self._top):
            target = self._copy / target.relative_to(self._top)
        twin = self._place_for(link)
        if not os.path.lexists(twin):
            twin.symlink_to(os.path.relpath(target, twin.parent))

    def _is_behind_a_link(self, twin: Path) -> bool:
        return any(folder.is_symlink() for folder in twin.parents if self._copy in folder.parents)

    def _place_for(self, path: Path) -> Path:
        twin = self._copy / path.relative_to(self._top)
        twin.parent.mkdir(parents=True, exist_ok=True)
        return twin


def _is_large(path: Path) -> bool:
    files = list(islice(path.rglob("*"), _MOST_IGNORED_FILES + 1)) if path.is_dir() else [path]
    size = sum(file.lstat().st_size for file in files)
    return len(files) > _MOST_IGNORED_FILES or size > _MOST_IGNORED_BYTES


def with_own_code(target: Target, copy: Path, plan: Plan) -> Target:
    """Return the target with the copy's folders first on its `PYTHONPATH`.

    A package that is installed in editable mode would otherwise lead the copy back to the code
    of `plan`.
    """
    copied_folders = _import_folders_in(copy, plan, target)

    def with_python_path(env: dict[str, str]) -> dict[str, str]:
        declared = env.get("PYTHONPATH") or target.settings.env.get("PYTHONPATH")
        inherited = declared or os.getenv("PYTHONPATH")
        folders = [*copied_folders, inherited] if inherited else copied_folders
        return env | {"PYTHONPATH": os.pathsep.join(folders)}

    return target.with_env(with_python_path)


def read_if_present(file: Path) -> bytes | None:
    """Return a file's content, or None if there is no such file."""
    return file.read_bytes() if file.is_file() else None


def _replace_file(file: Path, source: Path | None) -> None:
    """Copy a file or a link with its mode, or remove it for None. It is then newer than a build."""
    file.unlink(missing_ok=True)
    if source is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, file, follow_symlinks=False)


def _contents(top: Path) -> _Contents:
    contents = _Contents(_git_files(top, "-co"), _git_files(top, "-oi", "--directory"))
    if (top / ".git").exists():
        return contents
    for folder, subfolders, files in os.walk(top):
        here = Path(folder).relative_to(top)
        linked = {
            name for name in subfolders if name in _ENVIRONMENTS or Path(folder, name).is_symlink()
        }
        contents.ignored.extend(here / name for name in linked)
        contents.own.extend(here / name for name in files)
        subfolders[:] = [name for name in subfolders if name not in linked | _NEVER_COPIED]
    return contents


def _git_files(top: Path, *options: str) -> list[Path]:
    listing = git(top, "ls-files", "-z", "--exclude-standard", *options) or b""
    names = (Path(os.fsdecode(name)) for name in listing.split(b"\0") if name)
    return [name for name in names if _NEVER_COPIED.isdisjoint(name.parts)]


def _import_folders_in(copy: Path, plan: Plan, target: Target) -> list[str]:
    """Return the copy's counterparts of the repository's folders that Python imports from."""
    inherited = os.getenv("PYTHONPATH", "").split(os.pathsep)
    folders = [Path(entry).resolve() for entry in inherited if entry and "-packages" not in entry]
    # This checkout's environments show the editable installs, also for an arm that has others.
    for part in target.with_interpreter(lambda part: None).parts:
        folders.extend(added_folders(part.find_interpreter(plan.root, plan.repository), plan.root))
    folders.extend(import_roots(plan.root))
    for name in sorted(plan.ci.sources):
        folders.extend(import_roots(plan.repository / name))
    inside = [folder for folder in folders if folder.is_relative_to(plan.repository)]
    counterparts = dict.fromkeys(copy / plan.name(folder) for folder in inside)
    return [str(folder) for folder in counterparts if folder.is_dir()]
