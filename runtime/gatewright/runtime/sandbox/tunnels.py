"""Connections between a sandbox's own loopback and the machine's, each on the same port."""

import asyncio
import socket
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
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
        self._waiting: list[asyncio.Task[None]] = []
        self._asking = asyncio.Lock()

    async def lead_out(self, listeners: Iterable[socket.socket]) -> None:
        """Pass on what reaches these sockets, which listen inside, to their ports outside."""
        for listener in listeners:
            connect = partial(asyncio.open_connection, _HOST, listener.getsockname()[1])
            accept = partial(self._accept, connect)
            self._servers.append(await asyncio.start_server(accept, sock=listener, backlog=1024))

    def lead_out_later(self, ports: AsyncIterable[int], supply: socket.socket) -> None:
        """Open each of these ports inside as it becomes known."""
        self._waiting.append(asyncio.create_task(self._lead_out_each(ports, supply)))

    def lead_in(self, port: int, supply: socket.socket) -> None:
        """Open a port outside as soon as the program listens on it inside."""
        self._waiting.append(asyncio.create_task(self._serve(port, supply)))

    def stop_waiting(self) -> None:
        """Open no further port."""
        for task in self._waiting:
            task.cancel()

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

    async def _lead_out_each(self, ports: AsyncIterable[int], supply: socket.socket) -> None:
        async for port in ports:
            # The program may have taken the port for a server of its own.
            with suppress(OSError), await self._socket_inside(supply) as listener:
                listener.bind((_HOST, port))
                await self.lead_out([listener.dup()])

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

    async def _socket_inside(self, supply: socket.socket) -> socket.socket:
        """Return a new socket of the sandbox's network, which the launcher makes."""
        async with self._asking:
            supply.send(b".")
            _, sockets = await receive_sockets(supply)
        if not sockets:
            raise ConnectionRefusedError
        return sockets[0]

    async def _connect_inside(self, port: int, supply: socket.socket) -> _Streams:
        client = await self._socket_inside(supply)
        try:
            await asyncio.get_running_loop().sock_connect(client, (_HOST, port))
        except BaseException:
            client.close()
            raise
        return await asyncio.open_connection(sock=client)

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
