"""A program that is about to be started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.runtime.worker.parent.process import ChildProcess


@dataclass(frozen=True)
class Launch:
    """A command with its working folder and variables, and what it needs if it is confined."""

    command: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    # The folders that it may change.
    writable: Sequence[Path] = ()
    # Further files and folders that it has to read.
    readable: Sequence[Path] = ()
    # The ports on this machine's loopback that it has to reach.
    ports: Sequence[int] = ()
    # The port on which it is to be reached from this machine's loopback.
    served_port: int | None = None

    async def start(self, process: ChildProcess) -> None:
        """Start it. Raises OSError if the program cannot start, and Unavailable if a sandbox."""
        await process.start(self.command, self.folder, self.env)

    def exit_status(self, process: ChildProcess) -> int:
        """Return how it ended, once the process has exited. A signal gives a negative number."""
        return process.exited.result()
