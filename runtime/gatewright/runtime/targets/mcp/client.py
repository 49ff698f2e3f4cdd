"""The client of one MCP server, which stays connected for as long as a run lasts."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import JsonValue

from gatewright.compiler.plan import ResolvedCapability
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.mcp.library import McpJson, as_json, is_timeout, open_client
from gatewright.runtime.targets.mcp.results import result_text
from gatewright.runtime.targets.mcp.stdio import ServerPlace, StdioTransport
from gatewright.runtime.targets.mcp.streamable_http import HttpTransport
from gatewright.runtime.targets.mcp.transport import Transport, TransportFailure
from gatewright.spec.extras import how_to_add

if TYPE_CHECKING:
    from gatewright.runtime.workspaces.lending import Lending

# After this many starts have timed out, the run stops. Each takes half a minute, so a run that
# waited one out for every trial would take very long to end.
_MAX_TIMEOUTS_IN_A_ROW = 3


class McpTool(NamedTuple):
    """A tool as its server lists it."""

    name: str
    description: str | None
    input_schema: McpJson


class McpToolResult(NamedTuple):
    """What the model is told of a call, and whether that is a complaint."""

    text: str
    is_error: bool


@dataclass(frozen=True)
class _Connection:
    """An open connection, with the tools that the server listed on it."""

    client: Any
    tools: list[McpTool]
    transport: Transport
    # The error that ended the connection, once there is one.
    lost: asyncio.Future[BaseException]

    async def call_tool(self, tool: str, arguments: dict[str, JsonValue]) -> McpJson:
        """Call a tool. Version 1 of the library would wait on after it has lost the connection."""
        call = asyncio.create_task(self.client.call_tool(tool, arguments))
        try:
            await asyncio.wait([call, self.lost], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                raise self.lost.result()
            return as_json(call.result())
        finally:
            call.cancel()


class McpClient:
    """One MCP server of an agent. All trials share a connection, which the first one opens.

    In a workspace, a server that Gatewright starts is the attempt's own: see `client_for`.
    The methods raise AgentError if a server that Gatewright starts fails, and Unavailable if one
    at a URL does.
    """

    def __init__(
        self, server: ResolvedCapability, setup: RunSetup, place: ServerPlace | None = None
    ) -> None:
        self._place = place
        self.name = server.name
        self._server = server
        self._setup = setup
        # It keeps a failure that connecting again would not mend. Waits for it are shielded, so
        # that one trial's timeout does not cancel it for the others.
        self._connection: asyncio.Future[_Connection] | None = None
        self._connection_tasks: list[asyncio.Task[None]] = []
        self._timeouts_in_a_row = 0

    async def client_for(self, attempt: Attempt) -> "McpClient":
        """Return the client of the server that works in the attempt's working folder."""
        if self._server.url or attempt.request.working_folder is None:
            return self
        client = await attempt.keep(self, partial(self._client_in_workspace, attempt))
        # Starting the server is not the agent's time.
        with attempt.watch.paused():
            await client.tools()
        return client

    async def tools(self) -> list[McpTool]:
        """Return the server's tools, connecting to it first if need be."""
        connection = await asyncio.shield(self._connect())
        return connection.tools

    async def call(self, tool: str, arguments: dict[str, JsonValue]) -> McpToolResult:
        """Call one of the server's tools, connecting to it first if need be."""
        future = self._connect()
        connection = await asyncio.shield(future)
        try:
            result = await connection.call_tool(tool, arguments)
        except Exception as error:
            failure = connection.transport.call_failure(error)
            if failure is None:
                complaint = f"the MCP server `{self.name}` did not answer: {error}"
                return McpToolResult(complaint, is_error=True)
            if failure.needs_new_connection:
                self._forget(future)
            raise failure.error from None
        text = await asyncio.to_thread(result_text, result)
        return McpToolResult(text, result["isError"])

    def timeout_outage(self) -> Unavailable | None:
        """Return the outage that a long unanswered call is, or None for the agent's own server."""
        url = self._server.url
        if not url:
            return None
        return Unavailable(f"the MCP server `{self.name}` at {url} did not answer in time")

    async def close(self) -> None:
        """Close every connection, and end the server if Gatewright started it."""
        for task in self._connection_tasks:
            task.cancel()
        await asyncio.gather(*self._connection_tasks, return_exceptions=True)

    @cached_property
    def _lending(self) -> "Lending":
        from gatewright.runtime.workspaces.lending import Lending

        return Lending(self._setup)

    @asynccontextmanager
    async def _client_in_workspace(self, attempt: Attempt) -> AsyncIterator["McpClient"]:
        place = ServerPlace.of(self._setup, attempt.request.working_folder)
        async with self._lending.variables(attempt, place.env) as env:
            client = McpClient(self._server, self._setup, place._replace(env=env))
            try:
                yield client
            finally:
                await client.close()

    def _connect(self) -> asyncio.Future[_Connection]:
        """Return the shared connection, and begin to open one if there is none."""
        if self._connection is None:
            transport = self._new_transport()
            self._connection = asyncio.get_running_loop().create_future()
            task = asyncio.create_task(self._keep_open(transport, self._connection))
            self._connection_tasks.append(task)
        return self._connection

    def _forget(self, future: asyncio.Future[_Connection]) -> None:
        """Have the next trial connect afresh, unless another has done so already."""
        if self._connection is future:
            self._connection = None

    def _new_transport(self) -> Transport:
        if find_spec("mcp") is None:
            reason = f"MCP servers need the package `mcp`; {how_to_add('mcp')}"
            raise Unavailable(reason, permanent=True)
        if self._server.url:
            return HttpTransport(self._server)
        return StdioTransport(self._server, self._setup, self._place or ServerPlace.of(self._setup))

    async def _keep_open(self, transport: Transport, future: asyncio.Future[_Connection]) -> None:
        """Open a connection, put it or its failure in `future`, and hold it until cancelled.

        This needs a task of its own, since the client must be left by the task that entered it.
        """
        lost: asyncio.Future[BaseException] = asyncio.Future()
        try:
            _silence_library()
            timeout_seconds = self._setup.target.settings.timeout_seconds
            async with (
                asyncio.timeout(transport.start_seconds) as start_timeout,
                transport.open() as streams,
                open_client(streams, timeout_seconds) as client,
            ):
                tools = await _list_all_tools(client)
                start_timeout.reschedule(None)
                self._timeouts_in_a_row = 0
                future.set_result(_Connection(client, tools, transport, lost))
                never_done: asyncio.Future[None] = asyncio.Future()
                await never_done
        except Exception as error:
            cause = _first_cause(error)
            lost.set_result(cause)
            failure = self._start_failure(transport, cause)
            was_open = future.done()
            if was_open or failure.needs_new_connection:
                self._forget(future)
            if not was_open:
                future.set_exception(failure.error)

    def _start_failure(self, transport: Transport, error: BaseException) -> TransportFailure:
        """Explain a failure to connect, which is permanent after too many timeouts in a row."""
        failure = transport.start_failure(error)
        if is_timeout(error) and isinstance(failure.error, Unavailable):
            self._timeouts_in_a_row += 1
            failure.error.permanent = self._timeouts_in_a_row >= _MAX_TIMEOUTS_IN_A_ROW
        return failure


async def _list_all_tools(client: Any) -> list[McpTool]:
    page = as_json(await client.list_tools())
    tools = page["tools"]
    while page["nextCursor"]:
        page = as_json(await client.list_tools(cursor=page["nextCursor"]))
        tools += page["tools"]
    return [McpTool(tool["name"], tool["description"], tool["inputSchema"]) for tool in tools]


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
