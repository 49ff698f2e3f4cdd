"""A process that outlives the runner just long enough to end its children, even after `kill -9`.

It reads `TICKET GROUP` for each process group that starts, and `TICKET 0` when that has ended. When
its input closes, it kills those that are left.
"""

import os
import signal
import sys

if __name__ == "__main__" and sys.platform != "win32":
    groups = {}
    for line in sys.stdin:
        ticket, group = map(int, line.split())
        if group:
            groups[ticket] = group
        else:
            groups.pop(ticket, None)
    for group in groups.values():
        try:  # noqa: SIM105 (contextlib would double this process's start-up)
            os.killpg(group, signal.SIGKILL)
        except OSError:
            pass
