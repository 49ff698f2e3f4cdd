"""The files that a run's trials rest on, as they were. A run keeps them in `files.jsonl`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.runtime.setup.file_log import Role

USED_FILES_NAME = "files.jsonl"

# What is known of a path:
# - `read`: a process opened it, or tried to. The state is its content's fingerprint.
# - `named`: code names it, and may have opened it unseen. So is the state.
# - `setting`: it is a dependency file or an env file. So is the state.
# - `possible`: an untraced program could have read it. The state is a quicker fingerprint.
# - `probe`: a process asked whether it exists. The state is the answer.
# - `list`: a process listed it. The state is the JSON of its entries.
# - `write`: the run itself wrote it.
Use = Literal["read", "named", "setting", "possible", "probe", "list", "write"]
# What is known of the whole run:
# - `untraced`: a program ran whose use of files could not be seen.
# - `surfaces`: the state is a fingerprint of the surfaces without the files that the run wrote.
# - `mixed`: the named file was edited. The state is the number of trials stored before that.
Fact = Literal["untraced", "surfaces", "mixed"]


class FileEntry(NamedTuple):
    """One line of `files.jsonl`."""

    role: Role
    kind: Use | Fact
    name: str = ""
    state: str = ""
    # How many trials had been stored before this use.
    after_trials: int = 0


class LoggedUse(NamedTuple):
    """One line of the log that `hooks.gatewright_files` writes."""

    use: str
    path: str
    stamp: str


@dataclass
class UsedFiles:
    """The files that one run used, and the state in which it found each."""

    states: dict[tuple[Role, Use, str], str] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    untraced: set[Role] = field(default_factory=set)
    surfaces: str | None = None
    # How many of the stored trials came before the first edit, if there was one.
    sound_trials: int | None = None
    # For each path that was read or looked for, how many of the stored trials came before that.
    trials_before: dict[str, int] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "UsedFiles | None":
        """Return the list in a run's folder, or None if an earlier release stored the run."""
        file = folder / USED_FILES_NAME
        if not file.is_file():
            return None
        used_files = cls()
        for line in file.read_bytes().splitlines():
            # A kill may have torn the last line, on which no stored trial rests.
            with suppress(ValueError, TypeError):
                used_files.add(FileEntry(*json.loads(line)))
        return used_files

    def add(self, entry: FileEntry) -> None:
        """Take note of an entry."""
        if entry.kind == "write":
            self.written.add(entry.name)
        elif entry.kind == "untraced":
            self.untraced.add(entry.role)
        elif entry.kind == "surfaces":
            self.surfaces = entry.state
        elif entry.kind == "mixed":
            self.sound_trials = int(entry.state)
        else:
            self.states[entry.role, entry.kind, entry.name] = entry.state
            if entry.kind in ("read", "probe"):
                self.trials_before.setdefault(entry.name, entry.after_trials)

    def is_written(self, name: str) -> bool:
        """Return whether the run wrote the path, or made or replaced a folder above it."""
        while name:
            if name in self.written:
                return True
            name = name.rpartition("/")[0]
        return False

    def names(self, role: Role, *uses: Use) -> set[str]:
        """Return the paths that the agent, or the scorers, used in one of these ways."""
        return {name for each, use, name in self.states if each == role and use in uses}


def parse_log(content: bytes) -> Iterator[LoggedUse]:
    """Yield the whole lines of a part of a log."""
    for line in content.splitlines():
        with suppress(ValueError, TypeError):
            yield LoggedUse(*json.loads(line))
