"""The diff of a workspace, within the limits of what a trial stores."""

import os
import stat
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.runtime.records.end_state import ChangedFile, EndState
from gatewright.runtime.workspaces.hunks import unified_hunks
from gatewright.runtime.workspaces.snapshot import Change, Snapshot
from gatewright.spec.diagnostics import counted

_MOST_FILES = 200
_MOST_CHARACTERS = 100_000
_MOST_FILE_BYTES = 2**20
_MOST_FILE_LINES = 20_000
# Tools write these of their own accord, and otherwise in each run.
_CACHES = {".git", ".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"}
# The files in these are counted, and not listed.
_PACKAGE_FOLDERS = {".venv", "node_modules", "site-packages"}


class _Content(NamedTuple):
    """One side of a changed file: its text, or what it is if it has none to show."""

    text: str = ""
    instead: str | None = None


def describe_changes(snapshot: Snapshot) -> EndState:
    """Return what the agent changed."""
    changes = []
    package_counts: Counter[str] = Counter()
    for change in snapshot.changes():
        parts = change.path.split("/")
        if _CACHES.intersection(parts):
            continue
        packages = _package_folder(parts)
        if packages:
            package_counts[packages] += 1
        else:
            changes.append(change)

    # A flood of new files must not hide an edit, or a new file near the top.
    changes.sort(key=lambda change: (change.kind == "added", change.path.count("/")))
    files = [_describe_packages(path, count, snapshot) for path, count in package_counts.items()]
    unlisted = max(len(files) + len(changes) - _MOST_FILES, 0)
    del files[_MOST_FILES:]
    files += [_describe(change, snapshot) for change in changes[: _MOST_FILES - len(files)]]
    _share_room(files)
    return EndState(sorted(files, key=lambda file: file.path), unlisted)


def _package_folder(parts: Sequence[str]) -> str | None:
    for index, name in enumerate(parts[:-1]):
        if name in _PACKAGE_FOLDERS:
            return "/".join(parts[: index + 1])
    return None


def _describe_packages(path: str, count: int, snapshot: Snapshot) -> ChangedFile:
    note = f"{counted(count, 'file')} of packages"
    return ChangedFile(
        _as_text(f"{path}/"), "changed" if snapshot.entry(path) else "added", "", note
    )


def _describe(change: Change, snapshot: Snapshot) -> ChangedFile:
    file = ChangedFile(_as_text(change.path), change.kind)
    before = _Content()
    after = _Content()
    entry = snapshot.entry(change.path)
    if entry and change.kind != "added":
        before = _content(entry.status, entry.content, entry.link)
    if change.kind != "removed":
        after = _content_now(snapshot.folder / change.path)

    file.note = after.instead or before.instead
    if file.note:
        return file
    file.diff = unified_hunks(before.text, after.text)
    if not file.diff:
        file.note = "only its mode" if change.kind == "changed" else "empty"
    return file


def _content_now(place: Path) -> _Content:
    try:
        status = place.lstat()
        link = os.readlink(place) if stat.S_ISLNK(status.st_mode) else None
    except OSError:
        return _Content(instead="unreadable")
    return _content(status, place, link)


def _content(status: os.stat_result, place: Path | None, link: str | None) -> _Content:
    """Return what a diff can show of a file. A link is never followed."""
    if link is not None:
        return _Content(f"a link to {_as_text(link)}\n")
    if not stat.S_ISREG(status.st_mode):
        return _Content(instead="not an ordinary file")
    if status.st_size > _MOST_FILE_BYTES:
        return _Content(instead="too large to show")
    try:
        content = place.read_bytes() if place else None
    except OSError:
        content = None
    if content is None:
        return _Content(instead="unreadable")
    if b"\0" in content:
        return _Content(instead="binary")
    if content.count(b"\n") > _MOST_FILE_LINES:
        return _Content(instead="too large to show")
    return _Content(content.decode(errors="backslashreplace"))


def _as_text(name: str) -> str:
    """Return a file's name as text that can be stored, whatever bytes it has."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _share_room(files: Sequence[ChangedFile]) -> None:
    """Cut the longest diffs, so that all fit and no file takes the room of another."""
    room = _MOST_CHARACTERS
    shortest_first = sorted(files, key=lambda file: len(file.diff))
    for index, file in enumerate(shortest_first):
        share = room // (len(files) - index)
        if len(file.diff) > share:
            kept = _whole_words(file.diff[:share])
            file.note = f"{len(file.diff) - len(kept):,} more characters left out"
            file.diff = kept
        room -= len(file.diff)


def _whole_words(start: str) -> str:
    """Drop the last word of a cut text, since a part of a secret might not be found."""
    end = max(start.rfind("\n"), start.rfind(" "), 0)
    return start[:end]
