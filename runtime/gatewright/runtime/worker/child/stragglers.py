"""Let the work that an agent leaves running end in its own trial.

A thread or a task that calls a model after the answer would otherwise do so in the next trial.
"""

from __future__ import annotations

import sys
import threading
import time

from gatewright.runtime.worker.child.event_loop import unfinished_tasks
from gatewright.runtime.worker.wire import STRAGGLER_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task
    from collections.abc import Callable

# The threads of these pools wait for work, and never end.
_POOLS = ("ThreadPoolExecutor", "asyncio_", "AnyIO")
# The functions of tasks that do the same. LiteLLM starts this one with its first `async` call.
_KNOWN_SERVICES = ("LoggingWorker._worker_loop",)
# Work that calls models for longer than this is taken for a service too.
_MOST_SECONDS = 60


class Stragglers:
    """The threads and asyncio tasks that the latest trial has left running."""

    def __init__(self, loop: AbstractEventLoop | None) -> None:
        # What runs already was started on import, and belongs to no trial.
        self._seen: set[object] = {*threading.enumerate(), *unfinished_tasks(loop)}
        # The functions that are not waited for. One that once outlasts the wait is added.
        self._services: set[str] = set(_KNOWN_SERVICES)
        self._threads: list[threading.Thread] = []
        self._tasks: list[Task[object]] = []

    def find(self, loop: AbstractEventLoop | None) -> bool:
        """Return whether the trial that was just answered has left work to wait for."""
        if loop is None and threading.active_count() == 1:
            return False
        threads = threading.enumerate()
        tasks = unfinished_tasks(loop)
        self._threads = [
            thread
            for thread in threads
            if self._is_new(thread) and not thread.name.startswith(_POOLS)
        ]
        self._tasks = [task for task in tasks if self._is_new(task)]
        self._seen = {*threads, *tasks}
        return bool(self._threads or self._tasks)

    def wait(self, is_calling_models: Callable[[], bool]) -> None:
        """Wait a short time for the work that `find` found, and longer while it calls models.

        `is_calling_models` says whether a call is open, or has ended since it was last asked.
        """
        deadline = time.monotonic() + _MOST_SECONDS
        is_calling_models()
        self._wait_once()
        while self._still_running() and is_calling_models() and time.monotonic() < deadline:
            self._wait_once()
        self._services.update(map(_function_of, self._still_running()))

    def _still_running(self) -> list[threading.Thread | Task[object]]:
        threads = [thread for thread in self._threads if thread.is_alive()]
        return [*threads, *(task for task in self._tasks if not task.done())]

    def _wait_once(self) -> None:
        deadline = time.monotonic() + STRAGGLER_SECONDS
        if self._tasks:
            waiting = sys.modules["asyncio"].wait(self._tasks, timeout=STRAGGLER_SECONDS)
            self._tasks[0].get_loop().run_until_complete(waiting)
        for thread in self._threads:
            # A thread that Python did not start cannot be joined.
            if type(thread).__name__ != "_DummyThread":
                thread.join(max(deadline - time.monotonic(), 0))

    def _is_new(self, work: threading.Thread | Task[object]) -> bool:
        return work not in self._seen and _function_of(work) not in self._services


def _function_of(work: threading.Thread | Task[object]) -> str:
    """Return the name of the function that a thread or a task runs."""
    if isinstance(work, threading.Thread):
        function = getattr(work, "_target", None) or getattr(work, "function", type(work))
    else:
        function = work.get_coro()
    return getattr(function, "__qualname__", type(function).__name__)
