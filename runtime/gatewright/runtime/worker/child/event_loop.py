"""A worker's one event loop, which lasts since clients made at import keep connections on it."""

from __future__ import annotations

import sys
from collections.abc import Awaitable
from functools import cache
from types import AsyncGeneratorType, GeneratorType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task


def await_result(value: object) -> object:
    """Return what a function of the user's gave, once it is awaited if the function is `async`."""
    if isinstance(value, Awaitable):
        value = event_loop().run_until_complete(value)
    if isinstance(value, GeneratorType | AsyncGeneratorType):
        raise TypeError("the agent returned a generator; join its parts into one text")
    return value


@cache
def event_loop() -> AbstractEventLoop:
    """Return the loop that the user's code has set, or else a new one."""
    import asyncio
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            loop = asyncio.get_event_loop()
    except RuntimeError:
        loop = None
    if loop is None or loop.is_closed():
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
    return loop


def loop_in_use() -> AbstractEventLoop | None:
    """Return the worker's event loop, unless no task has needed one or it has been closed."""
    if not event_loop.cache_info().currsize or event_loop().is_closed():
        return None
    return event_loop()


def unfinished_tasks(loop: AbstractEventLoop | None) -> set[Task[object]]:
    """Return the tasks on a loop that are not done. Without a loop there are none."""
    if loop is None:
        return set()
    # An `import` statement would cost each trial more than this look-up.
    return set(sys.modules["asyncio"].all_tasks(loop))
