"""The tools of a `provider` agent: a case's canned replies, Python functions, and MCP servers."""

import asyncio
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan import ResolvedCapability
from gatewright.runtime.interface.seams import Event, ToolCall, Unavailable
from gatewright.runtime.matching.arguments import Comparer
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.base import AgentError, Call, Request
from gatewright.runtime.targets.mcp.server import McpClient
from gatewright.runtime.worker.host import Host
from gatewright.spec.diagnostics import closest, listed

_NO_PARAMETERS: JsonValue = {"type": "object", "properties": {}}


class Toolbox:
    def __init__(self, setup: RunSetup) -> None:
        target = setup.target
        self._tools = {tool.name: tool for tool in target.enabled("tool")}
        self._disabled = {c.name for c in target.capabilities if c.kind == "tool" and not c.enabled}
        served = [each for each in target.enabled("mcp") if each.command or each.url]
        self._servers = [McpClient(each, setup) for each in served]
        has_code = any(tool.entrypoint for tool in self._tools.values())
        self._host = Host(setup, target.settings.timeout_seconds) if has_code else None
        self._definitions: list[JsonValue] | None = None
        self._describing = asyncio.Lock()
        self.server_of: dict[str, McpClient] = {}

    async def definitions(self, call: Call) -> list[JsonValue]:
        if self._definitions is None:
            async with self._describing:
                self._definitions = self._definitions or await self._describe(call)
            call.watch.restart()
        self._refuse_misspelt("tool_replies", {each.tool for each in call.request.tool_replies})
        self._refuse_misspelt("tool_faults", {each["tool"] for each in call.request.tool_faults})
        return self._definitions

    def _refuse_misspelt(self, key: str, names: set[str]) -> None:
        known = {*self._tools, *self.server_of, *self._disabled}
        for name in sorted(names - known):
            # One that is not even near may be another target's.
            if near := closest(name, known):
                raise Unavailable(f"`{key}` names `{name}`; did you mean `{near}`?")

    def can_answer(self, calls: list[ToolCall], request: Request) -> bool:
        """A call that nothing can carry out is the agent's answer, and ends its turn."""
        canned = {each.tool for each in request.tool_replies}
        idle = {name for name, tool in self._tools.items() if not tool.entrypoint}
        idle -= canned | self.server_of.keys()
        is_equipped = bool(canned or self._host or self._servers)
        return is_equipped and idle.isdisjoint(call.name for call in calls)

    async def run(self, asked: ToolCall, call: Call) -> Event:
        """A tool's complaint goes back to the model, as it would in production."""
        name, arguments = asked.name, {} if asked.arguments in (None, "") else asked.arguments

        def step(result: object = None, error: str | None = None) -> Event:
            return Event("tool", name, arguments, result, error)

        if name not in self._tools and name not in self.server_of:
            known = listed([*self._tools, *self.server_of], 50)
            return step(error=f"there is no such tool; there are {known}")
        if not isinstance(arguments, dict):
            return step(error="the arguments are not a JSON object")
        for canned in call.request.tool_replies:
            comparer = Comparer(is_text_loose=False, allows_extras=True, ignores_case=True)
            if (
                canned.tool == name
                and not comparer.arguments(canned.when, arguments, {}).differences
            ):
                return step(canned.reply, canned.error)
        tool = self._tools.get(name)
        if tool and tool.entrypoint and self._host:
            task = {"arguments": arguments, "folder": call.request.folder}
            try:
                return step(
                    await self._host.run(
                        {"task": "call", "entrypoint": tool.entrypoint, **task}, call
                    )
                )
            except AgentError as error:
                if error.kind != "exception":
                    raise AgentError(error.kind, f"the tool `{name}` failed: {error}") from None
                return step(error=str(error))
        if server := self.server_of.get(name):
            text, is_error = await server.call(name, arguments)
            return step(error=text or "the call failed") if is_error else step(text)
        return step(error="nothing is known for these arguments")

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in (*self._servers, self._host) if each))

    async def _describe(self, call: Call) -> list[JsonValue]:
        served: dict[str, Any] = {}
        for server in self._servers:
            for tool in await server.tools():
                if self.server_of.get(tool.name, server) is not server:
                    raise AgentError("crash", f"two MCP servers offer the tool `{tool.name}`")
                if tool.name not in self._disabled:
                    self.server_of[tool.name] = server
                    served[tool.name] = {
                        "description": tool.description,
                        "parameters": tool.input_schema,
                    }
        for name, declared in self._tools.items():
            served[name] = await self._declared(declared, served.get(name, {}), call)
        return [
            {
                "type": "function",
                "function": {"name": name, **about, "description": about["description"] or ""},
            }
            for name, about in served.items()
        ]

    async def _declared(
        self, tool: ResolvedCapability, found: dict[str, Any], call: Call
    ) -> dict[str, Any]:
        """What the manifest says wins over what the function or server says of itself."""
        if tool.entrypoint and self._host and not (tool.description and tool.parameters):
            task = {"entrypoint": tool.entrypoint, "parameters": tool.parameters}
            found = await self._host.run({"task": "describe", **task}, call)
        return {
            "description": tool.description or found.get("description"),
            "parameters": tool.parameters or found.get("parameters") or _NO_PARAMETERS,
        }
