"""End the processes of an attempt that have left their group, as a database server does.

Only Linux shows enough of other processes for that.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gatewright.runtime.setup.working_folder import WORKSPACE_VARIABLE

# A process may start another while it is being ended.
_MOST_SWEEPS = 5


def end_leftovers(folder: Path, spared_variable: str | None = None) -> None:
    """End the processes that were started for this workspace.

    With `spared_variable`, only those are ended whose variables show that they lack it.
    """
    for _ in range(_MOST_SWEEPS):
        found = [each for each in _process_ids() if _is_leftover(each, folder, spared_variable)]
        if not found:
            return
        for id in found:
            with suppress(OSError):
                os.kill(id, signal.SIGKILL)


def _process_ids() -> Iterator[int]:
    with suppress(OSError):
        yield from (int(name) for name in os.listdir("/proc") if name.isdigit())


def _is_leftover(id: int, folder: Path, spared_variable: str | None) -> bool:
    try:
        variables = b"\0" + Path(f"/proc/{id}/environ").read_bytes()
        if os.fsencode(f"\0{WORKSPACE_VARIABLE}={folder}\0") in variables:
            return not spared_variable or f"\0{spared_variable}=".encode() not in variables
        # A server that sets its title overwrites its variables, and is known by where it works.
        if spared_variable or not Path(os.readlink(f"/proc/{id}/cwd")).is_relative_to(folder):
            return False
        return _is_daemon(id)
    except (OSError, ValueError):
        return False


def _is_daemon(id: int) -> bool:
    """Return whether a process is neither a user's shell nor one that this process looks after."""
    fields = Path(f"/proc/{id}/stat").read_bytes().rpartition(b")")[2].split()
    _, parent, _, session, terminal, *_ = fields
    return int(terminal) == 0 and int(parent) != os.getpid() and int(session) != os.getsid(0)
