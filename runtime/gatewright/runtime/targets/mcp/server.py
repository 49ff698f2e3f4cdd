"""One MCP server, kept connected for as long as a run lasts."""

import asyncio
import logging
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pydantic import JsonValue

from gatewright.compiler.plan import ResolvedCapability
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.mcp.results import result_text
from gatewright.runtime.targets.mcp.transports import (
    HttpTransport,
    StdioTransport,
    Transport,
    is_timeout,
)

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

# Each takes half a minute, so a run that waited them out for every trial would not end for long.
_MOST_TIMEOUTS_IN_A_ROW = 3


@dataclass(frozen=True)
class _Connection:
    client: "Client"
    tools: "list[Tool]"
    transport: Transport


class McpClient:
    def __init__(self, server: ResolvedCapability, setup: RunSetup) -> None:
        self.name = server.name
        self._server = server
        self._setup = setup
        self._ready: asyncio.Future[_Connection] | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._timeouts_in_a_row = 0

    async def tools(self) -> "list[Tool]":
        """Return the server's tools, connecting to it first if need be."""
        return (await asyncio.shield(self._connecting())).tools

    async def call(self, tool: str, arguments: dict[str, JsonValue]) -> tuple[str, bool]:
        """Return what the model is told of a call, and whether that is a complaint."""
        ready = self._connecting()
        connection = await asyncio.shield(ready)
        try:
            result = await connection.client.call_tool(tool, arguments)
        except Exception as error:
            failure = connection.transport.call_failure(error)
            if failure is None:
                return f"the MCP server `{self.name}` did not answer: {error}", True
            if failure.needs_new_connection and self._ready is ready:
                self._ready = None
            raise failure.error from None
        return await asyncio.to_thread(result_text, result), result.is_error

    def outage_of_silence(self) -> Unavailable | None:
        """Return the outage that a long unanswered call is, or None for the agent's own server."""
        url = self._server.url
        if not url:
            return None
        return Unavailable(f"the MCP server `{self.name}` at {url} did not answer in time")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _connecting(self) -> "asyncio.Future[_Connection]":
        if self._ready is None:
            if find_spec("mcp") is None:
                reason = 'MCP servers need the extra: `pip install "/path/to/gatewright[mcp]"`'
                raise Unavailable(reason, permanent=True)
            kind = HttpTransport if self._server.url else StdioTransport
            transport = kind(self._server, self._setup)
            self._ready = asyncio.get_running_loop().create_future()
            self._tasks.append(asyncio.create_task(self._keep_open(transport, self._ready)))
        return self._ready

    async def _keep_open(self, transport: Transport, ready: "asyncio.Future[_Connection]") -> None:
        """Run in a task of its own, since the client must be left by the task that entered it."""
        try:
            from mcp import Client

            _silence_library()
            timeout = self._setup.target.settings.timeout_seconds
            async with (
                asyncio.timeout(transport.start_seconds) as starting,
                transport.opened() as streams,
                Client(streams, read_timeout_seconds=timeout) as client,
            ):
                tools = await _all_tools(client)
                starting.reschedule(None)
                self._timeouts_in_a_row = 0
                ready.set_result(_Connection(client, tools, transport))
                await asyncio.Future()
        except Exception as error:
            cause = _first_cause(error)
            failure = transport.start_failure(cause)
            if is_timeout(cause) and isinstance(failure.error, Unavailable):
                self._timeouts_in_a_row += 1
                failure.error.permanent = self._timeouts_in_a_row >= _MOST_TIMEOUTS_IN_A_ROW
            if self._ready is ready and (ready.done() or failure.needs_new_connection):
                self._ready = None
            if not ready.done():
                ready.set_exception(failure.error)


async def _all_tools(client: "Client") -> "list[Tool]":
    page = await client.list_tools()
    tools = [*page.tools]
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _first_cause(error: BaseException) -> BaseException:
    """Return the error inside the groups that the library's tasks wrap it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _silence_library() -> None:
    """Keep the library's tracebacks, which may quote a URL or a header, off the terminal."""
    for name in ("mcp", "client"):
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False
