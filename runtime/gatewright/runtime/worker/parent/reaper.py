"""A process that outlives the runner just long enough to end its children, even after `kill -9`.

It reads `+PID` and `-PID` for each process group that starts and ends. When its input closes, it
kills those that are left.
"""

import os
import signal
import sys

if __name__ == "__main__" and sys.platform != "win32":
    groups = set()
    for line in sys.stdin:
        group = int(line)
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        try:  # noqa: SIM105 (contextlib would double this process's start-up)
            os.killpg(group, signal.SIGKILL)
        except OSError:
            pass
