"""Copies of a repository, from which another version of a target can run."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Install, Plan, Target
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.ignored import note_copy
from gatewright.compiler.repository.modules import import_roots
from gatewright.runtime.setup.interpreter_check import added_folders

_NEVER_COPIED = {".git", ".gatewright", "__pycache__"}
# Outside git, nothing else says what is not the project's own.
_ENVIRONMENTS = {".venv", "venv", "node_modules", ".nox", ".tox"}
_NEW_FILE_MODE = 0o644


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
    # What files of the copy hold while an arm runs from it. None means that the file is absent.
    replaced_files: Mapping[Path, bytes | None] = field(default_factory=dict)
    # None stands for those that the arm's target has in the copy.
    locks: OtherLocks | None = None

    @contextmanager
    def files_replaced(self) -> Iterator[None]:
        """Put `replaced_files` in place, and afterwards restore what was there."""
        originals = {file: read_if_present(file) for file in self.replaced_files}
        try:
            for file, content in self.replaced_files.items():
                replace_file(file, content)
            yield
        finally:
            for file, content in originals.items():
                replace_file(file, content)


class _Contents(NamedTuple):
    """The entries of a repository, by their paths from its top."""

    own: list[Path]
    ignored: list[Path]


def copy_repository(plan: Plan, copy: Path, needed: Iterable[Path]) -> None:
    """Copy the plan's repository. What git ignores is only linked, unless it is `needed`."""
    top = plan.repository
    note_copy(copy, top)
    contents = _contents(top)
    needed_names = {file.relative_to(top) for file in needed}
    for name in needed_names.union(contents.own):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if (top / name).is_file():
            shutil.copy(top / name, copy / name)

    # The repository's own entries that are still missing are submodules and links to folders.
    for name in contents.own + contents.ignored:
        original = top / name
        link = copy / name
        # A linked folder of runs would count as outside the copy.
        if original.exists() and not link.exists() and original != plan.runs_dir:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(original)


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


def replace_file(file: Path, content: bytes | None) -> None:
    """Write a file of a copy, or remove it for None. Nothing is written through a link."""
    mode = file.stat().st_mode if file.is_file() else _NEW_FILE_MODE
    file.unlink(missing_ok=True)
    if content is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(mode)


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
