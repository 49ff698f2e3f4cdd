"""Make `asyncio.run` use the worker's one event loop.

A script calls `asyncio.run` once, but a worker calls the agent for many trials. An async client
that was made at import keeps connections on the loop of the first, and fails once that is closed.
"""

import asyncio
import threading
from contextlib import ExitStack
from types import FunctionType
from typing import Any, cast

from gatewright.runtime.worker.child.event_loop import event_loop, unfinished_tasks
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted

# Never closed.
_for_good = ExitStack()


def keep_one_loop() -> None:
    """Intercept `asyncio.run` for as long as this process lives."""
    _for_good.enter_context(intercepted(cast(FunctionType, asyncio.run), _run))


def _run(invocation: Invocation) -> Any:
    """Run a coroutine on the worker's loop.

    A call with options, on another thread or within a running loop is left to asyncio.
    """
    has_options = any(value is not None for value in invocation.kwargs.values())
    if has_options or threading.current_thread() is not threading.main_thread():
        return invocation.proceed()
    loop = event_loop()
    if loop.is_closed() or asyncio._get_running_loop():
        return invocation.proceed()
    asyncio.set_event_loop(loop)
    earlier_tasks = unfinished_tasks(loop)
    try:
        return loop.run_until_complete(*invocation.args)
    finally:
        # `asyncio.run` ends the tasks that its coroutine leaves.
        _cancel(unfinished_tasks(loop) - earlier_tasks, loop)


def _cancel(tasks: set[asyncio.Task[object]], loop: asyncio.AbstractEventLoop) -> None:
    """Cancel tasks, and wait until they have ended."""
    if not tasks:
        return
    for task in tasks:
        task.cancel()
    loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
