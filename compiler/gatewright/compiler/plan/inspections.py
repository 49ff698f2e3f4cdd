"""What is looked at in a workspace once the agent has ended."""

from pathlib import Path
from typing import NamedTuple


class Inspection(NamedTuple):
    """A command to run or a file to read, for a check. It says nothing of what is expected."""

    # The folder whose contents are copied over the workspace first. No agent may read it.
    hidden_folder: Path | None = None
