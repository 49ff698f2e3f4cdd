"""A run on disk: `run.json`, `trials.jsonl`, and a snapshot of what it ran."""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from pydantic import Field, ValidationError

from gatewright.compiler.repository.files import make_ignored_folder, write_atomically
from gatewright.compiler.repository.ignored import ignored_files
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.long_json import Batched, codec_of, lazy_dump, stored_line
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.repeated_texts import PackedTrials
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.survey import SurveyedCases
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, counted
from gatewright.spec.models import Mode

_RecordT = TypeVar("_RecordT", bound=Record)

RUN_FILE = "run.json"
TRIALS_FILE = "trials.jsonl"
SNAPSHOT_FOLDER = "snapshot"
# Holds what the refresh of an incremental gate has recorded.
RECORDINGS_FOLDER = "recordings"
# Holds the runs that went on side by side with this one.
PARTNERS_FOLDER = "paired"

# Larger surfaces, such as an index or model weights, are fingerprinted but not copied.
_MAX_SNAPSHOT_BYTES = 10 * 2**20
# The purposes of runs that measure the target as its files describe it.
_MEASURING_PURPOSES = ("run", "rescore", "gate", "baseline")


class Shard(NamedTuple):
    """One of several parts that an eval's cases are split into, counted from 1."""

    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def select_cases(self, ids: Collection[str]) -> list[str]:
        """Return the ids of this shard's cases. The sorted ids are dealt to the shards in turn."""
        if self.of > len(ids):
            message = f"{self.of} shards are too many for {counted(len(ids), 'case')}"
            raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "use fewer shards"))
        return sorted(ids)[self.number - 1 :: self.of]


class Spent(Record):
    """What the trials that this run paid for used. A figure is null if one of them did not say."""

    tokens: int | None = 0
    cost: float | None = 0

    @classmethod
    def of(cls, tokens: float | None, cost: float | None, is_free: bool) -> "Spent":
        """Round the totals for storing. A free run, such as a replay, has spent nothing."""
        if is_free:
            return cls()
        return cls(
            tokens=None if tokens is None else round(tokens),
            cost=None if cost is None else round_significant(cost),
        )


class Run(Results):
    """The trials of one target on one eval, summed up. They stand beside it in `trials.jsonl`."""

    left_out_at_default = (
        *Results.left_out_at_default,
        "carried",
        "edited_files",
        "interpreters",
        "out_of_sync",
        "survey",
    )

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
    interpreters: list[UsedInterpreter] = Field(
        [], description="The Pythons that the target and the project's scorers ran under."
    )
    oracle: list[str] = Field([], description="What a workload knew that a real one would not.")
    commit: str | None
    uncommitted_changes: bool
    draws_on: list[str] = Field([], description="The runs that it resumes, merges or rescores.")
    edited_files: list[str] = Field(
        [],
        description="Files of the target, the scorers or the manifests that changed as it ran.",
    )
    out_of_sync: str | None = Field(
        None, description="How the installed packages differed from those of the locks."
    )
    reused: int = Field(0, description="Trials taken from those.")
    carried: dict[str, int] = Field(
        {}, description="How many of each case's first trials earlier attempts at a check ran."
    )
    survey: SurveyedCases | None = Field(
        None, description="What an incremental check found in its replays, by the id of each case."
    )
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
    def is_auxiliary(self) -> bool:
        """Return whether it ran something other than the target as its files describe it."""
        kind = self.purpose.partition(":")[0]
        return kind not in _MEASURING_PURPOSES

    @property
    def is_paid_for(self) -> bool:
        """Return whether its model calls cost money: it is live, or it makes recordings."""
        return self.mode == "live" or self.recorded

    @property
    def is_incremental(self) -> bool:
        """Return whether it is a check that began by replaying the baseline's trials."""
        return self.survey is not None

    def replays_of(self, case_id: str) -> int:
        """Return how many of a case's first trials are those replays. Carried ones come next."""
        return len(self.survey[case_id].replays) if self.survey else 0

    def is_partly_touched(self, case_id: str) -> bool:
        """Return whether a case's trials stand for only some recordings, as no fresh one does."""
        return self.survey[case_id].is_partly_touched if self.survey else False

    def without_reruns(self) -> "Run":
        """Return the run with only the trials that were planned, whose means are unbiased."""
        return self.model_copy(update={"cases": self.cases | self.planned, "planned": {}})


def partner_folder(folder: Path, run_id: str) -> Path:
    """Return the folder of a run that went on side by side with the one in `folder`."""
    # The id may come from a bundle, and must not lead out of it.
    return folder / PARTNERS_FOLDER / Path(run_id).name


def read_run(file: Path) -> Run:
    """Read a `run.json`. Raise BadInput if it is not a run."""
    return read_stored(file, Run)


