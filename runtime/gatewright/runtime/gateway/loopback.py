"""The loopback endpoint that leads an agent's own clients into the gateway.

Each worker or command gets URLs of its own and takes one trial at a time, so every call lands in
the right trial. The URLs cannot be guessed, since calls to them are sent on with the user's key.
"""

import asyncio
import json
import os
import secrets
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.runtime.gateway.agent_environment import names_without_a_key
from gatewright.runtime.gateway.process_routes import GatewayRoutes
from gatewright.runtime.gateway.routes import (
    AZURE_VARIABLES,
    PROVIDER_URLS,
    STANDS_IN,
    VARIABLE_NAMES,
    GatewayRoute,
    routes_of,
)
from gatewright.runtime.setup.environment import is_given, model_key_names, own_variables
from gatewright.runtime.setup.keys import KNOWN_KEY_NAMES, NO_KEY
from gatewright.runtime.setup.run_setup import RunSetup

if TYPE_CHECKING:
    from gatewright.runtime.gateway.bypass import BypassDetector
    from gatewright.runtime.gateway.serving import GatewayServer

_HOST = "127.0.0.1"
_HOOKS = Path(__file__).with_name("hooks")


def with_python_hooks(env: dict[str, str]) -> dict[str, str]:
    """Return the variables with which any Python that a command starts installs the hooks."""
    folders = filter(None, [str(_HOOKS), env.get("PYTHONPATH")])
    return env | {"PYTHONPATH": os.pathsep.join(folders)}


class Loopback:
    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._lines: dict[str, GatewayRoutes] = {}
        self._listening: asyncio.Future[asyncio.Server] | None = None
        self._server: GatewayServer | None = None

    @property
    def was_called(self) -> bool:
        return self._server is not None

    async def open_line(self) -> GatewayRoutes:
        address = f"{_HOST}:{await self._port()}"
        line = GatewayRoutes(secrets.token_hex(16))
        start = f"http://{address}/{line.token}/"
        hooks: dict[str, object] = {**self._settings_of_hooks, "gateway": start}
        for route in self._routes.values():
            number = VARIABLE_NAMES.index(route.variable)
            line.env[route.variable] = f"{start}{number}{route.base_path}"
        if self._detector:
            line.proxy = await self._detector.listen(partial(self._note_bypass, line), address)
            hooks |= self._detector.settings_of_hooks(line.proxy)
        if self._detector and line.proxy and self._detector.can_be_the_proxy:
            line.env |= self._detector.variables(line.proxy, address)
        elif any(name.lower() in ("http_proxy", "all_proxy") for name in self._variables):
            direct = self._variables.get("no_proxy") or self._variables.get("NO_PROXY")
            line.env["no_proxy"] = line.env["NO_PROXY"] = ",".join(filter(None, [direct, _HOST]))
        line.env["GATEWRIGHT_HOOKS"] = json.dumps(hooks)
        if self._detector or self._setup.own_settings.env_files:
            hook = json.dumps(str(_HOOKS / "node.cjs"), ensure_ascii=False)
            options = self._variables.get("NODE_OPTIONS", "")
            line.env["NODE_OPTIONS"] = f"{options} --require {hook}".strip()
        self._lines[line.token] = line
        return line

    def close_line(self, line: GatewayRoutes) -> None:
        line.attempt = None
        self._lines.pop(line.token, None)
        if line.proxy:
            line.proxy.close()

    async def close(self) -> None:
        if self._listening is None:
            return
        (await self._listening).close()
        for line in list(self._lines.values()):
            self.close_line(line)
        if self._server:
            await self._server.close()
        if self._detector:
            await self._detector.close()

    @cached_property
    def _dummies(self) -> set[str]:
        return names_without_a_key(self._setup)

    @cached_property
    def _variables(self) -> dict[str, str]:
        """Return the agent's variables, and a dummy for an endpoint that only a live run needs."""
        variables = own_variables(self._setup)
        endpoints = AZURE_VARIABLES & self._dummies
        return dict.fromkeys(endpoints, NO_KEY) | variables

    @cached_property
    def _routes(self) -> dict[str, GatewayRoute]:
        return {route.variable: route for route in routes_of(self._setup, self._variables)}

    @cached_property
    def _settings_of_hooks(self) -> dict[str, object]:
        setup, routes = self._setup, self._routes
        dummies = self._dummies - {*VARIABLE_NAMES}
        # The secret of a tool has a dummy only because it is missing, so the agent may set it.
        of_tools = {*setup.target.secrets} - self._variables.keys()
        of_tools -= model_key_names(setup, dict.fromkeys(of_tools, ""))
        return {
            "variables": VARIABLE_NAMES,
            "pairs": STANDS_IN,
            "providers": list(PROVIDER_URLS.values()),
            "unset": [name for name in routes if not is_given(name, setup)],
            "assumed": [name for name, route in routes.items() if route.upstream.is_assumed],
            "keys": [] if setup.can_call_live else sorted(dummies - of_tools | KNOWN_KEY_NAMES),
            "dummy": NO_KEY,
        }

    @cached_property
    def _detector(self) -> "BypassDetector | None":
        if self._setup.mode == "live":
            return None
        from gatewright.runtime.gateway.bypass import BypassDetector

        return BypassDetector(self._setup, self._variables, self._routes.values())

    async def _port(self) -> int:
        if self._listening is None:
            start = asyncio.get_running_loop().create_server(self._connection, _HOST, backlog=1024)
            self._listening = asyncio.ensure_future(start)
        port: int = (await self._listening).sockets[0].getsockname()[1]
        return port

    def _connection(self) -> asyncio.Protocol:
        if self._server is None:
            # Imported at the first call, which many agents never make.
            from gatewright.runtime.gateway.serving import GatewayServer

            self._server = GatewayServer(self._setup, self._variables, self._routes, self._lines)
        return self._server.connection()

    def _note_bypass(self, line: GatewayRoutes, address: str) -> None:
        failures = line.attempt.failed_calls() if line.attempt else None
        if failures:
            failures.note_bypass(address, was_stopped=not self._setup.can_call_live)
