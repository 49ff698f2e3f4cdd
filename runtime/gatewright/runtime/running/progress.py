"""How far a command's runs have got. Runs only count, and another thread reads the counts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.runtime.records.runs import Run, Spent


@dataclass(slots=True)
class TrialCount:
    """The trials of one run."""

    planned: int = 0
    done: int = 0
    # Whether the trials so far may call for further ones, as in a sequential test.
    may_grow: bool = True


class Standing(NamedTuple):
    """How far one task has got."""

    task: str
    done: int
    planned: int
    may_grow: bool
    # By each agent, judge and simulated user.
    spent: list[Spent]


class _WatchedRun(NamedTuple):
    trials: TrialCount
    spent: Callable[[], list[Spent]]


@dataclass
class _Task:
    """The runs that are counted together, such as a gate's and its old agent's."""

    name: str
    runs: list[_WatchedRun] = field(default_factory=list)


class Progress:
    """Follows the task that a command is at: a run, a gate, a baseline or an experiment."""

    def __init__(self) -> None:
        self._task: _Task | None = None
        self._has_several_runs = False
        self._trials_in_all: int | None = None

    def expect_several_runs(self, trials_in_all: int | None) -> None:
        """Note that the task has one run after another, with this many trials if that is known."""
        self._has_several_runs = True
        self._trials_in_all = trials_in_all

    def watch(
        self, run: Run, count: TrialCount, spent: Callable[[], list[Spent]], *, is_partner: bool
    ) -> None:
        """Count a run that has begun. A partner counts with the run that it goes beside."""
        name = _task_name(run)
        task = self._task
        if task is None or not (is_partner or task.name == name):
            task = _Task(name)
        task.runs.append(_WatchedRun(count, spent))
        self._task = task

    def standing(self) -> Standing | None:
        """Return how far the latest task has got, or None before the first."""
        task = self._task
        if task is None:
            return None
        runs = list(task.runs)
        done = sum(run.trials.done for run in runs)
        planned = sum(run.trials.planned for run in runs)
        may_grow = runs[0].trials.may_grow
        if self._has_several_runs or len(runs) > 1:
            may_grow = self._trials_in_all is None
        spent = [part for run in runs for part in run.spent()]
        return Standing(task.name, done, max(planned, self._trials_in_all or 0), may_grow, spent)


def _task_name(run: Run) -> str:
    """Return a name such as `gate refunds`, or `support on refunds` for a plain run."""
    kind, *subject = run.purpose.split(":")
    # The trials that give a red check its earlier answers count with its gate.
    name = " ".join(["gate" if kind == "before" else kind, *subject[:1]])
    if name == "run":
        name = f"{run.target} on {run.eval}"
    return f"{name}, shard {run.shard}" if run.shard else name