def read_run_outline(file: Path) -> Run:
    """Read a `run.json` for all but the results of its cases, which a long one then lacks."""
    return read_stored(file, Run, without=("cases", "planned"))


def read_stored(file: Path, model: type[_RecordT], without: Collection[str] = ()) -> _RecordT:
    """Read one of the JSON files of a run's folder. Raise BadInput if it does not fit the model.

    The mappings that `without` names may be left empty.
    """
    from gatewright.runtime.records.long_json_reader import read_long

    try:
        with file.open("rb") as stream:
            return read_long(stream, model, without) or model.model_validate_json(stream.read())
    except ValidationError as error:
        message = f"cannot read the run: {error.errors()[0]['msg']}"
        hint = "run it again, or upgrade Gatewright if a newer one stored it"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(file))) from None


def read_trials(folder: Path, name: str = TRIALS_FILE) -> Iterator[Trial]:
    """Yield the trials of a finished run. Raise BadInput at a line that is not a whole trial."""
    file = folder / name
    packed = PackedTrials(file)
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                yield packed.read(line)
            except ValidationError:
                raise unreadable_trial(file, number) from None


def unreadable_trial(file: Path, line: int) -> BadInput:
    """Return the error for a line, counted from 1, that is not a whole trial."""
    location = Location(file, line)
    return BadInput(Diagnostic(Code.BAD_RUN, "cannot read this trial", "run it again", location))


def find_runs(
    files: Iterable[Path], read: Callable[[Path], Run] = read_run
) -> Iterator[tuple[Path, Run]]:
    """Yield the folder and the run of each `run.json`, and skip those that cannot be read."""
    for file in files:
        try:
            run = read(file)
        except BadInput:
            continue
        yield file.parent, run


def latest_first(
    files: Iterable[Path], is_wanted: Callable[[Run], bool]
) -> Iterator[tuple[Path, Run]]:
    """Yield the folders and the runs that are wanted, and read each whole only in its turn.

    `is_wanted` is asked without the results of a run's cases.
    """
    outlines = [stored for stored in find_runs(files, read_run_outline) if is_wanted(stored[1])]
    outlines.sort(key=lambda stored: stored[1].started, reverse=True)
    return find_runs(folder / RUN_FILE for folder, _ in outlines)


def latest_runs(
    runs_dir: Path, target_id: str, eval_id: str, is_wanted: Callable[[Run], bool]
) -> Iterator[tuple[Path, Run]]:
    """Return `latest_first` of the runs that are named after a target and an eval."""
    return latest_first(runs_dir.glob(f"*-{target_id}-{eval_id}-*/{RUN_FILE}"), is_wanted)


def finished_runs(runs_dir: Path, read: Callable[[Path], Run] = read_run) -> Iterator[Run]:
    """Yield the stored runs that were not cut short, in no particular order."""
    for _, run in find_runs(runs_dir.glob(f"*/{RUN_FILE}"), read):
        if run.finished:
            yield run


class RunFolder:
    """The folder that a run writes to while it goes on. Git ignores it."""

    def __init__(self, runs_dir: Path, id: str) -> None:
        make_ignored_folder(runs_dir)
        self.path = runs_dir / id
        make_ignored_folder(self.path)
        # Without a buffer, a run that is killed loses none of its finished trials.
        self._trials = (self.path / TRIALS_FILE).open("ab", buffering=0)

    def snapshot(self, files: Collection[Path], repository: Path, redactor: Redactor) -> None:
        """Copy the target's files, with secrets hidden. Leave out private files and large ones."""
        for file in set(files) - ignored_files(files, repository):
            if file.name.startswith(".env") or file.stat().st_size > _MAX_SNAPSHOT_BYTES:
                continue
            copy = self.path / SNAPSHOT_FOLDER / file.relative_to(repository)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(redactor.content(file.read_bytes()))

    def hide_in_snapshot(self, redactor: Redactor) -> None:
        """Hide the secrets that came to light after the snapshot was taken."""
        for copy in filter(Path.is_file, (self.path / SNAPSHOT_FOLDER).rglob("*")):
            content = copy.read_bytes()
            if redactor.may_be_in(content):
                copy.write_bytes(redactor.content(content))

    def append(self, trial: bytes) -> None:
        """Add the JSON of one trial as a line of `trials.jsonl`."""
        unwritten = trial + b"\n"
        # An unbuffered file may take only a part of what it is given.
        while unwritten:
            written = self._trials.write(unwritten)
            unwritten = unwritten[written:]

    def save(self, run: Run) -> None:
        """Write `run.json`, or replace it."""
        document = lazy_dump(run)
        if isinstance(document["cases"], Batched):
            # Straight to JSON, which takes half the time.
            document["cases"] = Batched(run.cases, codec_of(dict[str, CaseResult]).dump_json)
        write_atomically(self.path / RUN_FILE, stored_line(document))

    def close(self) -> None:
        """Close the file of trials."""
        self._trials.close()
