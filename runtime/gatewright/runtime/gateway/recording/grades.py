"""The file that keeps, beside a trial's recording, the grades that its real answer earned."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.hidden_values import HiddenValue, KeptGrade, TrialPart

# No id starts with an underscore, so no judge has its recordings here.
_FOLDER = "_grades"


class RecordedGrades(Record):
    """What a replay needs to score a trial without its secrets. Others have no such file."""

    format: Literal[1]
    values: list[HiddenValue]
    digests: dict[TrialPart, str] = Field(
        description="Of each part of the trial, with marks for its secrets. The grades hold "
        "while the parts that their checks read are the same."
    )
    grades: dict[str, KeptGrade] = Field(
        {}, description="By a fingerprint of the check that gave each."
    )


def grades_file(recordings: Path, case: str, trial: int) -> Path:
    """Return the path of one trial's grades."""
    return recording_file(recordings / _FOLDER, case, trial)


def read_grades(file: Path) -> RecordedGrades | None:
    """Return a trial's grades, if it has any. Raises Unavailable if they cannot be read."""
    try:
        return RecordedGrades.model_validate_json(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        return None
    except (OSError, ValidationError, UnicodeDecodeError):
        hint = "restore it, record it again, or upgrade Gatewright if a newer one wrote it"
        raise Unavailable(f"cannot read the recording {_FOLDER}/{file.name}: {hint}") from None


def write_grades(file: Path, grades: RecordedGrades) -> None:
    """Write a trial's grades."""
    text = grades.model_dump_json(indent=2, exclude_defaults=True)
    write_atomically(file, text.encode() + b"\n")
