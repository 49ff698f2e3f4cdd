"""The files of a workspace before the agent began, and after it has ended."""

import os
import re
import stat
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from gatewright.runtime.records.end_state import ChangeKind
from gatewright.runtime.workspaces import trees
from gatewright.runtime.workspaces.snapshot import Snapshot

_LARGEST_SOURCE_BYTES = 2**20
_TOP_MODULE = re.compile(r"(\w+)(?:/__(?:init|main)__)?(?:\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd))?")
_INSTALLED_FOLDERS = {"node_modules", "site-packages"}


class AgentWork:
    """What the agent did to a workspace, as it stood before any check ran."""

    def __init__(self, snapshot: Snapshot, task: str) -> None:
        # All that the agent was asked, as text.
        self.task = task
        self.snapshot = snapshot
        self.folder = snapshot.folder
        self.changes: dict[str, ChangeKind] = dict(snapshot.changes())
        # Those that are neither installed nor in a hidden folder.
        self.source_changes = {path: kind for path, kind in self.changes.items() if is_source(path)}

    def text_before(self, path: str) -> str | None:
        """Return the text that a file had after the set-up, or None if there was no such file."""
        entry = self.snapshot.entry(path)
        return source_text(entry.content) if entry and entry.content else None

    def text_now(self, path: str) -> str | None:
        """Return the text of a file, or None if there is none or a link leads to it."""
        return source_text(self.folder / path) if trees.status_of(self.folder, path) else None


def source_text(file: Path) -> str | None:
    """Return the text of a plain file, unless it is too large to be code or settings."""
    try:
        status = os.lstat(file)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SOURCE_BYTES:
            return file.read_text("utf-8-sig", "replace")
    except OSError:
        pass
    return None


def is_source(path: str) -> bool:
    """Return whether a path lies where test runners look: in no hidden or installed folder."""
    folders = path.split("/")[:-1]
    return not any(name.startswith(".") or name in _INSTALLED_FOLDERS for name in folders)


def top_module_at(path: str) -> str | None:
    """Return the name under which Python would import a file from the top of the workspace.

    A name with no suffix may be that of a link to a package.
    """
    module = _TOP_MODULE.fullmatch(path)
    return module[1] if module else None


def with_parents(path: str) -> list[str]:
    """Return a path, and each folder of the workspace that it lies in."""
    return [path, *map(str, PurePosixPath(path).parents[:-1])]


def matches(path: str, pattern: str) -> bool:
    """Return whether a pattern names a path. Its `*` may stand for several folders."""
    patterns = (pattern, pattern.replace("**/", ""))
    return path == pattern or any(fnmatchcase(path, each) for each in patterns)
