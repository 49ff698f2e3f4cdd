"""A program that is about to be started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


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
