"""The tools of a `provider` agent: a case's canned replies, Python functions, and MCP servers."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pydantic import JsonValue

from gatewright.compiler.plan import ResolvedCapability
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Event, ToolCall, Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.canned_replies import NO_CANNED_REPLY, find_canned_reply
from gatewright.runtime.worker.parent.tasks import (
    CallTool,
    DescribeTool,
    ImportEntryPoint,
    ToolDescription,
)
from gatewright.spec.diagnostics import closest, listed

if TYPE_CHECKING:
    from gatewright.runtime.targets.mcp.client import McpClient
    from gatewright.runtime.targets.workers import TargetWorkers

_NO_PARAMETERS: JsonValue = {"type": "object", "properties": {}}
_MOST_LISTED = 50


class _ToolOutput(NamedTuple):
    """What a tool gave. Its complaint goes back to the model, as it would in production."""

    result: object = None
    error: str | None = None


def result_as_text(result: object) -> str:
    """Return a tool's result as the model is sent it."""
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


class Toolbox:
    """The tools of one target, with the workers and servers that run them for a whole run."""

    def __init__(self, setup: RunSetup) -> None:
        target = setup.target
        self._setup = setup
        self._tools = {tool.name: tool for tool in target.enabled("tool")}
        all_tools = [tool for tool in target.capabilities if tool.kind == "tool"]
        self._disabled = {tool.name for tool in all_tools if not tool.enabled}
        self._servers = _clients_for_servers(setup)
        self._workers = _workers_for_functions(setup)
        self._is_replayed = setup.mode == "replay"
        # These two are filled in for the first trial, since servers and workers must be asked.
        self._definitions: list[JsonValue] | None = None
        self._server_of: dict[str, McpClient] = {}
        self._describing = asyncio.Lock()

    async def definitions(self, attempt: Attempt) -> list[JsonValue]:
        """Return the tools as a model is offered them.

        Raises Unavailable if the case fakes a tool under a misspelt name.
        """
        if self._definitions is None:
            async with self._describing:
                self._definitions = self._definitions or await self._describe_all(attempt)
            attempt.watch.restart()
        request = attempt.request
        self._refuse_misspelt("tool_replies", {canned.tool for canned in request.tool_replies})
        self._refuse_misspelt("tool_faults", {fault["tool"] for fault in request.tool_faults})
        return self._definitions

    def can_run(self, names: Iterable[str], request: Request) -> bool:
        """Return whether calls of these tools get a result, if only that there is no such tool."""
        canned = {reply.tool for reply in request.tool_replies}
        if not (canned or self._workers or self._servers):
            return False
        without_code = {name for name, tool in self._tools.items() if not tool.entrypoint}
        only_declared = without_code - canned - self._server_of.keys()
        return only_declared.isdisjoint(names)

    async def run(self, call: ToolCall, attempt: Attempt) -> Event:
        """Carry out a call, and return it as a step."""
        arguments = {} if call.arguments in (None, "") else call.arguments
        output = await self._output_of(call.name, arguments, attempt)
        return Event("tool", call.name, arguments, output.result, output.error)

    def failure_of_slow_tool(self, name: str, timeout: AgentError) -> AgentError | Unavailable:
        """Return what it means that an attempt's time ran out in a long call of this tool."""
        if self._entrypoint_of(name):
            return _tool_failure(name, timeout)
        server = self._server_of.get(name)
        outage = server.timeout_outage() if server else None
        return outage or timeout

    def servers_used_in(self, steps: Sequence[Event]) -> list[str]:
        """Return the names of the MCP servers whose tools these steps call."""
        servers = (self._server_of.get(step.name) for step in steps)
        return sorted({server.name for server in servers if server})

    async def close(self) -> None:
        """End the servers and the workers."""
        closing = [server.close() for server in self._servers]
        if self._workers:
            closing.append(self._workers.close())
        await asyncio.gather(*closing)

    async def _output_of(self, name: str, arguments: object, attempt: Attempt) -> _ToolOutput:
        if name not in self._tools and name not in self._server_of:
            known = listed([*self._tools, *self._server_of], _MOST_LISTED)
            return _ToolOutput(error=f"there is no such tool; there are {known}")
        if not isinstance(arguments, dict):
            return _ToolOutput(error="the arguments are not a JSON object")
        canned = find_canned_reply(attempt.request.tool_replies, name, arguments)
        if canned:
            return _ToolOutput(canned.reply, canned.error)
        if not self._may_run_for_real(name, attempt):
            return _ToolOutput(error=NO_CANNED_REPLY)
        entrypoint = self._entrypoint_of(name)
        if entrypoint:
            task = CallTool(entrypoint, arguments, attempt.request.folder, self._is_replayed)
            return await self._call_function(name, task, attempt)
        if name in self._server_of:
            server = await self._server_of[name].client_for(attempt)
            text, is_error = await server.call(name, arguments)
            return _ToolOutput(error=text or "the call failed") if is_error else _ToolOutput(text)
        return _ToolOutput(error=NO_CANNED_REPLY)

    def _may_run_for_real(self, name: str, attempt: Attempt) -> bool:
        """Return whether a call that no canned reply fits may go on to the tool itself."""
        request = attempt.request
        if all(canned.tool != name for canned in request.tool_replies):
            return True
        if name in self._tools and self._tools[name].read_only:
            return True
        from gatewright.runtime.gateway.recording.player import is_recorded_by_release_0_1

        # Release 0.1.0 ran any tool, and its recordings have the real result.
        return is_recorded_by_release_0_1(self._setup, attempt.case, request.trial)

    async def _call_function(self, name: str, task: CallTool, attempt: Attempt) -> _ToolOutput:
        assert self._workers
        pool = await self._workers.pool_for(attempt)
        try:
            if attempt.request.working_folder:
                # Each attempt starts a worker and imports the tool, which is not the agent's time.
                with attempt.watch.paused(), attempt.side_task() as part:
                    await pool.call(ImportEntryPoint(task.entrypoint), part)
            with attempt.side_task() as part:
                returned = await pool.call(task, part)
        except AgentError as error:
            if error.kind != "exception":
                raise _tool_failure(name, error) from None
            return _ToolOutput(error=str(error))
        if returned.text_in_0_1:
            attempt.gateway.note_rewording(returned.text_in_0_1, result_as_text(returned.result))
        return _ToolOutput(returned.result)

    def _entrypoint_of(self, name: str) -> str | None:
        return self._tools[name].entrypoint if name in self._tools else None

    def _refuse_misspelt(self, key: str, names: set[str]) -> None:
        known = self._disabled.union(self._tools, self._server_of)
        for name in sorted(names - known):
            # One that is not even near may be another target's.
            near = closest(name, known)
            if near:
                raise Unavailable(f"`{key}` names `{name}`; did you mean `{near}`?")

    async def _describe_all(self, attempt: Attempt) -> list[JsonValue]:
        descriptions = await self._describe_served_tools(attempt)
        for name, tool in self._tools.items():
            served = descriptions.get(name, ToolDescription())
            descriptions[name] = await self._describe_declared(tool, served, attempt)
        return [_definition(name, description) for name, description in descriptions.items()]

    async def _describe_served_tools(self, attempt: Attempt) -> dict[str, ToolDescription]:
        """Ask the MCP servers for their tools, and note which server has each."""
        descriptions = {}
        for server in self._servers:
            client = await server.client_for(attempt)
            for tool in await client.tools():
                if self._server_of.get(tool.name, server) is not server:
                    raise AgentError("crash", f"two MCP servers offer the tool `{tool.name}`")
                if tool.name not in self._disabled:
                    self._server_of[tool.name] = server
                    descriptions[tool.name] = ToolDescription(tool.description, tool.input_schema)
        return descriptions

    async def _describe_declared(
        self, tool: ResolvedCapability, fallback: ToolDescription, attempt: Attempt
    ) -> ToolDescription:
        """Describe a tool as the manifest does, and otherwise as its function or server does."""
        if tool.entrypoint and self._workers and not (tool.description and tool.parameters):
            pool = await self._workers.pool_for(attempt)
            with attempt.side_task() as part:
                fallback = await pool.call(DescribeTool(tool.entrypoint, tool.parameters), part)
        return ToolDescription(
            tool.description or fallback.description,
            tool.parameters or fallback.parameters or _NO_PARAMETERS,
        )


def _clients_for_servers(setup: RunSetup) -> list["McpClient"]:
    servers = [server for server in setup.target.enabled("mcp") if server.command or server.url]
    if not servers:
        return []
    from gatewright.runtime.targets.mcp.client import McpClient

    return [McpClient(server, setup) for server in servers]


def _workers_for_functions(setup: RunSetup) -> "TargetWorkers | None":
    if not any(tool.entrypoint for tool in setup.target.enabled("tool")):
        return None
    from gatewright.runtime.targets.workers import TargetWorkers
    from gatewright.runtime.worker.parent.pool import PoolSettings

    settings = PoolSettings(setup.target.settings.timeout_seconds)
    return TargetWorkers(setup.for_extensions(), settings)


def _definition(name: str, tool: ToolDescription) -> JsonValue:
    function = {"name": name, "description": tool.description or "", "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _tool_failure(name: str, error: AgentError) -> AgentError:
    return AgentError(error.kind, f"the tool `{name}` failed: {error}")
