"""Connections between a sandbox's own loopback and the machine's, each on the same port."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from functools import partial

from gatewright.runtime.gateway.server.http_proxy import pipe

_HOST = "127.0.0.1"
# The most descriptors that Linux passes in one message.
_MOST_SOCKETS = 253
_MESSAGE_BYTES = 64
# How long what was sent just before the end may take to arrive.
_DRAIN_SECONDS = 1
_POLL_SECONDS = 0.02

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_Connect = Callable[[], Awaitable[_Streams]]


class Tunnels:
    """The ports of one sandbox that lead out of it or into it."""

    def __init__(self) -> None:
        self._servers: list[asyncio.Server] = []
        self._connections: set[asyncio.Task[None]] = set()
        self._serving: asyncio.Task[None] | None = None
        self._asking = asyncio.Lock()

    async def lead_out(self, listeners: Iterable[socket.socket]) -> None:
        """Pass on what reaches these sockets, which listen inside, to their ports outside."""
        for listener in listeners:
            connect = partial(asyncio.open_connection, _HOST, listener.getsockname()[1])
            accept = partial(self._accept, connect)
            self._servers.append(await asyncio.start_server(accept, sock=listener, backlog=1024))

    def lead_in(self, port: int, supply: socket.socket) -> None:
        """Open a port outside as soon as the program listens on it inside."""
        self._serving = asyncio.create_task(self._serve(port, supply))

    def stop_serving(self) -> None:
        """Stop waiting for the program to listen."""
        if self._serving:
            self._serving.cancel()

    async def close(self) -> None:
        """Close the ports, and then the connections that do not end by themselves."""
        for server in self._servers:
            server.close()
        try:
            if self._connections:
                await asyncio.wait(self._connections, timeout=_DRAIN_SECONDS)
        finally:
            for connection in self._connections:
                connection.cancel()

    async def _serve(self, port: int, supply: socket.socket) -> None:
        connect = partial(self._connect_inside, port, supply)
        while True:
            with suppress(OSError):
                _, writer = await connect()
                writer.close()
                server = await asyncio.start_server(partial(self._accept, connect), _HOST, port)
                self._servers.append(server)
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _connect_inside(self, port: int, supply: socket.socket) -> _Streams:
        """Connect to a port inside, with a socket that the launcher has made there."""
        async with self._asking:
            supply.send(b".")
            _, sockets = await receive_sockets(supply)
        if not sockets:
            raise ConnectionRefusedError
        try:
            await asyncio.get_running_loop().sock_connect(sockets[0], (_HOST, port))
        except BaseException:
            sockets[0].close()
            raise
        return await asyncio.open_connection(sock=sockets[0])

    def _accept(
        self, connect: _Connect, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        connection = asyncio.create_task(_join(reader, writer, connect))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)


async def receive_sockets(channel: socket.socket) -> tuple[bytes, list[socket.socket]]:
    """Wait for a message of the launcher's, and return it with the sockets that came with it."""
    loop = asyncio.get_running_loop()
    is_readable = asyncio.Event()
    descriptor = channel.fileno()
    loop.add_reader(descriptor, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(descriptor)
    message, descriptors, _, _ = socket.recv_fds(channel, _MESSAGE_BYTES, _MOST_SOCKETS)
    sockets = [socket.socket(fileno=each) for each in descriptors]
    for each in sockets:
        each.setblocking(False)
        each.set_inheritable(False)
    return message, sockets


async def _join(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, connect: _Connect
) -> None:
    """Pass bytes both ways, until the server's side ends."""
    with closing(writer), suppress(OSError):
        server_reader, server_writer = await connect()
        with closing(server_writer):
            sending = asyncio.create_task(_send(reader, server_writer))
            try:
                await pipe(server_reader, writer)
            finally:
                sending.cancel()


async def _send(reader: asyncio.StreamReader, server_writer: asyncio.StreamWriter) -> None:
    """Pass on what the client sends. The server learns of its end, even if that is abrupt."""
    await pipe(reader, server_writer)
    if not reader.at_eof():
        server_writer.close()
