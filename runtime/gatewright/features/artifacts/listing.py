"""List and prune the stored runs."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.gates.baselines.baseline import read_replaceable_baseline
from gatewright.gates.stored.judged import read_judged
from gatewright.gates.stored.lookup import run_behind
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE, find_runs
from gatewright.runtime.records.trial import Source
from gatewright.spec.diagnostics import BadInput

# A run that has not finished, and has written this recently, may still be going.
_STILL_GOING = timedelta(days=1)


class Artifact(Record):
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
    verdict: Verdict | None
    bytes: int
    draws_on: list[str]


def artifacts(runs_dir: Path) -> list[Artifact]:
    """The latest first."""
    return sorted(_artifacts(runs_dir), key=lambda each: each.started, reverse=True)


def _artifacts(runs_dir: Path) -> Iterator[Artifact]:
    for folder, run in find_runs(runs_dir.glob(f"*/{RUN_FILE}")):
        verdict = None
        with suppress(BadInput):
            verdict = judged.result.verdict if (judged := read_judged(folder)) else None
        yield Artifact(
            **run.model_dump(include=Artifact.model_fields.keys() & type(run).model_fields.keys()),
            folder=str(folder),
            trials=run.summary.trials,
            score=run.summary.score,
            verdict=verdict,
            bytes=sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()),
        )


def prunable(plan: Plan, runs_dir: Path, keep: int, days: float) -> list[Artifact]:
    """Never the run behind a baseline, one that may still be going, or those that it resumes."""
    every, now = artifacts(runs_dir), datetime.now(UTC)
    baselines = filter(
        None, (read_replaceable_baseline(gate.baseline_file) for gate in plan.gates.values())
    )
    behind = {folder.name for each in baselines if (folder := run_behind(runs_dir, each))}

    def is_going(each: Artifact) -> bool:
        file = Path(each.folder, TRIALS_FILE)
        written = (
            datetime.fromtimestamp(file.stat().st_mtime, UTC) if file.exists() else each.started
        )
        return not each.finished and now - written < _STILL_GOING

    kept = [
        each
        for place, each in enumerate(every)
        if place < keep
        or now - each.started < timedelta(days)
        or each.id in behind
        or is_going(each)
    ]
    needed = {id for each in kept for id in (each.id, *(each.draws_on * (not each.finished)))}
    return [each for each in every if each.id not in needed]


def prune(found: Sequence[Artifact]) -> None:
    for each in found:
        folder = Path(each.folder)
        folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)
