"""The proxy through which a confined process reaches the hosts that its manifest allows."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from gatewright.runtime.gateway.routing.proxies import Proxies
from gatewright.runtime.gateway.server.http_proxy import (
    forward_if_allowed,
    read_proxy_request,
)
from gatewright.spec.sandbox import SandboxAllowances


@asynccontextmanager
async def host_proxy(allowed: SandboxAllowances) -> AsyncIterator[int]:
    """Run a proxy for one sandbox, and yield its port."""
    proxies = Proxies(os.environ)
    connections: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            request = await read_proxy_request(reader)
            await forward_if_allowed(request, b"", reader, writer, proxies, allowed)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(serve(reader, writer))
        connections.add(connection)
        connection.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1")
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for connection in connections:
            connection.cancel()
