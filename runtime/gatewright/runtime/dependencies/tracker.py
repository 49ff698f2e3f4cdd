"""Follow the files that a run uses while it goes on, and notice when one of them is edited."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from gatewright.compiler.plan import Target
from gatewright.compiler.repository.git import is_committed
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.edits import WatchedFiles
from gatewright.runtime.dependencies.references import FileReferences, literal_files
from gatewright.runtime.dependencies.tree import ABSENT, PRESENT
from gatewright.runtime.dependencies.used_files import (
    USED_FILES_NAME,
    FileEntry,
    LoggedUse,
    Use,
    UsedFiles,
    parse_log,
)
from gatewright.runtime.setup.file_log import ROLES, Role, log_file
from gatewright.spec.fingerprint import fingerprint

# Between looks at all files, this many times as long passes as the last look took.
_PAUSE_FACTOR = 50
_LONGEST_PATH = 500
# Only an old agent logs these, for the check that it shares no code with the change.
_FOR_THE_GUARD = ("load", "installed", "connect", "listen", "model")


class FileTracker:
    """The files of one run. Each is listed before any trial that rests on it is stored."""

    def __init__(
        self, declared: DeclaredFiles, folder: Path, is_reusable: bool, hide: Callable[[str], str]
    ) -> None:
        """Begin to track. `hide` takes the secrets out of a text.

        Only a run whose trials can be reused lists all that an untraced program may have read.
        """
        self.used_files = UsedFiles()
        # The files that someone else changed during the run.
        self.edited: set[str] = set()
        self.declared = declared
        self._tree = declared.tree
        self._folder = folder
        self._is_reusable = is_reusable
        self._hide = hide
        self._started_ns = time.time_ns()
        self._entries_file = (folder / USED_FILES_NAME).open("ab")
        self._logs: dict[Role, IO[bytes]] = {
            role: log_file(folder, role).open("a+b", buffering=0) for role in ROLES
        }
        self._unread = dict.fromkeys(ROLES, b"")
        self._watched = WatchedFiles(declared.tree)
        self._inside = os.path.join(declared.tree.plan.repository, "")
        # Files that were opened for reading and writing, and paths that were given to programs.
        self._updatable: set[str] = set()
        self._passed: set[str] = set()
        # Files that were saved after the run began, and before they were first read.
        self._saved_late: set[str] = set()
        self._references: dict[Role, FileReferences] = {}
        self._has_commands = any(map(_starts_a_command, declared.target.parts))
        self._has_heard_a_process = False
        self._trials_stored = 0
        self._sound_trials = 0
        self._next_look = 0.0
        self._watch_declared_files()

    @property
    def is_mixed(self) -> bool:
        """Return whether trials from now on are of another agent, or scorer, than earlier ones."""
        return self.used_files.sound_trials is not None

    def adopt(self, earlier: UsedFiles) -> None:
        """Take over what the reused trials of an earlier run rest on."""
        for name in earlier.written:
            self._note_written(name)
        for role, use, name in earlier.states:
            if use in ("read", "probe", "list"):
                self._note(role, use, name)
        for role in earlier.untraced:
            self.note_untraced(role)

    def note_untraced(self, role: Role) -> None:
        """Note that a program runs whose use of files cannot be seen."""
        if role in self.used_files.untraced:
            return
        self._append(FileEntry(role, "untraced"))
        declared = self.declared
        read = self.used_files.names(role, "read")
        if role == "agent":
            references = declared.references(read, self._passed)
        else:
            sources = read | declared.scorer_code
            references = FileReferences(self._tree, sources, self._passed, declared.all_files)
        self._references[role] = references
        for name in filter(references.may_read, declared.all_files):
            self._note_unseen(role, name, references)

    def before_storing(self, trials_stored: int) -> None:
        """Bring the list of used files up to date, ahead of one more trial."""
        self._trials_stored = trials_stored
        self._read_logs()
        self.look_if_due(trials_stored, trials_stored + 1)

    def look_if_due(self, trials_stored: int, trials_ended: int) -> None:
        """Look for edits, unless the latest look was too recent for what it cost."""
        self._trials_stored = trials_stored
        if time.monotonic() >= self._next_look and not self.is_mixed:
            began = time.monotonic()
            self._look(trials_ended)
            self._next_look = began + _PAUSE_FACTOR * (time.monotonic() - began)
        self._entries_file.flush()

    def finish(self, trials_stored: int, has_run: bool) -> None:
        """Take a last look at the files. `has_run` is false if every trial was reused."""
        self._read_logs()
        if has_run and self._has_commands and not self._has_heard_a_process:
            self.note_untraced("agent")
        self._look(trials_stored)
        for name in self.declared.instructions.intersection(self.used_files.written):
            # A run may write its code again, as long as that stays the same.
            if self._tree.raw_content(name) != self._instructions[name]:
                self.edited.add(name)
        self._entries_file.flush()

    def close(self, trials_stored: int) -> None:
        """Note what the run's processes wrote as they ended, and remove their logs."""
        try:
            self._read_logs()
            self._look(trials_stored)
        finally:
            for role, log in self._logs.items():
                log.close()
                log_file(self._folder, role).unlink(missing_ok=True)
            self._entries_file.close()

    def _watch_declared_files(self) -> None:
        declared = self.declared
        tree = self._tree
        for name in declared.surface_files | declared.scorer_code | declared.manifests:
            self._watched.add(name)
        self._instructions = {name: tree.raw_content(name) for name in declared.instructions}
        for name in declared.settings:
            self._append(FileEntry("agent", "setting", name, tree.content(name)))
            # A command such as `uv run` may bring a lock file up to date.
            if "lock" not in name.rpartition("/")[2]:
                self._watched.add(name)
        for name in literal_files(tree, declared.surfaces.files):
            self._note("agent", "named", name)
        for name in literal_files(tree, map(tree.path, declared.scorer_code)):
            self._note("scorer", "named", name)
        if declared.starts_untraced_programs:
            self.note_untraced("agent")

    def _read_logs(self) -> None:
        for role, log in self._logs.items():
            content = log.read()
            if content:
                whole, _, self._unread[role] = (self._unread[role] + content).rpartition(b"\n")
                self._take_in(role, parse_log(whole))

    def _take_in(self, role: Role, lines: Iterable[LoggedUse]) -> None:
        has_spawned = False
        for use, path, stamp in lines:
            if use == "start":
                self._has_heard_a_process |= role == "agent"
            elif use == "spawn":
                has_spawned = True
            elif use not in _FOR_THE_GUARD and f"{path}{os.sep}".startswith(self._inside):
                self._take_in_use(role, use, self._tree.name(path), stamp)
        if has_spawned:
            self.note_untraced(role)

    def _take_in_use(self, role: Role, use: str, name: str, stamp: str) -> None:
        # A program may take any text for a path, to see whether it is one.
        has_control_characters = min(name) < " "
        is_path = (
            not has_control_characters and len(name) <= _LONGEST_PATH and self._hide(name) == name
        )
        if not is_path or self._tree.is_excluded(name):
            return
        if use == "write":
            # To write into a folder that was there is not to write all that it holds.
            if not (stamp and self._tree.path(name).is_dir()):
                self._note_written(name)
        elif use == "pass":
            self._passed.add(name)
            if self._tree.path(name).is_file():
                self._note(role, "named", name, stamp)
        elif use == "probe":
            # An env file counts by its variables, and one with only keys is as good as none.
            if not self._tree.is_env_file(name):
                self._note(role, "probe", name, stamp)
        elif use == "list":
            self._note(role, "list", name, stamp)
        else:
            if use == "update":
                self._updatable.add(name)
            if name not in self._watched and _changed_ns(stamp) > self._started_ns:
                self._saved_late.add(name)
            self._watched.note_read(name, stamp)
            self._note(role, "read", name, stamp)

    def _note(self, role: Role, use: Use, name: str, stamp: str | None = None) -> None:
        """Enter the first use of a path, and watch it. `stamp` is the one that its user saw."""
        if (role, use, name) in self.used_files.states or name in self.used_files.written:
            return
        tree = self._tree
        stamp = self._watched.stamp(name) if stamp is None else stamp
        if use == "list":
            state = json.dumps(tree.entries(name))
        elif not stamp:
            state = ABSENT
        elif use == "probe":
            state = PRESENT
        elif name in self._instructions:
            # The fingerprints of the surfaces and the scorers stand for it.
            return
        else:
            state = tree.raw_content(name) if use == "possible" else tree.content(name)
        self._append(FileEntry(role, use, name, state, self._trials_stored))
        if use not in ("list", "probe") and not tree.path(name).is_dir():
            self._watched.add(name, stamp, state if use == "possible" else None)

    def _note_unseen(self, role: Role, name: str, references: FileReferences) -> None:
        """Enter a file that an untraced program may read."""
        if name in self._watched and name in self.declared.surface_files:
            return
        is_code = kinds.is_code(name)
        is_new = _changed_ns(self._watched.stamp(name)) > self._started_ns
        if is_new and not is_code and name not in self._watched:
            self._note_written(name)
        elif references.names(name) and not references.is_output(name):
            if is_new:
                # The next look then finds the edit that came before this one.
                self._watched.add(name, stamp="")
            self._note(role, "named", name)
        elif role == "agent" and self._is_reusable:
            is_entered = name in self.declared.settings
            if not (is_entered or kinds.is_report(self._tree.path(name))):
                self._note(role, "possible", name)

    def _note_written(self, name: str) -> None:
        if name in self.used_files.written:
            return
        self._append(FileEntry("agent", "write", name))
        if name not in self.declared.surface_files:
            return
        # If another surface has gone, that is an edit, and the next look finds it.
        with suppress(OSError):
            surfaces = self.declared.surfaces_without(self.used_files.is_written)
            self._append(FileEntry("agent", "surfaces", state=fingerprint(surfaces)))

    def _look(self, trials: int) -> None:
        """Compare the watched files with their stamps. `trials` have ended before this look."""
        self._read_logs()
        changed = self._watched.take_changed()
        changed += [name for name in self._updatable if self._has_unsaved_pages(name)]
        listings = self._changed_listings()
        # A process logs a write before it makes it, so the logs are read after the files.
        self._read_logs()
        for name in changed:
            self._judge_change(name)
        for name in listings:
            self._judge_new_entry(name)
        while self._saved_late:
            self._judge_late_save(self._saved_late.pop())
        mixing = sorted(self.edited - self.declared.manifests)
        if not mixing:
            self._sound_trials = trials
        elif not self.is_mixed:
            self._append(FileEntry("agent", "mixed", mixing[0], str(self._sound_trials)))

    def _judge_change(self, name: str) -> None:
        """Put a change down to the run itself, or else to an edit."""
        if self.used_files.is_written(name):
            return
        if name in self._updatable or self._is_written_unseen(name):
            self._updatable.discard(name)
            self._note_written(name)
        elif (
            self._is_known_input(name) or ("agent", "possible", name) not in self.used_files.states
        ):
            self.edited.add(name)

    def _judge_late_save(self, name: str) -> None:
        """Take a late save of code for an edit, unless it may be the run's or is as committed."""
        may_be_ours = self.used_files.is_written(name) or self._references
        if kinds.is_code(name) and not (may_be_ours or is_committed(self._tree.path(name))):
            self.edited.add(name)

    def _judge_new_entry(self, name: str) -> None:
        """Do the same for a path that has come into a listed folder, or gone from it."""
        is_ours = any(self.used_files.is_written(each) for each in (name, name.rpartition("-")[0]))
        if is_ours or self._is_written_unseen(name) or kinds.is_report(self._tree.path(name)):
            self._note_written(name)
        else:
            self.edited.add(name)

    def _is_written_unseen(self, name: str) -> bool:
        """Return whether an untraced program, or a native library, probably wrote a file."""
        if any(references.writes(name) for references in self._references.values()):
            return True
        declared = self.declared
        is_declared = name in self._instructions or name in declared.manifests | declared.settings
        if is_declared or kinds.is_code(name):
            return False
        if kinds.is_log(name) or not self._is_known_input(name):
            return bool(self._references) or kinds.is_log(name) or self._is_named(name)
        if kinds.is_data_store(name):
            return not any((role, "read", name) in self.used_files.states for role in ROLES)
        return bool(self._references and self._tree.ignored([name]))

    def _is_known_input(self, name: str) -> bool:
        """Return whether the file is declared, was read, or is named by an untraced program."""
        if name in self.declared.surface_files:
            return True
        uses: tuple[Use, ...] = ("read", "named") if self._references else ("read",)
        return any((role, use, name) in self.used_files.states for role in ROLES for use in uses)

    def _is_named(self, name: str) -> bool:
        return any((role, "named", name) in self.used_files.states for role in ROLES)

    def _changed_listings(self) -> set[str]:
        """Return the paths that have come into listed folders, or gone from them."""
        changed: set[str] = set()
        for (_, use, name), state in self.used_files.states.items():
            if use == "list" and not self.used_files.is_written(name):
                changed |= set(json.loads(state)).symmetric_difference(self._tree.entries(name))
        return changed - self.used_files.written

    def _has_unsaved_pages(self, name: str) -> bool:
        """Return whether a database has changes that SQLite still keeps in a file beside it."""
        size = self._watched.stamp(f"{name}-wal").partition(":")[0]
        return size not in ("", "0")

    def _append(self, entry: FileEntry) -> None:
        self.used_files.add(entry)
        self._entries_file.write(json.dumps(entry).encode() + b"\n")


def _changed_ns(stamp: str) -> int:
    return int(stamp.rpartition(":")[2] or 0)


def _starts_a_command(part: Target) -> bool:
    """Return whether it is a command, or a coding agent that starts one of the project's."""
    if part.settings.program and any(server.command for server in part.enabled("mcp")):
        return True
    return bool(part.settings.command)
