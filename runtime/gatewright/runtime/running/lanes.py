"""Work through many jobs with a bounded number in flight."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

_JobT = TypeVar("_JobT")

_MOST_SPARE_LANES = 60
# One burst is under way while the jobs of the other are finished.
_BURSTS_AT_ONCE = 2
_LONGEST_BURST = 32
# Fewer lanes than this make bursts that are too short to pay.
_FEWEST_LANES_FOR_BURSTS = 16


class Bursts(NamedTuple, Generic[_JobT]):
    """A quicker way to run jobs, many at a time, for as long as they are instant."""

    are_wanted: Callable[[], bool]
    # Returns the jobs that it has not finished, which are then run in the usual way.
    run: Callable[[list[_JobT]], Awaitable[Sequence[_JobT]]]
    # Whether they may hold more jobs than there are lanes.
    may_add_lanes: bool


async def run_in_lanes(
    jobs: Iterable[_JobT],
    lanes: int,
    run_job: Callable[[_JobT], Awaitable[bool]],
    bursts: Bursts[_JobT] | None = None,
) -> None:
    """Run every job, with each lane taking the next as it ends one.

    `run_job` returns whether more jobs should be in flight. A spare lane is then added, which lasts
    until one of its own jobs says otherwise. The first exception cancels all lanes, and is raised.
    """
    if bursts and not bursts.may_add_lanes and lanes < _FEWEST_LANES_FOR_BURSTS:
        bursts = None
    try:
        async with asyncio.TaskGroup() as group:
            running = _Lanes(jobs, run_job, bursts, group)
            for _ in range(lanes):
                group.create_task(running.lane(is_spare=False))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


class _Lanes(Generic[_JobT]):
    """The lanes of one round. Bursts hold only as many jobs as the lanes that they stand for."""

    def __init__(
        self,
        jobs: Iterable[_JobT],
        run_job: Callable[[_JobT], Awaitable[bool]],
        bursts: Bursts[_JobT] | None,
        group: asyncio.TaskGroup,
    ) -> None:
        self._pending = iter(jobs)
        self._run_job = run_job
        self._bursts = bursts
        self._group = group
        self._spare_lanes = 0
        # Those that run bursts, or wait for a turn to do so.
        self._bursting_lanes = 0
        self._turns = asyncio.Semaphore(_BURSTS_AT_ONCE)

    async def lane(self, *, is_spare: bool) -> None:
        for job in self._pending:
            wants_more = await self._run_job(job)
            bursts = self._bursts if self._bursts and self._bursts.are_wanted() else None
            if is_spare and (bursts or not wants_more):
                self._spare_lanes -= 1
                return
            if bursts:
                await self._run_bursts(bursts)
            elif wants_more and self._spare_lanes < _MOST_SPARE_LANES and not self._bursting_lanes:
                self._spare_lanes += 1
                self._group.create_task(self.lane(is_spare=True))

    async def _run_bursts(self, bursts: Bursts[_JobT]) -> None:
        self._bursting_lanes += 1
        async with self._turns:
            while bursts.are_wanted():
                jobs = list(islice(self._pending, self._burst_length(bursts)))
                if not jobs:
                    break
                unfinished = await bursts.run(jobs)
                if unfinished:
                    tasks = [self._group.create_task(self._finish(job)) for job in unfinished]
                    await asyncio.wait(tasks)
        self._bursting_lanes -= 1

    def _burst_length(self, bursts: Bursts[_JobT]) -> int:
        lanes = self._bursting_lanes
        if bursts.may_add_lanes:
            lanes += _MOST_SPARE_LANES - self._spare_lanes
        return min(max(lanes // _BURSTS_AT_ONCE, 1), _LONGEST_BURST)

    async def _finish(self, job: _JobT) -> None:
        await self._run_job(job)
