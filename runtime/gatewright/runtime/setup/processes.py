"""What Linux shows of the machine's processes. Other systems show none.

A function that is given a process raises OSError if that has ended, or is another user's.
"""

import os
from pathlib import Path

from gatewright.runtime.setup.working_folder import WORKSPACE_VARIABLE


def all_processes() -> list[int]:
    """Return the id of each process."""
    try:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    except OSError:
        return []


def status_fields(process: int) -> list[bytes]:
    """Return the fields of `/proc/PID/stat` that follow the name, of which the state is first."""
    return Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()


def has_variable(process: int, name: str) -> bool:
    """Return whether a process was started with this variable."""
    return any(entry.startswith(f"{name}=".encode()) for entry in _environment_of(process))


def was_started_for(process: int, workspace: Path) -> bool:
    """Return whether the variables of a process name this workspace."""
    return os.fsencode(f"{WORKSPACE_VARIABLE}={workspace}") in _environment_of(process)


def works_in(process: int, workspace: Path) -> bool:
    """Return whether the working folder of a process lies in this workspace.

    A server that sets its title overwrites its variables, and is known only by that.
    """
    return Path(f"/proc/{process}/cwd").readlink().is_relative_to(workspace)


def _environment_of(process: int) -> list[bytes]:
    return Path(f"/proc/{process}/environ").read_bytes().split(b"\0")
