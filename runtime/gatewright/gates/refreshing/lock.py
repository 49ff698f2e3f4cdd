"""The lock that lets one command at a time replace a gate's baseline."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.refreshing.scratch import scratch_file


@contextmanager
def baseline_lock(plan: Plan, gate: Gate) -> Iterator[None]:
    """Wait for any other command that is replacing the gate's baseline, and keep the next out.

    Hold it from reading the old baseline to writing the new one. Otherwise two commands would add
    to the same old one, and the later would drop the trials of the earlier. The system frees the
    lock of a command that is killed.
    """
    lock = FileLock(scratch_file(plan, gate, ".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"waiting for another update of baseline {gate.id}", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
