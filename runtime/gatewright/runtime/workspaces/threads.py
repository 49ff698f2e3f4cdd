"""Work on a folder that must have ended before the folder is removed."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

ResultT = TypeVar("ResultT")


async def in_thread(
    work: Callable[..., ResultT], *arguments: object, hurry: Callable[[], None] | None = None
) -> ResultT:
    """Call a function in a thread. If this task is cancelled, call `hurry` and wait for its end."""
    return await to_the_end(asyncio.to_thread(work, *arguments), hurry)


async def to_the_end(work: Awaitable[ResultT], hurry: Callable[[], None] | None = None) -> ResultT:
    """Return the result of some work, and wait for its end even if this task is cancelled."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        if hurry:
            hurry()
        while not task.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(task)
        raise
