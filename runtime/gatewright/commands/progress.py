"""Show how far a command's trials have got: as a bar on a terminal, and as lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import NamedTuple

from gatewright.commands.output import output
from gatewright.output.blocks import Line
from gatewright.output.figures import format_number
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.running.progress import Progress, Standing
from gatewright.spec.diagnostics import counted

_BAR_SECONDS = 0.1
_LOOK_SECONDS = 1
_FIRST_LINE_SECONDS = 6
_LINE_SECONDS = 10
# After this long, lines come less often, so that hours of trials leave a log that can be read.
_LONG_RUN_SECONDS = 300
_LINE_SECONDS_OF_A_LONG_RUN = 30
# A line says so if no trial has ended for this long.
_STALL_SECONDS = 20
_MINUTE = 60


class _Sighting(NamedTuple):
    """A standing, and the time at which it was first seen."""

    standing: Standing
    time: float


class ProgressLines:
    """Words the lines of a log, and says when one is due. It is shown the standing every second."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._next_line = 0.0
        # Where the task, its latest round and its latest trial were first seen. The trials that it
        # takes from earlier runs are done by then, and so do not flatter its pace.
        self._task: _Sighting | None = None
        self._round: _Sighting | None = None
        self._trial: _Sighting | None = None

    def start_clock(self, now: float) -> None:
        """Begin to count the time, unless an earlier gate of the command has."""
        if self._began is None:
            self._began = now
            self._next_line = now + _FIRST_LINE_SECONDS

    def line_if_due(self, standing: Standing, now: float) -> str | None:
        """Note how far the task has got, and return a line if it is time for one."""
        assert self._began is not None, "the clock has been started"
        sighting = _Sighting(standing, now)
        if not (self._task and self._task.standing.task == standing.task):
            self._task = self._round = self._trial = sighting
        if not (self._round and self._round.standing.planned == standing.planned):
            self._round = sighting
        if not (self._trial and self._trial.standing.done == standing.done):
            self._trial = sighting
        if now < self._next_line:
            return None
        is_long = now - self._began > _LONG_RUN_SECONDS
        self._next_line = now + (_LINE_SECONDS_OF_A_LONG_RUN if is_long else _LINE_SECONDS)

        trials = f"{standing.done:,} of {counted(standing.planned, 'trial')}"
        if standing.may_grow:
            trials += " planned so far"
        # A round of replays says nothing of the live one after it.
        since = self._round if standing.done > self._round.standing.done else self._task
        parts = [trials, _describe_spending(standing.spent), _describe_time_left(since, sighting)]
        line = f"progress: {standing.task}: {', '.join(parts)}"
        if now - self._trial.time >= _STALL_SECONDS:
            line += f"; no trial has ended for {_duration(now - self._trial.time)}"
        return line


# One for the process, so that many short gates get lines as one long gate does.
_lines = ProgressLines()


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Yield a Progress for runs to count in, and show it on standard error until the block ends."""
    progress = Progress()
    with _bar(progress) if sys.stderr.isatty() else _log(progress):
        yield progress


@contextmanager
def _log(progress: Progress) -> Iterator[None]:
    def write_line(standing: Standing) -> None:
        line = _lines.line_if_due(standing, time.monotonic())
        if line:
            with suppress(OSError):
                output.warn([Line(line)])

    _lines.start_clock(time.monotonic())
    with _watching(progress, write_line, _LOOK_SECONDS):
        yield


@contextmanager
def _bar(progress: Progress) -> Iterator[None]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def advance(standing: Standing) -> None:
            bar.update(
                task, description=standing.task, completed=standing.done, total=standing.planned
            )

        with _watching(progress, advance, _BAR_SECONDS):
            yield


@contextmanager
def _watching(
    progress: Progress, show: Callable[[Standing], None], seconds: float
) -> Iterator[None]:
    """Show the standing at intervals from a thread, which goes on whatever the trials wait for."""
    has_ended = Event()

    def look() -> None:
        standing = progress.standing()
        if standing:
            show(standing)

    def keep_looking() -> None:
        while not has_ended.wait(seconds):
            look()

    thread = Thread(target=keep_looking, name="progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
    look()


def _describe_spending(parts: Sequence[Spent]) -> str:
    """Return the tokens and the cost. The cost is left out unless every part has reported it."""
    amounts = []
    tokens = sum(part.tokens or 0 for part in parts)
    if tokens:
        is_whole = all(part.tokens is not None for part in parts)
        amounts.append(f"{tokens:,} tokens" if is_whole else f"at least {tokens:,} tokens")
    cost = sum(part.cost or 0 for part in parts)
    if cost and all(part.cost is not None for part in parts):
        amounts.append(f"cost {format_number(cost)}")
    return ", ".join(amounts) or "no cost reported"


def _describe_time_left(since: _Sighting, now: _Sighting) -> str:
    """Return how long the planned trials will take, at the pace since an earlier sighting."""
    standing = now.standing
    trials_seen = standing.done - since.standing.done
    trials_left = standing.planned - standing.done
    if trials_left <= 0 and standing.done and not standing.may_grow:
        return "now summing up"
    if trials_seen <= 0 or trials_left <= 0:
        return "time left not yet known"
    seconds_each = (now.time - since.time) / trials_seen
    left = f"about {_duration(trials_left * seconds_each)} left"
    return f"{left} for those, and more may follow" if standing.may_grow else left


def _duration(seconds: float) -> str:
    if seconds < 2 * _MINUTE:
        return f"{max(round(seconds), 1)} s"
    minutes = round(seconds / _MINUTE)
    if minutes < 2 * _MINUTE:
        return f"{minutes} min"
    return f"{minutes / _MINUTE:.1f} h"
