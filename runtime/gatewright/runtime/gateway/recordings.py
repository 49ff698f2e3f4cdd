"""The files in which a trial's model calls are recorded."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue, ValidationError

from gatewright.compiler.plan import Target
from gatewright.runtime.records.base import Record
from gatewright.spec.fingerprint import fingerprint


class RecordedCall(Record):
    node: str | None = Field(None, description="The node of a workload that made it.")
    path: str
    request: dict[str, JsonValue]
    fresh: list[str] = Field(
        [],
        description="The values in the request that a replay may have others for: the date and "
        "time of the run, and the ids and scratch paths that it made.",
    )
    given: list[str] = Field(
        [], description="Those dates and times of the run that the case or the agent held too."
    )
    status: int = 200
    response: JsonValue = Field(description="The body: parsed if it is JSON, and else its text.")


class Recording(Record):
    """The model calls of one trial, by node and then as they ended. Headers are never kept."""

    format: Literal[1]
    case: str
    trial: int
    variables: list[str] | None = Field(
        None,
        description="The names of the keys to models, and of Azure's endpoint, that were set. A "
        "replay sets them to a dummy.",
    )
    inputs: str | None = Field(
        None,
        description="A fingerprint of what the case gave the agent, where calls hold fresh ids. "
        "Once it changes, those must match too.",
    )
    calls: list[RecordedCall]


def recordings_folder(root: Path, target: Target, eval: str) -> Path:
    variant = f"@{_file_name(target.prompt_variant)}" if target.prompt_variant else ""
    variant += f"@{_file_name(target.arm)}" if target.arm else ""
    return root / "recordings" / f"{target.id}{variant}" / eval


def recording_file(folder: Path, case: str, trial: int) -> Path:
    return folder / f"{_file_name(case)}.{trial}.json"


def recorded_trials(folder: Path) -> int:
    """The most that any case has."""
    numbers = (file.stem.rpartition(".")[2] for file in folder.glob("*.json"))
    return max((int(number) + 1 for number in numbers if number.isdecimal()), default=0)


def recorded_variables(folder: Path) -> list[str] | None:
    """Return the `variables` of the first recording in a folder, if it has any."""
    for file in sorted(folder.glob("*.json"))[:1]:
        # Its own trial reports a file that cannot be read.
        with suppress(OSError, ValidationError, UnicodeDecodeError):
            names = Recording.model_validate_json(file.read_text("utf-8-sig")).variables
            return names and [name for name in names if re.fullmatch(r"\w+", name)]
    return None


def _file_name(name: str) -> str:
    """The name itself where every file system keeps it apart from others."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:48]}~{fingerprint(name)[:8]}"
