"""What is looked at in a workspace once the agent has ended."""

from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.fixture_files import Fixture


class Inspection(NamedTuple):
    """A command to run or a file to read, for a check. It says nothing of what is expected."""

    # A fingerprint of all that decides what it sees. The check finds its observation by this.
    key: str
    # Whether the check reads the file's text, or the command's standard output.
    reads_text: bool = False
    # The path of the file in the workspace. A command has none.
    file: str | None = None

    # The rest is only for a command. Its words and variables may hold placeholders.
    run: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    secrets: tuple[str, ...] = ()
    timeout_seconds: float = 0
    # The folder whose contents are copied over the workspace first. No agent may read it.
    hidden_folder: Path | None = None
    hidden: Fixture | None = None
    # Paths and patterns in the workspace.
    restore: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    # What `{project}` stands for. It stays the same when an older version of the agent is run.
    project: Path = Path()
    # What the command names through `{project}`, with the modules that those import.
    project_files: tuple[Path, ...] = ()
    # The scripts that it names there, apart from the agent's own.
    scripts: tuple[Path, ...] = ()

    @property
    def private_paths(self) -> list[Path]:
        """Return what no agent may read."""
        return [self.hidden_folder, *self.scripts] if self.hidden_folder else list(self.scripts)

    @property
    def hidden_files(self) -> list[str]:
        """Return the paths in the workspace of the files that are copied over it."""
        entries = self.hidden.entries if self.hidden else ()
        return [entry.name for entry in entries if entry.kind != "folder"]
