"""Work through a queue with a number of jobs in flight at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

_JobT = TypeVar("_JobT")

_MOST_SPARE_LANES = 60


async def run_in_lanes(
    jobs: Iterable[_JobT], lanes: int, run_job: Callable[[_JobT], Awaitable[bool]]
) -> None:
    """Run every job, with each lane taking the next as it ends one.

    `run_job` returns whether more jobs should be in flight. A spare lane is then added, which lasts
    until one of its own jobs says otherwise. The first exception cancels all lanes, and is raised.
    """
    pending = iter(jobs)
    spare_lanes = 0

    async def lane(*, is_spare: bool) -> None:
        nonlocal spare_lanes
        for job in pending:
            wants_more = await run_job(job)
            if wants_more and spare_lanes < _MOST_SPARE_LANES:
                spare_lanes += 1
                group.create_task(lane(is_spare=True))
            elif is_spare and not wants_more:
                spare_lanes -= 1
                return

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(lanes):
                group.create_task(lane(is_spare=False))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
