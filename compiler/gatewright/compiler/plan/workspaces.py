"""The resolved workspace of a case."""

from pathlib import Path
from typing import NamedTuple


class WorkspacePlan(NamedTuple):
    """What each trial's working folder starts as."""

    # The folder that it is a copy of. None for one that starts empty.
    fixture: Path | None = None
