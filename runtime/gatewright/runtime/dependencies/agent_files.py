"""The files in which a running agent may keep things for itself, in the project or elsewhere.

Python processes log what they use. For any other program, the times of the project's files tell.
"""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from gatewright.compiler.repository.git import git
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.used_files import parse_log
from gatewright.runtime.hooks.gatewright_files import runs_hooks
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE
from gatewright.runtime.setup.file_log import log_file
from gatewright.runtime.setup.run_setup import RunSetup

# These bound the search.
_MOST_ENTRIES = 10_000
_MOST_FILES = 1000
_MOST_BYTES = 2**24
# How Gatewright's own temporary folders begin, which hold requests and workspaces.
_SCRATCH = f"{os.sep}gatewright-"


class AgentFiles:
    """What the agent's processes have done with files since the run began."""

    def __init__(self, setup: RunSetup) -> None:
        self.started = time.time()
        self._setup = setup
        self._log = log_file(setup.run_folder, setup.role) if setup.run_folder else None
        self._log_offset = 0
        command = setup.target.settings.command
        self._is_untraced = self._log is None or bool(command and not runs_hooks(command))
        # The paths that a process asked after or opened before any wrote them.
        self._looked_up: dict[str, None] = {}
        self._read: set[str] = set()
        self._written: set[str] = set()

    def kept(self) -> list[str]:
        """Return the files that the agent has written in this run, and may look things up in."""
        self._read_log()
        files = [file for file in self._looked_up if file in self._written]
        if self._is_untraced:
            files += self._project_files()
        written = [file for file in dict.fromkeys(files) if self._is_new(file)]
        # Someone else may have edited one of the project's own files.
        own = [file for file in written if file in self._written or file not in self._tracked]
        return own[:_MOST_FILES]

    def inherited(self) -> list[str]:
        """Return the older files of the project that the agent has read, and that git lacks."""
        self._read_log()
        inside = os.path.join(self._setup.root, "")
        read = [file for file in self._read if file.startswith(inside) and not kinds.is_code(file)]
        older = [file for file in read if os.path.isfile(file) and not self._is_new(file)]
        return sorted(file for file in older if file not in self._tracked)[:_MOST_FILES]

    def read(self) -> set[str]:
        """Return the files that the agent's processes have logged as read."""
        self._read_log()
        return self._read

    def was_read(self, file: str) -> bool:
        """Return whether the agent has read a file. Call `watch` first for one that is older."""
        self._read_log()
        if file in self._read:
            return True
        with suppress(OSError):
            status = os.stat(file)
            return self._is_untraced and status.st_atime_ns > status.st_mtime_ns
        return False

    def watch(self, file: str) -> None:
        """Set a file's time of access back, after which the system notes the next one."""
        if self._is_untraced:
            with suppress(OSError):
                written = os.stat(file).st_mtime_ns
                os.utime(file, ns=(written, written))

    def _read_log(self) -> None:
        if self._log is None:
            return
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(self._log_offset)
            whole_lines = log.read().rpartition(b"\n")[0]
            self._log_offset += len(whole_lines)
            for use, path, _ in parse_log(whole_lines):
                self._take_in(use, path)

    def _take_in(self, use: str, path: str) -> None:
        if use == "spawn":
            self._is_untraced = True
        if _SCRATCH in path.removeprefix(str(self._setup.root)):
            return
        if use in ("probe", "read", "update") and path not in self._written:
            self._looked_up[path] = None
        if use in ("read", "update"):
            self._read.add(path)
        if use in ("write", "update"):
            self._written.add(path)

    def _is_new(self, file: str) -> bool:
        with suppress(OSError):
            return os.path.isfile(file) and self.started <= os.path.getmtime(file) <= time.time()
        return False

    def _project_files(self) -> Iterator[str]:
        """Yield the files of the project, those of the upper folders first."""
        pending = deque([str(self._setup.root)])
        entries_left = _MOST_ENTRIES
        while pending:
            with suppress(OSError), os.scandir(pending.popleft()) as listing:
                for entry in listing:
                    entries_left -= 1
                    if not entries_left:
                        return
                    if not entry.is_dir(follow_symlinks=False):
                        yield entry.path
                    elif not self._is_skipped(entry):
                        pending.append(entry.path)

    def _is_skipped(self, folder: os.DirEntry[str]) -> bool:
        """Return whether a folder is a tool's, or is where Gatewright itself stores answers."""
        if kinds.is_of_a_tool(folder.name) or folder.path == str(self._setup.recordings):
            return True
        return all(os.path.exists(f"{folder.path}/{file}") for file in (RUN_FILE, TRIALS_FILE))

    @cached_property
    def _tracked(self) -> set[str]:
        root = self._setup.root
        names = (git(root, "ls-files", "-z") or b"").split(b"\0")
        own = [*(root / os.fsdecode(name) for name in names), *self._setup.target.files]
        return {str(file) for file in own}


def read_unnoticed(file: str) -> bytes:
    """Return the start of a file, and leave its time of access as it was."""
    no_access_time = getattr(os, "O_NOATIME", 0)
    try:
        before = os.stat(file)
        with open(os.open(file, os.O_RDONLY | no_access_time), "rb") as stream:
            content = stream.read(_MOST_BYTES)
        if not no_access_time:
            os.utime(file, ns=(before.st_atime_ns, os.stat(file).st_mtime_ns))
    except OSError:
        return b""
    return content
