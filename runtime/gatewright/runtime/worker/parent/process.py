"""A child process that can be ended together with all that it started."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any, cast

from gatewright.spec.cuts import cut_mark

_LOG_BYTES = 16_384
# How long to wait for a pipe that a process which left the group may be holding open.
_DRAIN_SECONDS = 1


class ChildProcess(asyncio.SubprocessProtocol):
    """A process whose standard output is passed on as it comes, and whose log's end is kept."""

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_output: Callable[[bytes], None], *, ends_itself: bool = False) -> None:
        """One that `ends_itself` does so when its input closes, and is not killed by the reaper."""
        self._ends_itself = ends_itself
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = loop.create_future()
        self._closed: asyncio.Future[None] = loop.create_future()
        self._on_output = on_output
        self._log = bytearray()
        # How much it has written since the log was last taken.
        self._logged_bytes = 0

    async def start(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        """Start the process, in a group of its own. Raises OSError."""
        options: dict[str, Any] = {"cwd": folder, "env": env, "start_new_session": True}
        if sys.platform != "win32" and not self._ends_itself:
            _reaper()
            options["extra"] = _ReapedTransportInfo()
        loop = asyncio.get_running_loop()
        starting = loop.create_task(loop.subprocess_exec(lambda: self, *command, **options))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            # asyncio would kill only the process itself, and then wait for all that it started.
            with suppress(OSError):
                await starting
                await self.end()
            raise

    @cached_property
    def stdin(self) -> asyncio.WriteTransport:
        """Return the pipe to its standard input."""
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def take_log(self) -> str:
        """Return the end of what it has written to standard error since this was last called."""
        if not self._log:
            return ""
        log = bytes(self._log)
        self._log.clear()
        logged_bytes = self._logged_bytes
        self._logged_bytes = 0
        if len(log) <= _LOG_BYTES:
            return log.decode(errors="replace")
        # Start at a whole word, so that no secret is cut where it can no longer be found.
        log = b"".join(log[-_LOG_BYTES:].split(None, 1)[1:])
        return f"{cut_mark(logged_bytes - len(log))}\n{log.decode(errors='replace')}"

    def kill(self) -> None:
        """Kill the process and all that it started. On Windows, only the process itself."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._transport.kill()
            else:
                os.killpg(self._transport.get_pid(), signal.SIGKILL)

    async def end(self) -> None:
        """Kill it, and read what is left in its pipes."""
        self.kill()
        _tell_reaper(-self._transport.get_pid())
        try:
            await asyncio.wait([self._closed], timeout=_DRAIN_SECONDS)
        finally:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._on_output(data)
        else:
            self._log += data
            self._logged_bytes += len(data)
            del self._log[: -2 * _LOG_BYTES]

    def process_exited(self) -> None:
        self.exited.set_result(self._transport.get_returncode() or 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set_result(None)


class _ReapedTransportInfo(dict[str, Any]):
    """A transport's extra information, which names the process to the reaper as it is spawned.

    The protocol learns of the process only some turns of the event loop later, and a kill in
    between would orphan it. A `preexec_fn` would force a fork, which is unsafe beside threads.
    """

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        if key == "subprocess":
            _tell_reaper(value.pid)


@cache
def _reaper() -> "subprocess.Popen[bytes]":
    """Start the reaper, in a session of its own so that no signal takes it with this process."""
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py"))]
    return subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _tell_reaper(group: int) -> None:
    """Name a process group that has started, or by its negative one that has ended."""
    with suppress(OSError):
        cast(IO[bytes], _reaper().stdin).write(b"%d\n" % group)


def describe_exit(code: int, log: str) -> str:
    """Say how a process ended, with the last line of its log."""
    how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
    last = log.strip().rpartition("\n")[2]
    if last.startswith("Node.js v"):
        # That is how Node signs an uncaught error.
        errors = re.findall(r"(?m)^\w*Error\b.*", log)
        last = errors[-1] if errors else last
    return f"{how}: {last}" if last else how
