"""The loopback endpoint that leads an agent's own clients into the gateway.

Each worker or command gets URLs of its own and takes one trial at a time, so every call lands in
the right trial. The URLs cannot be guessed, since calls to them are sent on with the user's key.
"""

import asyncio
import json
import secrets
from functools import cached_property, partial
from typing import TYPE_CHECKING

from gatewright.runtime import hooks
from gatewright.runtime.gateway.routing.routes import GatewayRoute, agent_routes
from gatewright.runtime.gateway.routing.variables import (
    AZURE_VARIABLES,
    FALLBACK_VARIABLES,
    PROVIDER_URLS,
    VARIABLE_NAMES,
)
from gatewright.runtime.gateway.server.agent_environment import dummy_key_names
from gatewright.runtime.gateway.server.direct_calls import DirectCalls
from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.records.redaction.learning import learned
from gatewright.runtime.setup.environment import is_given, model_key_names, own_variables
from gatewright.runtime.setup.keys import KNOWN_KEY_NAMES, NO_KEY
from gatewright.runtime.setup.run_setup import RunSetup

if TYPE_CHECKING:
    from gatewright.runtime.gateway.server.bypass import BypassDetector
    from gatewright.runtime.gateway.server.handler import GatewayServer

_HOST = "127.0.0.1"


