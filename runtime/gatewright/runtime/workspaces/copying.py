"""Copy a fixture into a workspace, with its modes and times. No link is followed.

The owner may always write a copy, since git does not keep that right and no fingerprint has it.
"""

import os
import re
import shutil
import stat
import threading
from pathlib import Path

from gatewright.compiler.repository.fixture_files import (
    Fixture,
    FixtureEntry,
    SizeCheck,
    fingerprint_file,
    link_target,
    names_in,
    stamp_of,
)
from gatewright.runtime.workspaces import trees

_GIT = ".git"
_WORK_TREE_SETTING = re.compile(rb"(?im)^[ \t]*worktree[ \t]*=.*\n?")


class FixtureChanged(Exception):
    """A file is no longer as it was fingerprinted. The message is its path."""


class FixtureCopy:
    """The copying of one fixture, over whatever an earlier one has put into the workspace."""

    def __init__(self, fixture: Fixture, workspace: Path, is_stopped: threading.Event) -> None:
        self._fixture = fixture
        self._workspace = workspace
        self._is_stopped = is_stopped
        self._is_over_another = any(workspace.iterdir())
        self._size = SizeCheck()

    def run(self) -> None:
        """Copy it all. Raises OSError, TooLarge and FixtureChanged."""
        for entry in self._fixture.entries:
            self._copy_entry(entry)
        for name in self._fixture.extras:
            self._copy_extra(name)

    def _copy_entry(self, entry: FixtureEntry) -> None:
        source = f"{self._fixture.folder}/{entry.name}"
        if entry.kind == "link":
            os.symlink(entry.content, self._free_place(entry.name))
            return
        try:
            status = os.lstat(source)
        except FileNotFoundError:
            raise FixtureChanged(source) from None
        if entry.kind == "folder":
            self._make_folder(entry.name, status)
        elif _is_unchanged(source, status, entry):
            self._copy_file(source, entry.name, status)
        else:
            raise FixtureChanged(source)

    def _copy_extra(self, name: str) -> None:
        source = self._fixture.folder / name
        if not os.path.lexists(source):
            return
        if source.name != _GIT:
            self._copy_tree(self._fixture.folder, name, "")
            return
        git_folder = _own_git_folder(source, self._fixture.repository)
        if git_folder:
            self._make_folder(name, git_folder.stat())
            for inner in names_in(git_folder, ""):
                self._copy_tree(git_folder, inner, f"{name}/")
            _forget_work_tree(self._workspace / name / "config")

    def _copy_tree(self, top: Path, start: str, prefix: str) -> None:
        """Copy all at and below the path `start` in `top`, to that path behind a prefix."""
        pending = [start]
        while pending:
            name = pending.pop()
            source = f"{top}/{name}"
            status = os.lstat(source)
            if stat.S_ISDIR(status.st_mode):
                self._make_folder(prefix + name, status)
                pending.extend(names_in(top, f"{name}/"))
            elif stat.S_ISLNK(status.st_mode):
                target = link_target(top, name, self._fixture.repository)
                if target:
                    os.symlink(target, self._free_place(prefix + name))
            # A file named `.git` would lead git to a repository outside.
            elif stat.S_ISREG(status.st_mode) and os.path.basename(name) != _GIT:
                self._copy_file(source, prefix + name, status)

    def _make_folder(self, name: str, status: os.stat_result) -> None:
        self._size.add(status)
        place = f"{self._workspace}/{name}"
        if self._is_over_another:
            trees.make_folder(self._workspace, name)
        else:
            os.mkdir(place)
        os.chmod(place, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)

    def _copy_file(self, source: str, name: str, status: os.stat_result) -> None:
        if self._is_stopped.is_set():
            raise InterruptedError
        self._size.add(status)
        place = self._free_place(name)
        _copy_content(source, place)
        os.chmod(place, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _free_place(self, name: str) -> str:
        if self._is_over_another:
            return str(trees.clear_place(self._workspace, name))
        return f"{self._workspace}/{name}"


def _copy_content(source: str, place: str) -> None:
    """Copy to a new file. Most files are small, and `shutil.copyfile` would double their cost."""
    with open(source, "rb", buffering=0) as original, open(place, "xb") as copy:
        shutil.copyfileobj(original, copy)


def _is_unchanged(source: str, status: os.stat_result, entry: FixtureEntry) -> bool:
    if not stat.S_ISREG(status.st_mode):
        return False
    return stamp_of(status) == entry.stamp or fingerprint_file(Path(source)) == entry.content


def _own_git_folder(dot_git: Path, repository: Path) -> Path | None:
    """Return the history of a fixture that is a clone or a submodule. A linked tree has none."""
    folder = dot_git
    if dot_git.is_file():
        named = os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir:").strip()
        folder = dot_git.parent / named
    folder = Path(os.path.realpath(folder))
    is_whole = (folder / "HEAD").is_file() and not (folder / "commondir").exists()
    return folder if is_whole and folder != repository / _GIT else None


def _forget_work_tree(config: Path) -> None:
    """Remove the setting by which a submodule's git works on the files in the checkout."""
    if config.is_file() and not config.is_symlink():
        content = config.read_bytes()
        if _WORK_TREE_SETTING.search(content):
            config.write_bytes(_WORK_TREE_SETTING.sub(b"", content))
