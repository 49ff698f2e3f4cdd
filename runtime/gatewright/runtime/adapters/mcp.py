"""One MCP server, spoken to over its standard streams for as long as a run lasts."""

import asyncio
import shutil
import tempfile
from contextlib import suppress
from typing import Any

from gatewright.compiler.plan import Capability
from gatewright.runtime.adapters.base import AgentError
from gatewright.runtime.running.attempt import Setup
from gatewright.runtime.running.environment import agent_environment
from gatewright.runtime.seams import Unavailable

# Starting is not the agent's answering, so it gets time of its own.
_START_SECONDS = 30
# The client starts a process group, but ends it only if the server will not leave by itself.
_THEN_END_ITS_CHILDREN = ["-c", '"$@"; kill -9 -$$', "sh"]


class McpServer:
    def __init__(self, server: Capability, setup: Setup) -> None:
        self.name, self._command, self._setup = server.name, server.command or [], setup
        self._timeout = setup.target.manifest.timeout_seconds
        self._ready: asyncio.Future[tuple[Any, list[Any]]] | None = None
        self._tasks: list[asyncio.Task[None]] = []

    async def tools(self) -> list[Any]:
        return (await self._connected())[1]

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The result, and whether it is a complaint."""
        client, _ = await self._connected()
        try:
            result = await client.call_tool(tool, arguments)
        except Exception as error:
            if "closed" in f"{type(error).__name__} {error}".lower():
                # It died. The next call starts another.
                self._ready = None
                raise AgentError("crash", f"the MCP server `{self.name}` died in a call") from None
            return f"the MCP server `{self.name}` did not answer: {error}", True
        texts = (getattr(each, "text", None) or f"[{each.type}]" for each in result.content)
        return "\n".join(texts), bool(result.is_error)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _connected(self) -> tuple[Any, list[Any]]:
        if self._ready is None:
            self._ready = asyncio.get_running_loop().create_future()
            self._tasks.append(asyncio.create_task(self._keep_open(self._ready)))
        return await asyncio.shield(self._ready)

    async def _keep_open(self, ready: "asyncio.Future[tuple[Any, list[Any]]]") -> None:
        """In a task of its own, since the client must be left by the task that entered it."""
        try:
            from mcp import Client, StdioServerParameters, stdio_client
        except ImportError:
            reason = 'MCP servers need the extra: `pip install "/path/to/gatewright[mcp]"`'
            return ready.set_exception(Unavailable(reason, permanent=True))
        program, env, root = self._command[0], agent_environment(self._setup), self._setup.root
        if not shutil.which(root / program if "/" in program else program, path=env["PATH"]):
            reason = f"the MCP server `{self.name}` did not start: there is no program `{program}`"
            return ready.set_exception(Unavailable(reason, permanent=True))
        arguments = [*_THEN_END_ITS_CHILDREN, *self._command]
        server = StdioServerParameters(command="/bin/sh", args=arguments, env=env, cwd=root)
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with (
                    asyncio.timeout(self._timeout + _START_SECONDS) as starting,
                    Client(stdio_client(server, log), read_timeout_seconds=self._timeout) as client,
                ):
                    page = await client.list_tools()
                    tools = [*page.tools]
                    while page.next_cursor:
                        page = await client.list_tools(cursor=page.next_cursor)
                        tools += page.tools
                    starting.reschedule(None)
                    ready.set_result((client, tools))
                    await asyncio.Future()
            except Exception as error:
                log.seek(0)
                last = log.read().strip().rpartition("\n")[2] or str(error) or "it did not answer"
                reason = f"the MCP server `{self.name}` did not start: {last}"
                with suppress(asyncio.InvalidStateError):
                    ready.set_exception(AgentError("crash", reason))
