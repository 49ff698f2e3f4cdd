"""The options of every command that runs trials."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

from gatewright.commands.options import RunsDir
from gatewright.commands.output import output
from gatewright.commands.result import Exit

if TYPE_CHECKING:
    from gatewright.runtime.records.runs import Shard
    from gatewright.runtime.running.session import RunSettings


@dataclass(frozen=True)
class RunOptions:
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
        """With a progress bar for as long as they are in use."""
        from gatewright.runtime.running.session import RunSettings
        from gatewright.spec.budget import Budget

        self._check()
        budget = Budget(
            tokens=self.budget_tokens, cost=self.budget_cost, seconds=self.budget_seconds
        )
        with output.progress() as on_progress:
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
                on_progress=on_progress,
            )

    def _check(self) -> None:
        if self.record and self.mode == "stub":
            raise BadParameter("the stub's replies need no recording", param_hint="--record")
        if self.merge and self.shard:
            raise BadParameter("it joins shards, and cannot be one", param_hint="--merge")
        if self.scheduler and self.executor != "dask":
            raise BadParameter("it needs --executor dask", param_hint="--scheduler")
        if any(each != each for each in (self.budget_cost, self.budget_seconds)):
            raise BadParameter("a budget must be a number")

    def _shard(self) -> "Shard | None":
        from gatewright.runtime.records.runs import Shard

        if self.shard is None:
            return None
        found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", self.shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise BadParameter("write it like 1/3, counting from 1", param_hint="--shard")
        return Shard(int(found[1]), int(found[2]))


def runs_whole(command: Callable[..., Exit]) -> Callable[..., Exit]:
    """For a command whose work cannot be cut into shards."""
    return runs_trials(command, "shard", "merge")


def runs_trials(command: Callable[..., Exit], *but: str) -> Callable[..., Exit]:
    """Give a command the options of RunOptions, gathered in its first parameter."""
    shared = {n: p for n, p in inspect.signature(RunOptions).parameters.items() if n not in but}
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def gathering(**values: Any) -> Exit:
        return command(RunOptions(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*own, *shared.values()]
    gathering.__dict__["__signature__"] = inspect.Signature(parameters)
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering
