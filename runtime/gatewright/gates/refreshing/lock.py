"""The lock that lets one command at a time replace a gate's baseline."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gatewright.compiler.plan import Gate, Plan
from gatewright.spec.fingerprint import fingerprint


@contextmanager
def baseline_lock(plan: Plan, gate: Gate) -> Iterator[None]:
    """Wait for any other command that is replacing the gate's baseline, and keep the next out.

    Hold it from reading the old baseline to writing the new one. Otherwise two commands would add
    to the same old one, and the later would drop the trials of the earlier. The system frees the
    lock of a command that is killed.
    """
    lock = FileLock(_lock_file(plan, gate))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"waiting for another update of baseline {gate.id}", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _lock_file(plan: Plan, gate: Gate) -> Path:
    """Return the file to lock. A project that is read-only has it among the temporary files."""
    with suppress(OSError):
        folder = plan.scratch("locks")
        folder.mkdir(exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder / f"{gate.id}.lock"
    digest = fingerprint(gate.baseline_file.as_uri())
    return Path(tempfile.gettempdir(), f"gatewright-{digest}.lock")
