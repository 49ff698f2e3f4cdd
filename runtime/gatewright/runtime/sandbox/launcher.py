"""The first process in a sandbox. It starts the program, and everything there ends when it does.

It connects to the socket `control` in its working folder, and reads one line of JSON: the
`command`, its `folder` and `env`, and the `ports` that lead out. It answers with a line that holds
0, or the `errno` of a failure to start. With that line go a socket over which the runner can ask
for sockets of this network, and a listening socket for each port. A second line holds the
program's exit status, which is negative for a signal.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
from _thread import start_new_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CONTROL_SOCKET = "control"
# Python ignores these, and the program would inherit that.
_IGNORED_SIGNALS = ("SIGPIPE", "SIGXFSZ")


def _main() -> None:
    # The first process gets no signal from within unless it has a handler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    control = socket.socket(socket.AF_UNIX)
    control.connect(CONTROL_SOCKET)
    order = json.loads(control.makefile("rb").readline())
    listeners = [socket.create_server(("127.0.0.1", port), backlog=1024) for port in order["ports"]]
    try:
        program = _start(order)
    except OSError as error:
        control.sendall(b"%d\n" % (error.errno or 1))
        return
    supply, runners_end = socket.socketpair()
    handed_out = [runners_end, *listeners]
    socket.send_fds(control, [b"0\n"], [each.fileno() for each in handed_out])
    for each in handed_out:
        each.close()
    start_new_thread(_supply_sockets, (supply,))
    control.sendall(b"%d\n" % _wait_for(program))


def _start(order: dict[str, Any]) -> int:
    """Start the program, and return its id."""
    os.chdir(order["folder"])
    os.environ["PATH"] = order["env"].get("PATH", os.defpath)
    command = order["command"]
    signals = [getattr(signal, name) for name in _IGNORED_SIGNALS]
    return os.posix_spawnp(command[0], command, order["env"], setsigdef=signals)


def _supply_sockets(supply: socket.socket) -> None:
    """Answer each byte with a new socket. End the sandbox once the runner has let go of it."""
    try:
        while supply.recv(1):
            with socket.socket() as new:
                socket.send_fds(supply, [b"."], [new.fileno()])
    finally:
        os._exit(1)


def _wait_for(program: int) -> int:
    """Return the program's exit status, and meanwhile reap the orphans that this process adopts."""
    while True:
        process, status = os.wait()
        if process == program:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__" and sys.platform == "linux":
    _main()
    os._exit(0)
