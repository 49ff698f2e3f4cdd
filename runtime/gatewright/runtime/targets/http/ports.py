"""Find a port for a service, and see whether something answers on one."""

import asyncio
import random
import socket
from contextlib import suppress

# Below the range from which systems hand out ports by themselves, so that no other socket is given
# the port while the service is starting.
_CANDIDATES = range(20_000, 32_768)
_MOST_TRIES = 100
_CONNECT_SECONDS = 1

# The ports that this process has given to services which may not be listening yet.
_reserved: set[int] = set()


def reserve_port() -> int:
    """Return a port that nothing holds, and give it out no more until it is released."""
    for port in random.SystemRandom().sample(_CANDIDATES, _MOST_TRIES):
        if port in _reserved:
            continue
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            _reserved.add(port)
            return port
    raise OSError("no port is free")


def release_port(port: int) -> None:
    """Allow a port to be given out again."""
    _reserved.discard(port)


async def is_listening(host: str, port: int) -> bool:
    """Return whether a connection to this port is accepted."""
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            _, writer = await asyncio.open_connection(host, port)
    except OSError:
        return False
    writer.close()
    return True
