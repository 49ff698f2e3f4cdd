"""Pipes by which the hooks in a sandbox report to the runner, with no way to its files."""

import asyncio
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gatewright.runtime.dependencies.used_files import LoggedUse, parse_log
from gatewright.runtime.hooks import gatewright_files

_HOOKS_VARIABLE = "GATEWRIGHT_HOOKS"
_READ_BYTES = 2**16
_LONGEST_LINE_BYTES = 2**20


@contextmanager
def relayed_reports(
    env: Mapping[str, str], scratch: Path, is_real: Callable[[LoggedUse], bool]
) -> Iterator[dict[str, str]]:
    """Yield the variables that lead the hooks to pipes in `scratch`, whose lines are passed on."""

    def is_kept(line: bytes) -> bool:
        uses = [use for use in parse_log(line) if all(isinstance(part, str) for part in use)]
        return any(map(is_real, uses))

    variables = {}
    with ExitStack() as pipes:
        if gatewright_files.VARIABLE in env:
            log, repository = json.loads(env[gatewright_files.VARIABLE])
            # A Dask worker may not have the run's folder.
            if os.path.exists(log):
                pipes.enter_context(_relay(scratch / "files", log, is_kept))
            variables[gatewright_files.VARIABLE] = json.dumps([str(scratch / "files"), repository])
        settings = json.loads(env.get(_HOOKS_VARIABLE, "{}"))
        if settings.get("reports"):
            pipes.enter_context(_relay(scratch / "reports", settings["reports"], bool))
            settings["reports"] = str(scratch / "reports")
            variables[_HOOKS_VARIABLE] = json.dumps(settings)
        yield variables


@contextmanager
def _relay(pipe_path: Path, destination: str, is_kept: Callable[[bytes], bool]) -> Iterator[None]:
    """Append to a file those lines of a new pipe that are to be kept."""
    os.mkfifo(pipe_path, 0o600)
    # Open for writing too, it does not end when a process closes it.
    pipe = os.open(pipe_path, os.O_RDWR | os.O_NONBLOCK)
    unfinished = b""

    def pass_on() -> None:
        nonlocal unfinished
        with suppress(OSError):
            # One read empties a pipe.
            *lines, unfinished = (unfinished + os.read(pipe, _READ_BYTES)).split(b"\n")
            unfinished = unfinished[-_LONGEST_LINE_BYTES:]
            with open(os.open(destination, os.O_WRONLY | os.O_APPEND), "wb") as file:
                file.write(b"".join(line + b"\n" for line in lines if is_kept(line)))

    loop = asyncio.get_running_loop()
    loop.add_reader(pipe, pass_on)
    try:
        yield
    finally:
        loop.remove_reader(pipe)
        pass_on()
        os.close(pipe)
