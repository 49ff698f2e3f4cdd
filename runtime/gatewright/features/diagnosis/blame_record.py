"""The record of `diagnose --blame`, which is kept with the run."""

from pathlib import Path
from typing import Literal

from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.differences import Difference
from gatewright.output.hiding import hidden_json
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import read_stored

_FILE = "blame.json"


class Reversal(Record):
    """What came of putting one surface back as it was."""

    surface: str
    state: Literal["at fault", "cleared", "unknown"]
    # Where its old form came from, or why it could not be tried.
    note: str
    # On the broken cases, against the target with nothing reverted.
    score: Difference | None = None
    mended_cases: list[str] = []


class Blame(Record):
    """The changed surfaces of a run, each reverted alone."""

    format: Literal[1] = 1
    at_fault: list[str]
    message: str
    is_unknown: bool = False
    cases: list[str] = []
    trials: int = 0
    reversals: list[Reversal] = []


def read_blame(run_folder: Path) -> Blame | None:
    """Return the blame that is kept with a run, or None if the run has not been blamed."""
    file = run_folder / _FILE
    return read_stored(file, Blame) if file.is_file() else None


def write_blame(run_folder: Path, blame: Blame) -> None:
    """Keep the blame with its run."""
    write_atomically(run_folder / _FILE, hidden_json(blame.model_dump_json()).encode() + b"\n")
