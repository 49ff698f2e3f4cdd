"""The record of `diagnose --blame`, which is kept with the run."""

from pathlib import Path
from typing import Literal

from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.cause_result import Edit
from gatewright.gates.differences import Difference
from gatewright.output.hiding import hidden_json
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.runs import read_stored

_FILE = "blame.json"


class Reversal(SparseRecord):
    """What came of putting back one surface, or another file under the name `file:PATH`."""

    left_out_at_default = ("files", "together", "is_partial")

    surface: str
    state: Literal["at fault", "cleared", "unknown"]
    # Where its old form came from, or why it could not be tried.
    note: str
    # On the broken cases, against the target with nothing reverted.
    score: Difference | None = None
    mended_cases: list[str] = []
    # The changed files that hold it, from the repository's root.
    files: list[str] = []
    # The others that had to be put back with it.
    together: list[str] = []
    # Whether the mended cases still fall short of what they were.
    is_partial: bool = False


class Blame(SparseRecord):
    """Which of the edits under a run broke its cases."""

    left_out_at_default = ("suspects", "edits")

    format: Literal[1] = 1
    at_fault: list[str]
    message: str
    is_unknown: bool = False
    cases: list[str] = []
    trials: int = 0
    # How many edits were searched. Of many, `reversals` has only those that the search led to.
    suspects: int = 0
    reversals: list[Reversal] = []
    # The first files at fault, with their changed lines if those are few.
    edits: list[Edit] = []


def read_blame(run_folder: Path) -> Blame | None:
    """Return the blame that is kept with a run, or None if the run has not been blamed."""
    file = run_folder / _FILE
    return read_stored(file, Blame) if file.is_file() else None


def write_blame(run_folder: Path, blame: Blame) -> None:
    """Keep the blame with its run."""
    write_atomically(run_folder / _FILE, hidden_json(blame.model_dump_json()).encode() + b"\n")
