"""A run on disk: `run.json`, `trials.jsonl`, and a snapshot of what it ran."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from gatewright.compiler.files import make_ignored_folder, write_atomically
from gatewright.runtime.redaction import Redactor
from gatewright.runtime.results import CaseResult, Results
from gatewright.runtime.tally import Behaviour
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

RUN_FILE = "run.json"
# Larger surfaces, such as an index or model weights, are fingerprinted but not copied.
_MOST_SNAPSHOT_BYTES = 10 * 2**20


class Run(Results):
    """The trials of one target on one eval, summed up. They stand beside it in `trials.jsonl`."""

    format: Literal[1]
    id: str
    started: datetime
    finished: bool = Field(description="False while it runs, and after it was cut short.")
    smoke: bool = Field(description="True when it covers less than the full split.")
    seed: int = Field(description="Each trial's seed is derived from this.")
    commit: str | None
    uncommitted_changes: bool
    behaviour: Behaviour
    planned: dict[str, CaseResult] = Field(
        {},
        description="For cases that a gate ran again because they failed, the result without "
        "those reruns, which would bias a mean.",
    )

    def without_reruns(self) -> "Run":
        return self.model_copy(update={"cases": self.cases | self.planned, "planned": {}})


def read_run(file: Path) -> Run:
    try:
        return Run.model_validate_json(file.read_bytes())
    except ValidationError as error:
        message = f"cannot read the run: {error.errors()[0]['msg']}"
        hint = "run the experiment again, or upgrade Gatewright if a newer one stored it"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(file))) from None


def stored_runs(runs_dir: Path) -> Iterator[Run]:
    """Those that finished and can be read."""
    for file in runs_dir.glob(f"*/{RUN_FILE}"):
        with suppress(BadInput):
            if (run := read_run(file)).finished:
                yield run


class RunFolder:
    def __init__(self, runs_dir: Path, name: str) -> None:
        self.started = datetime.now(UTC)
        make_ignored_folder(runs_dir)
        self.path = runs_dir / f"{self.started:%Y%m%d-%H%M%S}-{name}-{secrets.token_hex(3)}"
        self.path.mkdir()
        self._trials = (self.path / "trials.jsonl").open("ab")

    def snapshot(self, files: Iterable[Path], repository: Path, redactor: Redactor) -> None:
        for file in files:
            if file.stat().st_size <= _MOST_SNAPSHOT_BYTES:
                copy = self.path / "snapshot" / file.relative_to(repository)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(redactor.content(file.read_bytes()))

    def append(self, trial: str) -> None:
        self._trials.write(trial.encode() + b"\n")
        self._trials.flush()

    def save(self, run: Run) -> None:
        write_atomically(self.path / RUN_FILE, run.model_dump_json().encode() + b"\n")

    def close(self) -> None:
        self._trials.close()
