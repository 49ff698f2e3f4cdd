"""Notice work that an agent has left running, which could call a tool after its trial."""

import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any


def pending_tasks() -> set[Any]:
    """Return the unfinished tasks of the worker's event loop."""
    if "asyncio" not in sys.modules:
        return set()
    import asyncio

    from gatewright.runtime.worker.child.event_loop import event_loop

    return set(asyncio.all_tasks(event_loop()))


def has_busy_thread(is_own: Callable[[str], bool]) -> bool:
    """Whether another thread runs the project's code, or is about to.

    `is_own` tells the project's files. An idle thread of a pool or of a library does not count.
    """
    frames = sys._current_frames()
    for thread in threading.enumerate():
        frame = frames.get(thread.ident or 0)
        if thread is threading.current_thread() or frame is None:
            continue
        if isinstance(thread, threading.Timer):
            return True
        running = [each.f_code for each, _ in traceback.walk_stack(frame)]
        about_to_run = getattr(getattr(thread, "_target", None), "__code__", None)
        if any(is_own(code.co_filename) for code in [*running, about_to_run] if code):
            return True
    return False
