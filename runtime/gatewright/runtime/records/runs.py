"""A run on disk: `run.json`, `trials.jsonl`, and a snapshot of what it ran."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from pydantic import Field, ValidationError

from gatewright.compiler.repository.files import make_ignored_folder, write_atomically
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.results import CaseResult, Results, significant
from gatewright.runtime.records.tally import Behaviour
from gatewright.runtime.records.trial import Record, Trial, read_trial
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, counted
from gatewright.spec.gate import Mode

R = TypeVar("R", bound=Record)

RUN_FILE, TRIALS_FILE = "run.json", "trials.jsonl"

# Larger surfaces, such as an index or model weights, are fingerprinted but not copied.
_MOST_SNAPSHOT_BYTES = 10 * 2**20


class Shard(NamedTuple):
    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def part_of(self, ids: Collection[str]) -> list[str]:
        if self.of > len(ids):
            message = f"{self.of} shards are too many for {counted(len(ids), 'case')}"
            raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "use fewer shards"))
        return sorted(ids)[self.number - 1 :: self.of]


class Spent(Record):
    """By the trials that this run paid for. Null where one of them did not say."""

    tokens: int | None = 0
    cost: float | None = 0

    @classmethod
    def of(cls, tokens: float | None, cost: float | None, is_free: bool) -> "Spent":
        if is_free:
            return cls()
        return cls(
            tokens=None if tokens is None else round(tokens),
            cost=None if cost is None else significant(cost),
        )


class Run(Results):
    """The trials of one target on one eval, summed up. They stand beside it in `trials.jsonl`."""

    format: Literal[1]
    id: str
    purpose: str = Field(
        description="`run`, `rescore`, `gate:ID` or `baseline:ID`. Any other is in aid of "
        "something else: `control:ID`, `audit:ID`, `blame`, `variants` or `experiment:ID`."
    )
    arm: str | None = Field(None, description="What an experiment changed in the target.")
    started: datetime
    finished: bool = Field(description="False while it runs, and after it was cut short.")
    smoke: bool = Field(description="True when it covers less than the full split.")
    shard: Shard | None = None
    mode: Mode
    recorded: bool = False
    seed: int = Field(description="Each trial's seed is derived from this.")
    first_trials: dict[str, int] = Field(
        {}, description="The numbers that cases' trials start from, where that is not 0."
    )
    environment: str = Field("", description="A fingerprint of the `required_env` values.")
    oracle: list[str] = Field([], description="What a workload knew that a real one would not.")
    commit: str | None
    uncommitted_changes: bool
    draws_on: list[str] = Field([], description="The runs that it resumes, merges or rescores.")
    reused: int = Field(0, description="Trials taken from those.")
    spent: Spent = Field(default_factory=Spent, description="By the agent.")
    helpers_spent: dict[str, Spent] = Field(
        {}, description="By the `judge`, and by the model that plays the `user`."
    )
    behaviour: Behaviour = Field(default_factory=Behaviour)
    planned: dict[str, CaseResult] = Field(
        {},
        description="For cases that a gate ran again because they failed, the result without "
        "those reruns, which would bias a mean.",
    )

    @property
    def is_aid(self) -> bool:
        """Whether it is of something other than the target as its files describe it."""
        return self.purpose.partition(":")[0] not in ("run", "rescore", "gate", "baseline")

    def without_reruns(self) -> "Run":
        return self.model_copy(update={"cases": self.cases | self.planned, "planned": {}})


def read_run(file: Path) -> Run:
    return read_stored(file, Run)


def read_stored(file: Path, model: type[R]) -> R:
    try:
        return model.model_validate_json(file.read_bytes())
    except ValidationError as error:
        message = f"cannot read the run: {error.errors()[0]['msg']}"
        hint = "run it again, or upgrade Gatewright if a newer one stored it"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(file))) from None


def stored_trials(folder: Path) -> Iterator[Trial]:
    """Of a run that has finished."""
    with (folder / TRIALS_FILE).open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                yield read_trial(line)
            except ValidationError:
                where, hint = Location(folder / TRIALS_FILE, number), "run it again"
                raise BadInput(
                    Diagnostic(Code.BAD_RUN, "cannot read this trial", hint, where)
                ) from None


def find_runs(files: Iterable[Path]) -> Iterator[tuple[Path, Run]]:
    """The folder and run of each file that can be read."""
    for file in files:
        with suppress(BadInput):
            yield file.parent, read_run(file)


def finished_runs(runs_dir: Path) -> Iterator[Run]:
    return (run for _, run in find_runs(runs_dir.glob(f"*/{RUN_FILE}")) if run.finished)


class RunFolder:
    def __init__(self, runs_dir: Path, id: str) -> None:
        make_ignored_folder(runs_dir)
        self.path = runs_dir / id
        make_ignored_folder(self.path)
        self._trials = (self.path / TRIALS_FILE).open("ab", buffering=0)

    def snapshot(self, files: Iterable[Path], repository: Path, redactor: Redactor) -> None:
        for file in files:
            if not file.name.startswith(".env") and file.stat().st_size <= _MOST_SNAPSHOT_BYTES:
                copy = self.path / "snapshot" / file.relative_to(repository)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(redactor.content(file.read_bytes()))

    def append(self, trial: bytes) -> None:
        line = trial + b"\n"
        while line:
            line = line[self._trials.write(line) :]

    def save(self, run: Run) -> None:
        write_atomically(self.path / RUN_FILE, run.model_dump_json().encode() + b"\n")

    def close(self) -> None:
        self._trials.close()
