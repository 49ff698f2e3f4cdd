"""The confinement of a target's processes."""

import os
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.setup.bubblewrap import bubblewrap_command, why_no_sandbox
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import git_defaults
from gatewright.spec.sandbox import SandboxAllowances, combined

if TYPE_CHECKING:
    from gatewright.runtime.sandbox.files import SandboxFiles

_FRESH_HOME = "/tmp/gatewright-home"
# These name folders that a program writes to, and that it falls back from where they are unset.
_FOLDER_VARIABLES = (
    *("TMPDIR", "TMP", "TEMP", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache", "CARGO_HOME"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"),
)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_OWN_LOOPBACK = "localhost,127.0.0.1,::1"


class Sandbox:
    """What confines an agent, and the checks and the tear-down that run code which it wrote.

    Those of a workload may do all that any of its confined members may.
    """

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        parts = setup.target.parts
        self._allowances = [part.settings.sandbox for part in parts if part.settings.sandbox]
        self.is_on = bool(self._allowances)

    @asynccontextmanager
    async def confine(self, launch: Launch, *, is_agent: bool = True) -> AsyncIterator[Launch]:
        """Yield a launch whose `start` confines the program. Raises Unavailable.

        Once the block is left, nothing that the program started is running.
        """
        if not self.is_on:
            yield launch
            return
        fault = why_no_sandbox(self._setup.target)
        if fault:
            raise BrokenEnvironment(fault)
        async with AsyncExitStack() as cleanup:
            try:
                confined = await self._prepare(launch, cleanup, is_agent=is_agent)
            except OSError as error:
                raise BrokenEnvironment(f"cannot make the sandbox: {error}") from None
            yield confined

    async def _prepare(self, launch: Launch, cleanup: AsyncExitStack, *, is_agent: bool) -> Launch:
        # Imported late, since most targets are not confined.
        from gatewright.runtime.sandbox.enclosure import ConfinedLaunch, Enclosure
        from gatewright.runtime.sandbox.relays import relayed_reports
        from gatewright.runtime.sandbox.set_up_servers import with_set_up_servers

        allowed = combined(self._allowances)
        files = self._files(allowed)
        launch = replace(launch, env=_with_own_folders(launch, files.home_variables))
        launch = await _with_network(launch, allowed, cleanup)
        later_ports = None
        if launch.folder in launch.writable and not allowed.network:
            launch, later_ports = await with_set_up_servers(launch)
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gatewright-")))
        reporting = cleanup.enter_context(relayed_reports(launch.env, scratch, files.is_real_use))
        launch = replace(launch, env={**launch.env, **reporting, **git_defaults(scratch)})

        view = files.view_for(launch, scratch, is_agent=is_agent)
        mounts = [*view.mounts(), "--dir", _FRESH_HOME]
        bubblewrap = bubblewrap_command(mounts, shares_network=allowed.network)
        enclosure = Enclosure(bubblewrap, scratch, later_ports)
        cleanup.push_async_callback(enclosure.close)
        return ConfinedLaunch(**vars(launch), enclosure=enclosure)

    def _files(self, allowed: SandboxAllowances) -> "SandboxFiles":
        from gatewright.runtime.sandbox.files import SandboxFiles

        setup = self._setup
        name = (SandboxFiles, setup.root, setup.target.id, setup.run_folder)
        return setup.shared_limit(name, lambda: SandboxFiles(setup, allowed))


def has_own_home(launch: Launch) -> bool:
    """Return whether a launch comes with a home that it may write to."""
    return _is_writable(launch.env.get("HOME", ""), launch)


def _is_writable(folder: str, launch: Launch) -> bool:
    return any(map(Path(folder).is_relative_to, launch.writable))


def _with_own_folders(launch: Launch, home_variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with a fresh home, and with none that names a folder of the user's."""
    env = {**home_variables, **launch.env}
    for name in _FOLDER_VARIABLES:
        if name in env and env[name] == os.getenv(name) and not _is_writable(env[name], launch):
            del env[name]
    if not has_own_home(launch):
        env["HOME"] = _FRESH_HOME
    return env


async def _with_network(
    launch: Launch, allowed: SandboxAllowances, cleanup: AsyncExitStack
) -> Launch:
    """Return the launch with the ports that lead out of its sandbox, and the proxy among them."""
    if allowed.network:
        return replace(launch, ports=(), served_port=None)
    ports = {*launch.ports, *allowed.ports}
    # The gateway's proxy, where there is one, keeps to the allowed hosts by itself.
    proxy_url = launch.env.get("https_proxy")
    if proxy_url not in [f"http://127.0.0.1:{port}" for port in launch.ports]:
        proxy_url = None
    if allowed.hosts and proxy_url is None:
        from gatewright.runtime.sandbox.host_proxy import host_proxy

        proxy_port = await cleanup.enter_async_context(host_proxy(allowed))
        ports.add(proxy_port)
        proxy_url = f"http://127.0.0.1:{proxy_port}"

    env = {name: text for name, text in launch.env.items() if name.lower() not in _PROXY_VARIABLES}
    if proxy_url:
        proxies = {"http_proxy": proxy_url, "https_proxy": proxy_url, "no_proxy": _OWN_LOOPBACK}
        env |= proxies | {name.upper(): text for name, text in proxies.items()}
    if allowed.hosts:
        env["NODE_USE_ENV_PROXY"] = "1"
    return replace(launch, env=env, ports=sorted(ports))
