"""The parent of one service, which ends it and all that it has started: politely, then by force.

It does so once its standard input closes, as that also does when Gatewright is killed, or once the
service has ended. It exits as the service did. It runs as a script, on the standard library alone.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

GRACE_SECONDS = 3
_POLL_SECONDS = 0.01
_PR_SET_CHILD_SUBREAPER = 36
# The status by which a shell says that it cannot run a program.
_CANNOT_START = 127


class _Family:
    """The service's process, and those that descend from it."""

    def __init__(self, command: list[str]) -> None:
        self._service = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        self.status = 0
        self.should_end = threading.Event()
        self._is_gone = threading.Event()
        threading.Thread(target=self._wait_for_all, daemon=True).start()

    def end(self) -> None:
        """Ask all to stop, and kill those that have not in time."""
        self._signal(signal.SIGTERM)
        if self._is_gone.wait(GRACE_SECONDS):
            return
        deadline = time.monotonic() + GRACE_SECONDS
        # Again and again, since one may be starting another.
        while not self._is_gone.wait(_POLL_SECONDS) and time.monotonic() < deadline:
            self._signal(getattr(signal, "SIGKILL", signal.SIGTERM))

    def _signal(self, number: int) -> None:
        if sys.platform == "win32":
            self._service.terminate()
        elif sys.platform == "linux":
            for pid in _descendants():
                with suppress(OSError):
                    os.kill(pid, number)
        else:
            os.killpg(0, number)

    def _wait_for_all(self) -> None:
        """Collect each process that ends. A service that exits with 0 may have left a daemon."""
        if sys.platform == "win32":
            self.status = self._service.wait()
        else:
            with suppress(ChildProcessError):
                while True:
                    pid, status = os.wait()
                    if pid == self._service.pid and status:
                        self.status = os.waitstatus_to_exitcode(status)
                        self.should_end.set()
        self._is_gone.set()
        self.should_end.set()


def _descendants() -> list[int]:
    """Return the processes below this one, also those that have left its group."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


def _adopt_orphans() -> None:
    """Have Linux make this the parent of any descendant whose own parent ends."""
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _main(command: list[str]) -> int:
    _adopt_orphans()
    try:
        family = _Family(command)
    except OSError as error:
        print(f"cannot start `{command[0]}`: {error.strerror}", file=sys.stderr)
        return _CANNOT_START

    def wait_for_input_to_close() -> None:
        os.read(0, 1)
        family.should_end.set()

    # A script may signal its whole group as it ends.
    signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=wait_for_input_to_close, daemon=True).start()
    family.should_end.wait()
    family.end()
    if family.status < 0:
        with suppress(OSError):
            signal.signal(-family.status, signal.SIG_DFL)
        os.kill(os.getpid(), -family.status)
    return family.status


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
