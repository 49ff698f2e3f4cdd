"""Where a run's processes log the files that they use."""

from pathlib import Path
from typing import Literal

# Whose code a process runs. Tools, attachments and servers count as the agent.
Role = Literal["agent", "scorer"]
ROLES: tuple[Role, ...] = ("agent", "scorer")


def log_file(run_folder: Path, role: Role) -> Path:
    """Return the log of the agent's processes, or the scorers'. It goes when the run ends."""
    return run_folder / f"{role}_files.log"
