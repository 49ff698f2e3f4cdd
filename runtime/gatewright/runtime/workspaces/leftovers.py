"""End the processes of an attempt that have left their group, as a database server does.

Only Linux shows enough of other processes for that.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path

from gatewright.runtime.setup import processes

# A process may start another while it is being ended.
_MOST_SWEEPS = 5


def end_leftovers(folder: Path, spared_variable: str | None = None) -> None:
    """End the processes that were started for this workspace.

    With `spared_variable`, only those are ended whose variables show that they lack it.
    """
    for _ in range(_MOST_SWEEPS):
        running = processes.all_processes()
        found = [each for each in running if _is_leftover(each, folder, spared_variable)]
        if not found:
            return
        for id in found:
            with suppress(OSError):
                os.kill(id, signal.SIGKILL)


def _is_leftover(id: int, folder: Path, spared_variable: str | None) -> bool:
    try:
        if processes.was_started_for(id, folder):
            return not (spared_variable and processes.has_variable(id, spared_variable))
        return not spared_variable and processes.works_in(id, folder) and _is_daemon(id)
    except (OSError, ValueError):
        return False


def _is_daemon(id: int) -> bool:
    """Return whether a process is neither a user's shell nor one that this process looks after."""
    _, parent, _, session, terminal, *_ = processes.status_fields(id)
    return int(terminal) == 0 and int(parent) != os.getpid() and int(session) != os.getsid(0)
