"""What a gate's run stores so that a later attempt at the same check can continue from it.

All of it is written ahead of the trials that it describes, so a kill loses no finished trial.
"""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.rules.supply import Kind
from gatewright.runtime.dependencies.used_files import USED_FILES_NAME
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import PARTNERS_FOLDER, TRIALS_FILE, read_trials
from gatewright.runtime.records.trial import Trial

ATTEMPT_FILE = "attempt.json"
# Each line has a kind of trial, and for some cases the number from which their trials are of it.
KINDS_FILE = "kinds.jsonl"
PAIR_KINDS: tuple[Kind, ...] = ("suite_pairs", "case_pairs")


class Attempt(Record):
    """One attempt at a statistical check. It is stored once the carried trials are in its run."""

    format: Literal[1]
    check: str = Field(description="A fingerprint of all that it depends on, apart from files.")
    replaces: list[str] = Field(description="The earlier runs that no later attempt needs.")
    first_numbers: dict[str, int] = Field(description="Those from which its own trials start.")
    has_passed: bool = False
    digest: str | None = Field(None, description="Of its trials. Null if it was cut short.")

    @field_validator("first_numbers")
    @classmethod
    def _share_ids(cls, numbers: dict[str, int]) -> dict[str, int]:
        return {sys.intern(case_id): number for case_id, number in numbers.items()}

    def is_own(self, case_id: str, number: int) -> bool:
        """Return whether the attempt ran this trial itself."""
        return number >= self.first_numbers.get(case_id, 0)

    def write(self, folder: Path) -> None:
        """Store the record in its run's folder, or replace it."""
        write_atomically(folder / ATTEMPT_FILE, self.model_dump_json().encode() + b"\n")


def read_attempt(folder: Path) -> Attempt | None:
    """Return the attempt in a run's folder, or None if it has none that can be read."""
    with suppress(OSError, ValueError):
        return Attempt.model_validate_json((folder / ATTEMPT_FILE).read_bytes())
    return None


def open_attempts(folders: Iterable[Path]) -> list[Path]:
    """Return those of these runs that a re-run may continue: not passed, and not replaced."""
    attempts = {folder: read_attempt(folder) for folder in folders}
    replaced = {run_id for attempt in attempts.values() if attempt for run_id in attempt.replaces}
    return [
        folder
        for folder, attempt in attempts.items()
        if attempt and not (attempt.has_passed or folder.name in replaced)
    ]


def carried_partners_file(folder: Path, kind: Kind) -> Path:
    """Return the file with the old agent's side of the pairs that were carried into a run."""
    return folder / PARTNERS_FOLDER / f"carried_{kind}.jsonl"


def carried_partners(folder: Path, kind: Kind) -> Iterator[Trial]:
    """Yield the trials in that file. Raise BadInput if it is damaged."""
    file = carried_partners_file(folder, kind)
    if file.is_file():
        yield from read_trials(file.parent, file.name)


def own_partner_files(folder: Path) -> list[Path]:
    """Return the files with the old agents' trials that an attempt ran itself."""
    return sorted((folder / PARTNERS_FOLDER).glob(f"*/{TRIALS_FILE}"))


def evidence_digest(folder: Path) -> str:
    """Hash all that a later attempt takes from a run, so that it can tell damage."""
    digest = hashlib.sha256()
    files = [folder / name for name in (TRIALS_FILE, KINDS_FILE, USED_FILES_NAME)]
    files += [carried_partners_file(folder, kind) for kind in PAIR_KINDS]
    for file in filter(Path.is_file, [*files, *own_partner_files(folder)]):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def note_kind(folder: Path, kind: Kind, first_numbers: Mapping[str, int]) -> None:
    """Store that the trials of some cases are of this kind, from these numbers on."""
    with (folder / KINDS_FILE).open("a", encoding="utf-8") as file:
        file.write(json.dumps([kind, first_numbers]) + "\n")