class Loopback:
    """The port that one target's processes call, which is opened when the first needs it."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._processes_by_token: dict[str, ProcessRoutes] = {}
        self._direct_calls = DirectCalls(self._processes_by_token)
        self._listening: asyncio.Future[asyncio.Server] | None = None
        self._server: GatewayServer | None = None

    @property
    def was_called(self) -> bool:
        """Return whether any client has connected."""
        return self._server is not None

    async def open_routes(self) -> ProcessRoutes:
        """Return the URLs for a new process, with the variables that lead it to them."""
        port = await self._port()
        address = f"{_HOST}:{port}"
        process = ProcessRoutes(secrets.token_hex(16), ports=[port])
        root_url = f"http://{address}/{process.token}/"
        for route in self._routes.values():
            number = VARIABLE_NAMES.index(route.variable)
            process.env[route.variable] = f"{root_url}{number}{route.base_path}"

        hook_settings: dict[str, object] = {**self._hook_settings, "gateway": root_url}
        if self._detector:
            on_bypass = partial(self._note_bypass, process)
            process.proxy = await self._detector.listen(on_bypass, address)
            process.ports.append(process.proxy.sockets[0].getsockname()[1])
            hook_settings |= self._detector.hook_settings(process.proxy)
        if self._setup.can_call_live:
            hook_settings["directCalls"] = await self._direct_calls.hook_settings(process)
        process.env |= self._proxy_variables(process.proxy, address)
        process.env["GATEWRIGHT_HOOKS"] = json.dumps(hook_settings)
        process.env["NODE_OPTIONS"] = self._node_options()

        self._processes_by_token[process.token] = process
        return process

    def close_routes(self, process: ProcessRoutes) -> None:
        """Stop answering at the URLs of a process."""
        process.attempt = None
        self._processes_by_token.pop(process.token, None)
        if process.proxy:
            process.proxy.close()

    async def close(self) -> None:
        """Close the port, and every connection that is still open."""
        if self._listening is None:
            return
        listener = await self._listening
        listener.close()
        for process in list(self._processes_by_token.values()):
            self.close_routes(process)
        await self._direct_calls.close()
        if self._server:
            await self._server.close()
        if self._detector:
            await self._detector.close()

    def _proxy_variables(self, proxy: asyncio.Server | None, address: str) -> dict[str, str]:
        """Return variables that lead to the bypass proxy, or keep the user's off the gateway."""
        if self._detector and proxy and self._detector.can_be_the_proxy:
            return self._detector.proxy_variables(proxy, address)
        if not any(name.lower() in ("http_proxy", "all_proxy") for name in self._variables):
            return {}
        exempt_hosts = self._variables.get("no_proxy") or self._variables.get("NO_PROXY")
        no_proxy = f"{exempt_hosts},{_HOST}" if exempt_hosts else _HOST
        return {"no_proxy": no_proxy, "NO_PROXY": no_proxy}

    def _node_options(self) -> str:
        """Return the agent's NODE_OPTIONS, with the one that makes Node load the hooks."""
        quoted_path = json.dumps(hooks.NODE_ENTRY, ensure_ascii=False)
        options = self._variables.get("NODE_OPTIONS", "")
        return f"{options} --require {quoted_path}".strip()

    @cached_property
    def _dummy_names(self) -> set[str]:
        return dummy_key_names(self._setup)

    @cached_property
    def _variables(self) -> dict[str, str]:
        """Return the agent's variables, and a dummy for an endpoint that only a live run needs."""
        variables = own_variables(self._setup)
        dummy_endpoints = dict.fromkeys(AZURE_VARIABLES & self._dummy_names, NO_KEY)
        return dummy_endpoints | variables

    @cached_property
    def _routes(self) -> dict[str, GatewayRoute]:
        return {route.variable: route for route in agent_routes(self._setup, self._variables)}

    @cached_property
    def _hook_settings(self) -> dict[str, object]:
        """Return the settings that all processes share. The `hooks` package describes them."""
        routes = self._routes
        return {
            "variables": VARIABLE_NAMES,
            "pairs": FALLBACK_VARIABLES,
            "providers": list(PROVIDER_URLS.values()),
            "unset": [name for name in routes if not is_given(name, self._setup)],
            "assumed": [name for name, route in routes.items() if route.upstream.is_assumed],
            "keys": self._locked_key_names(),
            "dummy": NO_KEY,
            "reports": learned.pipe_path(),
            "root": str(self._setup.root),
        }

    def _locked_key_names(self) -> list[str]:
        """Return the variables that keep their dummy, whatever the agent assigns to them."""
        withheld = self._setup.withheld_keys.difference(self._setup.target.settings.env)
        if self._setup.can_call_live:
            return sorted(withheld)
        # The secret of a tool has a dummy only because it is missing, so the agent may set it.
        missing_secrets = set(self._setup.target.secrets) - self._variables.keys()
        model_keys = model_key_names(self._setup, dict.fromkeys(missing_secrets, ""))
        tool_secrets = missing_secrets - model_keys
        dummy_keys = self._dummy_names - set(VARIABLE_NAMES) - tool_secrets
        return sorted(dummy_keys | KNOWN_KEY_NAMES | withheld)

    @cached_property
    def _detector(self) -> "BypassDetector | None":
        if self._setup.mode == "live":
            return None
        from gatewright.runtime.gateway.server.bypass import BypassDetector

        return BypassDetector(self._setup, self._variables, self._routes.values())

    async def _port(self) -> int:
        if self._listening is None:
            loop = asyncio.get_running_loop()
            starting = loop.create_server(self._new_connection, _HOST, backlog=1024)
            self._listening = asyncio.ensure_future(starting)
        listener = await self._listening
        port: int = listener.sockets[0].getsockname()[1]
        return port

    def _new_connection(self) -> asyncio.Protocol:
        if self._server is None:
            # Imported at the first call, which many agents never make.
            from gatewright.runtime.gateway.server.handler import GatewayServer

            self._server = GatewayServer(
                self._setup, self._variables, self._routes, self._processes_by_token
            )
        return self._server.new_connection()

    def _note_bypass(self, process: ProcessRoutes, address: str) -> None:
        if process.attempt is None:
            return
        failures = process.attempt.failed_calls()
        if failures:
            failures.note_bypass(address, was_stopped=not self._setup.can_call_live)
        progress = process.attempt.gateway.replay
        if progress:
            progress.note_difference(f"a model call to {address} went round the gateway")
