"""The options of every command that runs trials."""

import inspect
import math
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import BadParameter, Option

from gatewright.commands.options import RunsDir

if TYPE_CHECKING:
    from gatewright.runtime.records.runs import Shard
    from gatewright.runtime.running.settings import RunSettings

T = TypeVar("T")


@dataclass(frozen=True)
class RunOptions:
    """What the user has asked of a run. Each field is an option of the command."""

    mode: Annotated[
        Literal["stub", "replay", "live"] | None,
        Option(help="Who answers the model calls. By default, the gate's `mode`, or live."),
    ] = None
    record: Annotated[
        bool, Option("--record", help="Keep live model calls. With replay, add the missing ones.")
    ] = False
    resume: Annotated[
        bool, Option("--resume", help="Reuse the trials of the last such run that still hold.")
    ] = False
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the trials planned and their likely cost.")
    ] = False
    concurrency: Annotated[
        int | None,
        Option(
            min=1, max=1024, metavar="N", help="Trials at once. By default, the agent's setting."
        ),
    ] = None
    budget_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop, as unknown, after this many tokens.")
    ] = None
    budget_cost: Annotated[
        float | None, Option(min=1e-12, max=1e12, metavar="X", help="Likewise for money.")
    ] = None
    budget_seconds: Annotated[
        float | None, Option(min=1e-3, max=1e9, metavar="X", help="Likewise for time.")
    ] = None
    seed: Annotated[int | None, Option(metavar="N", help="Derive the trials' seeds from N.")] = None
    runs_dir: RunsDir = None
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Run only this part of the cases, for --merge.")
    ] = None
    merge: Annotated[
        list[Path] | None,
        Option(metavar="FOLDER", help="Take the trials from the shards in FOLDER. Repeatable."),
    ] = None
    executor: Annotated[Literal["local", "dask"], Option(help="Where trials run.")] = "local"
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="The Dask scheduler, as tcp://HOST:PORT.")
    ] = None

    @contextmanager
    def settings(self) -> "Iterator[RunSettings]":
        """Yield the settings of a run, and show its progress while they are in use."""
        from gatewright.commands.progress import showing_progress
        from gatewright.runtime.running.settings import RunSettings
        from gatewright.spec.budget import Budget

        self.validate()
        budget = Budget(
            tokens=self.budget_tokens, cost=self.budget_cost, seconds=self.budget_seconds
        )
        with showing_progress() as progress:
            yield RunSettings(
                mode=self.mode,
                record=self.record,
                concurrency=self.concurrency,
                budget=budget,
                seed=self.seed,
                runs_dir=self.runs_dir.resolve() if self.runs_dir else None,
                resume=self.resume,
                shard=self._shard(),
                merge=self.merge or (),
                executor=self.executor,
                scheduler=self.scheduler,
                progress=progress,
            )

    def validate(self) -> None:
        """Raise BadParameter if the options contradict each other."""
        if self.record and self.mode == "stub":
            raise BadParameter("the stub's replies need no recording", param_hint="--record")
        if self.merge and self.shard:
            raise BadParameter("it joins shards, and cannot be one", param_hint="--merge")
        if self.scheduler and self.executor != "dask":
            raise BadParameter("it needs --executor dask", param_hint="--scheduler")
        for budget in (self.budget_cost, self.budget_seconds):
            if budget is not None and math.isnan(budget):
                raise BadParameter("a budget must be a number")

    def _shard(self) -> "Shard | None":
        from gatewright.runtime.records.runs import Shard

        if self.shard is None:
            return None
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", self.shard)
        if match:
            number = int(match[1])
            count = int(match[2])
            if 1 <= number <= count:
                return Shard(number, count)
        raise BadParameter("write it like 1/3, counting from 1", param_hint="--shard")


def runs_trials(command: Callable[..., T]) -> Callable[..., T]:
    """Give a command all the options of RunOptions, which it takes as its first parameter."""
    return _with_run_options(command, left_out=())


def runs_whole(command: Callable[..., T]) -> Callable[..., T]:
    """Do as `runs_trials` does, for a command whose work cannot be cut into shards."""
    return _with_run_options(command, left_out=("shard", "merge"))


def _with_run_options(command: Callable[..., T], left_out: Collection[str]) -> Callable[..., T]:
    every_option = inspect.signature(RunOptions).parameters.values()
    run_options = [option for option in every_option if option.name not in left_out]
    _, *own_options = inspect.signature(command).parameters.values()

    @wraps(command)
    def with_options_gathered(**values: Any) -> T:
        run_values = {option.name: values.pop(option.name) for option in run_options}
        return command(RunOptions(**run_values), **values)

    # typer reads a command's options from its signature and its annotations.
    parameters = [*own_options, *run_options]
    with_options_gathered.__dict__["__signature__"] = inspect.Signature(parameters)
    with_options_gathered.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return with_options_gathered
