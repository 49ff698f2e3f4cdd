"""Find the servers that a workspace's set-up has started, which are part of its trial."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.setup import processes

_LISTENING = "0A"
# How the kernel writes the addresses at which a call to 127.0.0.1 arrives.
_LOOPBACK_ADDRESSES = ("0100007F", "0" * 8, "0" * 32, "0" * 16 + "FFFF00000100007F")
# The launcher has no right to listen on these.
_PRIVILEGED_PORTS = range(1024)
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0
_PAUSE_GROWTH = 1.2


async def with_set_up_servers(launch: Launch) -> tuple[Launch, AsyncIterator[int] | None]:
    """Return a launch in a workspace with its servers' ports, and those that may yet be opened."""
    served = await asyncio.to_thread(_ports_of_servers, launch.folder)
    if served is None:
        return launch, None
    ports = {*launch.ports, *(port for port in served if port not in _PRIVILEGED_PORTS)}
    return replace(launch, ports=sorted(ports)), _later_ports(launch.folder, ports)


def _ports_of_servers(workspace: Path) -> set[int] | None:
    """Return the ports that a workspace's processes listen on, or None if it has no process."""
    own = [each for each in processes.all_processes() if _belongs_to(each, workspace)]
    if not own:
        return None
    open_files = {name for process in own for name in _open_files_of(process)}
    return {port for name, port in _listening_sockets() if name in open_files}


async def _later_ports(workspace: Path, known: set[int]) -> AsyncIterator[int]:
    """Yield each further port, since a server in the background may be slow to listen."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        await asyncio.sleep(pause)
        pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE_SECONDS)
        ports = await asyncio.to_thread(_ports_of_servers, workspace) or set()
        for port in ports - known:
            yield port
        known = known | ports


def _belongs_to(process: int, workspace: Path) -> bool:
    with suppress(OSError):
        is_marked = processes.was_started_for(process, workspace)
        return is_marked or processes.works_in(process, workspace)
    return False


def _open_files_of(process: int) -> Iterator[str]:
    with suppress(OSError):
        for descriptor in Path(f"/proc/{process}/fd").iterdir():
            with suppress(OSError):
                yield os.readlink(descriptor)


def _listening_sockets() -> Iterator[tuple[str, int]]:
    """Yield the name and the port of each. Those within a sandbox are not among them."""
    for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")):
        rows = table.read_text().splitlines()[1:] if table.exists() else []
        for _, local, _, state, _, _, _, _, _, inode, *_ in map(str.split, rows):
            address, _, port = local.partition(":")
            if state == _LISTENING and address in _LOOPBACK_ADDRESSES:
                yield f"socket:[{inode}]", int(port, 16)
