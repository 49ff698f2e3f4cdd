"""The choices that a command makes for a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gatewright.runtime.records.runs import Run, Shard
from gatewright.runtime.running.progress import Progress
from gatewright.runtime.setup.run_setup import Checkout
from gatewright.spec.budget import Budget
from gatewright.spec.models import Mode


@dataclass(frozen=True)
class RunSettings:
    """How to run. None leaves the choice to the manifests."""

    # `run`, `gate:ID` or `baseline:ID`. Trials are reused only for the same purpose.
    purpose: str = "run"
    mode: Mode | None = None
    record: bool = False
    # Whether to record into the run's own folder, and leave the project's recordings alone.
    records_in_run: bool = False
    # The folder to replay and record, where that is not the one of the target and the eval.
    recordings: Path | None = None
    # For an incremental check: the folder that stands for the project's `recordings`. A replay
    # then stops each trial at its first request that differs, and a live run goes on from there.
    baseline_recordings: Path | None = None
    concurrency: int | None = None
    budget: Budget = field(default_factory=Budget)
    seed: int | None = None
    # With no `seed`: whether to draw one, or to use 0.
    draws_seed: bool = False
    # The numbers that cases' trials start from, for adding to trials that were run earlier.
    first_trials: Mapping[str, int] = field(default_factory=dict)
    runs_dir: Path | None = None

    # Whether to reuse the trials of the latest run like this one.
    resume: bool = False
    # A folder with the runs of a gate's earlier attempts, beside `runs_dir`. It is only read.
    earlier_runs: Path | None = None
    shard: Shard | None = None
    # Folders with the runs of shards, whose trials are used in place of running any.
    merge: Sequence[Path] = ()
    # A stored run's folder and record, whose answers are scored again in place of running any.
    rescore: tuple[Path, Run] | None = None
    executor: Literal["local", "dask"] = "local"
    # The address of the Dask scheduler.
    scheduler: str | None = None
    # Where the run counts its trials, for the command to show.
    progress: Progress = field(default_factory=Progress)
    # Set by `run_arms` for an arm that runs from a copy of the repository.
    checkout: Checkout | None = None
