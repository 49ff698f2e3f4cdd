"""List the stored runs."""

from datetime import datetime
from pathlib import Path

from gatewright.gates.stored.judged import read_judged
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import RUN_FILE, Run, find_runs
from gatewright.runtime.records.trial import Source
from gatewright.spec.diagnostics import BadInput


class ListedRun(Record):
    """A stored run, as `artifacts list` describes it."""

    id: str
    folder: str
    purpose: str
    target: str
    eval: str
    started: datetime
    finished: bool
    smoke: bool
    source: Source
    trials: int
    score: float | None
    # The verdict that a gate stored with it, if there is one that can be read.
    verdict: Verdict | None
    # The size of all the files in its folder.
    bytes: int
    # The runs that it resumes, merges or rescores.
    draws_on: list[str]


class RunListing(Record):
    """What `artifacts list --json` prints."""

    runs: list[ListedRun]


def list_runs(runs_dir: Path) -> list[ListedRun]:
    """Return the runs in a folder, the latest first."""
    runs = [listed_run(folder, run) for folder, run in find_runs(runs_dir.glob(f"*/{RUN_FILE}"))]
    return sorted(runs, key=lambda run: run.started, reverse=True)


def listed_run(folder: Path, run: Run) -> ListedRun:
    """Describe the run that is stored in a folder."""
    return ListedRun(
        id=run.id,
        folder=str(folder),
        purpose=run.purpose,
        target=run.target,
        eval=run.eval,
        started=run.started,
        finished=run.finished,
        smoke=run.smoke,
        source=run.source,
        trials=run.summary.trials,
        score=run.summary.score,
        verdict=_stored_verdict(folder),
        bytes=sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()),
        draws_on=run.draws_on,
    )


def _stored_verdict(folder: Path) -> Verdict | None:
    try:
        judged = read_judged(folder)
    except BadInput:
        return None
    return judged.result.verdict if judged else None
