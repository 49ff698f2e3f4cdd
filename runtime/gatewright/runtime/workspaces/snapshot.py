"""What a workspace held before the agent began, to compare it with and to restore it from."""

import filecmp
import os
import shutil
import stat
import time
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gatewright.runtime.records.end_state import ChangeKind
from gatewright.runtime.setup.timing import FILE_CLOCK_TICK_SECONDS
from gatewright.runtime.workspaces import trees


class Entry(NamedTuple):
    """One file, link or folder, as it was."""

    status: os.stat_result
    # Where the content of a file is kept.
    kept_at: str | None = None
    # Where a link led.
    link: str | None = None

    @property
    def content(self) -> Path | None:
        """Return the file that holds the content, if that could be read."""
        return Path(self.kept_at) if self.kept_at else None


class Change(NamedTuple):
    """A file or a link that is no longer as it was."""

    path: str
    kind: ChangeKind


class Snapshot:
    """A workspace after its set-up."""

    def __init__(self, folder: Path, store: Path, fixture: Path | None = None) -> None:
        """Note what a folder holds, and copy its files into the folder `store`.

        A file with the size and the time that it has in the folder `fixture` needs no copy.
        """
        self.folder = folder
        self._store = store
        self._fixture = fixture
        self._entries: dict[str, Entry] = {}
        for path, status in trees.walk(folder):
            self._entries[path] = self._note(path, status)
        self._taken = time.time()

    @property
    def paths(self) -> Collection[str]:
        """Return the paths of all that was there, folders too."""
        return self._entries.keys()

    def entry(self, path: str) -> Entry | None:
        """Return what was at a path, if anything was."""
        return self._entries.get(path)

    def changes(self) -> list[Change]:
        """Return the files and links that differ now, in the order of their paths."""
        before = _without_folders({path: entry.status for path, entry in self._entries.items()})
        after = _without_folders(dict(trees.walk(self.folder)))
        changes = [Change(path, "removed") for path in before.keys() - after.keys()]
        for path, status in after.items():
            if path not in before:
                changes.append(Change(path, "added"))
            elif self._differs(path, status):
                changes.append(Change(path, "changed"))
        return sorted(changes)

    def restore(self, path: str) -> None:
        """Put a file or a whole folder back as it was. One that was not there is removed."""
        path = str(PurePosixPath(path))
        trees.remove(self.folder, path)
        if path not in self._entries:
            return
        self._put_back(path)
        if stat.S_ISDIR(self._entries[path].status.st_mode):
            for inner in self._entries:
                if inner.startswith(f"{path}/"):
                    self._put_back(inner)

    def _note(self, path: str, status: os.stat_result) -> Entry:
        place = f"{self.folder}/{path}"
        if stat.S_ISLNK(status.st_mode):
            return Entry(status, link=os.readlink(place))
        if not stat.S_ISREG(status.st_mode):
            return Entry(status)
        original = f"{self._fixture}/{path}"
        if self._fixture and _is_copy_of(original, status):
            return Entry(status, original)
        copy = f"{self._store}/{len(self._entries)}"
        try:
            shutil.copyfile(place, copy)
        except (PermissionError, FileNotFoundError):
            return Entry(status)
        return Entry(status, copy)

    def _differs(self, path: str, now: os.stat_result) -> bool:
        entry = self._entries[path]
        was = entry.status
        # A file that changes twice within one tick may keep its timestamps.
        is_settled = was.st_ctime < self._taken - FILE_CLOCK_TICK_SECONDS
        if is_settled and _stamps(was) == _stamps(now):
            return False
        if _kind_of(was) != _kind_of(now) or was.st_size != now.st_size:
            return True
        try:
            if entry.link is not None:
                return entry.link != os.readlink(self.folder / path)
            if entry.content:
                return not filecmp.cmp(entry.content, self.folder / path, shallow=False)
        except OSError:
            return True
        return _stamps(was) != _stamps(now)

    def _put_back(self, path: str) -> None:
        entry = self._entries[path]
        if stat.S_ISDIR(entry.status.st_mode):
            trees.make_folder(self.folder, path)
        elif entry.link is not None:
            trees.clear_place(self.folder, path).symlink_to(entry.link)
        elif entry.content:
            trees.put_file(self.folder, path, entry.content)
            (self.folder / path).chmod(stat.S_IMODE(entry.status.st_mode))


def _without_folders(statuses: dict[str, os.stat_result]) -> dict[str, os.stat_result]:
    return {path: status for path, status in statuses.items() if not stat.S_ISDIR(status.st_mode)}


def _is_copy_of(source: str, status: os.stat_result) -> bool:
    try:
        original = os.stat(source)
    except OSError:
        return False
    return original.st_size == status.st_size and original.st_mtime_ns == status.st_mtime_ns


def _stamps(status: os.stat_result) -> tuple[int, ...]:
    """Return what any change of a file moves, even one that sets its time back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _kind_of(status: os.stat_result) -> int:
    """Return the kind of a file, and whether it can be run."""
    return stat.S_IFMT(status.st_mode) | (status.st_mode & stat.S_IXUSR)
