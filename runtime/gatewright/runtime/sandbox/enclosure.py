"""The runner's side of one running sandbox: its start, its ports, its exit status and its end."""

import asyncio
import json
import os
import socket
import struct
import sys
from collections.abc import AsyncIterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.sandbox import launcher
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.tunnels import Tunnels, receive_sockets
from gatewright.runtime.setup.processes import status_fields
from gatewright.runtime.worker.parent.process import ChildProcess, describe_exit

_LINE_BYTES = 64
_START_SECONDS = 60
_END_SECONDS = 10
_POLL_SECONDS = 0.002


class Enclosure:
    """One sandbox. `launcher.py` runs inside it, and describes what the two sides exchange."""

    def __init__(
        self, bubblewrap: Sequence[str], scratch: Path, later_ports: AsyncIterable[int] | None
    ) -> None:
        """`scratch` is a folder that the sandbox can read. `later_ports` lead out once known."""
        self._bubblewrap = bubblewrap
        self._scratch = scratch
        self._later_ports = later_ports
        self._sockets = ExitStack()
        self._tunnels = Tunnels()
        self._control: socket.socket | None = None
        self._launcher_id: int | None = None
        self._received = b""

    async def start(self, launch: Launch, process: ChildProcess) -> None:
        """Start the program inside. Raises OSError, or BrokenEnvironment if the sandbox fails."""
        listener = self._listen()
        await self._start_bubblewrap(process)
        greeting = asyncio.ensure_future(self._greet(listener, launch))
        either: list[asyncio.Future[Any]] = [greeting, process.exited]
        try:
            await asyncio.wait(either, timeout=_START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            # A launcher that has connected has its say, however soon it ends.
            has_spoken = self._control is not None and (greeting.done() or process.exited.done())
            error_number = await greeting if has_spoken else None
            if error_number is None:
                raise await _failure_of(process)
            if error_number:
                raise OSError(error_number, os.strerror(error_number), launch.command[0])
        except BaseException:
            greeting.cancel()
            await process.end()
            raise

    def exit_status(self, process: ChildProcess) -> int:
        """Return the program's exit status, or that of the sandbox if it was killed first."""
        self._receive_status()
        try:
            return int(self._received.split()[1])
        except (IndexError, ValueError):
            return process.exited.result()

    async def close(self) -> None:
        """End the sandbox, and return once no process is left in it."""
        self._tunnels.stop_waiting()
        self._receive_status()
        self._sockets.close()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_END_SECONDS):
                    # The first process of a namespace ends only after all the others.
                    while self._launcher_id and _is_running(self._launcher_id):
                        await asyncio.sleep(_POLL_SECONDS)
        finally:
            await self._tunnels.close()

    def _receive_status(self) -> None:
        if self._control:
            with suppress(OSError):
                self._received += self._control.recv(_LINE_BYTES)

    def _listen(self) -> socket.socket:
        listener = self._sockets.enter_context(socket.socket(socket.AF_UNIX))
        folder = os.open(self._scratch, os.O_RDONLY)
        try:
            # The folder's own path may be longer than that of a socket can be.
            listener.bind(f"/proc/self/fd/{folder}/{launcher.CONTROL_SOCKET}")
        finally:
            os.close(folder)
        listener.listen()
        listener.setblocking(False)
        return listener

    async def _start_bubblewrap(self, process: ChildProcess) -> None:
        python = [sys.executable, "-I", "-S", launcher.__file__]
        command = [*self._bubblewrap, "--chdir", str(self._scratch), "--", *python]
        # The program's own variables, such as LD_PRELOAD, must not act on what confines it.
        env = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
        try:
            await process.start(command, self._scratch, env)
        except OSError as error:
            raise BrokenEnvironment(f"cannot start bubblewrap: {error.strerror}") from None

    async def _greet(self, listener: socket.socket, launch: Launch) -> int | None:
        """Tell the launcher what to start. Return its `errno`, or None if it gives no answer."""
        loop = asyncio.get_running_loop()
        control, _ = await loop.sock_accept(listener)
        self._control = self._sockets.enter_context(control)
        listener.close()
        credentials = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self._launcher_id = struct.unpack("3i", credentials)[0]
        order = {
            "command": list(launch.command),
            "folder": str(launch.folder),
            "env": dict(launch.env),
            "ports": list(launch.ports),
        }
        try:
            await loop.sock_sendall(control, json.dumps(order).encode() + b"\n")
            self._received, handed = await receive_sockets(control)
        except OSError:
            return None
        if handed:
            supply, *listeners = handed
            self._sockets.enter_context(supply)
            await self._tunnels.lead_out(listeners)
            if self._later_ports:
                self._tunnels.lead_out_later(self._later_ports, supply)
            if launch.served_port:
                self._tunnels.lead_in(launch.served_port, supply)
        return int(self._received.split()[0]) if self._received else None


@dataclass(frozen=True)
class ConfinedLaunch(Launch):
    """A launch that starts in a sandbox."""

    enclosure: Enclosure = field(kw_only=True)

    async def start(self, process: ChildProcess) -> None:
        await self.enclosure.start(self, process)

    def exit_status(self, process: ChildProcess) -> int:
        return self.enclosure.exit_status(process)


async def _failure_of(process: ChildProcess) -> BrokenEnvironment:
    """Return what to raise for a sandbox that never came to start its program."""
    await asyncio.wait([process.exited], timeout=1)
    if not process.exited.done():
        return BrokenEnvironment("the sandbox did not start in time")
    await process.end()
    return BrokenEnvironment(
        f"the sandbox {describe_exit(process.exited.result(), process.take_log())}"
    )


def _is_running(process_id: int) -> bool:
    try:
        state, *others = status_fields(process_id)
    except OSError:
        return False
    # A process shows as dead as soon as its first thread is.
    threads = int(others[16])
    return state not in (b"Z", b"X") or threads > 1
