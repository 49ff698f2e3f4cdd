"""Notice work that an agent has left running, which could call a tool after its trial.

`stragglers` waits for such work in a trial without fakes. With fakes, the worker is not used again.
"""

import sys
import threading
import traceback
from collections.abc import Set
from types import FrameType

from gatewright.runtime.worker.child.event_loop import event_loop, unfinished_tasks
from gatewright.runtime.worker.child.fakes.project_files import ProjectFiles


class LeftoverWork:
    """The asyncio tasks that a trial has started, and the threads that run the project's code."""

    def __init__(self, project: ProjectFiles) -> None:
        self._project = project
        self._earlier_tasks: Set[object] = set()

    def start_trial(self) -> None:
        """Note the tasks that exist already, which are not this trial's."""
        self._earlier_tasks = _current_tasks()

    def is_running(self) -> bool:
        """Return whether the agent could still call a tool."""
        new_tasks = _current_tasks() - self._earlier_tasks
        return bool(new_tasks) or self._has_busy_thread()

    def _has_busy_thread(self) -> bool:
        frames = sys._current_frames()
        for thread in threading.enumerate():
            frame = frames.get(thread.ident or 0)
            if thread is threading.current_thread() or frame is None:
                continue
            if self._is_busy(thread, frame):
                return True
        return False

    def _is_busy(self, thread: threading.Thread, frame: FrameType) -> bool:
        """Return whether a thread runs the project's code, or is about to.

        An idle thread of a pool or of a library does not count.
        """
        if isinstance(thread, threading.Timer):
            return True
        filenames = [caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame)]
        target = getattr(thread, "_target", None)
        target_code = getattr(target, "__code__", None)
        if target_code:
            filenames.append(target_code.co_filename)
        return any(filename in self._project for filename in filenames)


def _current_tasks() -> Set[object]:
    # The agent may have put tasks on the loop before the worker has had a use for that loop.
    loop = event_loop() if "asyncio" in sys.modules else None
    return unfinished_tasks(loop)
