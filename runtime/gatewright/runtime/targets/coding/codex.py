"""How Codex is started."""

import json
import mimetypes
import os
from collections.abc import Sequence
from typing import Any

from gatewright.compiler.definitions.furnishing.settings import read_settings
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.programs import run_program
from gatewright.runtime.setup.keys import NO_KEY
from gatewright.runtime.targets.coding import codex_events
from gatewright.runtime.targets.coding.driver import (
    Driver,
    Invocation,
    Outcome,
    ProgramEvent,
    Session,
)
from gatewright.runtime.targets.coding.furnishing import displaced_file, displaced_instructions
from gatewright.runtime.targets.coding.home import home_variables, write_in_home
from gatewright.runtime.targets.coding.prompts import Prompt
from gatewright.runtime.targets.coding.servers import Servers, declared_servers, servers_in

_CONFIG_FILE = ".codex/config.toml"
_KEY_VARIABLE = "CODEX_API_KEY"
# A project's own settings cannot change these.
_FIXED_SETTINGS: dict[str, object] = {
    "approval_policy": "never",
    # A login shell would put the machine's PATH in place of the agent's.
    "allow_login_shell": False,
    "project_root_markers": [],
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "otel.exporter": "none",
    "otel.metrics_exporter": "none",
    "otel.trace_exporter": "none",
    # This would fetch a catalogue. The skills of the project's plugins are in the workspace.
    "features.plugins": False,
    "features.memories": False,
}
# The setting that takes each of its own tools away.
_TOOL_SWITCHES: dict[str, dict[str, object]] = {
    "exec_command": {"features.shell_tool": False},
    "shell": {"features.shell_tool": False},
    "view_image": {"features.view_image": False},
    "web_search": {"web_search": "disabled"},
    "spawn_agent": {"agents.enabled": False},
}
_SERVER_START_SECONDS = 60
_PROBE_SECONDS = 30


class Codex(Driver):
    """The driver of `codex exec`."""

    # Whether Codex's own sandbox is used. None until that has been tried.
    _has_own_sandbox: bool | None = None

    async def set_up_home(self, session: Session) -> None:
        if self._has_own_sandbox is None:
            # It cannot start within Gatewright's, which makes it needless anyway.
            self._has_own_sandbox = not self._is_confined and await self._can_confine(session)
        config = self._config(session)
        lines = [f"{_as_toml(key)} = {_as_toml(value)}\n" for key, value in config.items()]
        write_in_home(session.home, _CONFIG_FILE, "".join(lines))
        displaced = displaced_instructions(session.workspace, self._target)
        if displaced:
            instructions = b"\n\n".join(each.file.read_bytes() for each in displaced)
            write_in_home(session.home, ".codex/AGENTS.md", instructions)

    def invocation(self, session: Session, prompt: Prompt, base_url: str) -> Invocation:
        arguments = [] if "exec" in self._program.arguments else ["exec"]
        for option in ("--json", "--skip-git-repo-check"):
            if not self._has_own_option(option):
                arguments.append(option)
        if any(each.place.startswith(".codex/hooks") for each in self._target.furnishings):
            arguments.append("--dangerously-bypass-hook-trust")
        for key, value in self._overrides(base_url).items():
            arguments += ["--config", f"{key}={_as_toml(value)}"]
        if session.id:
            arguments += ["resume", session.id]
        for number, image in enumerate(prompt.images, 1):
            suffix = mimetypes.guess_extension(image.media_type) or ".webp"
            file = write_in_home(session.home, f"images/{number}{suffix}", image.content)
            arguments.append(f"--image={file}")
        env = {"CODEX_HOME": str(session.home / ".codex"), _KEY_VARIABLE: NO_KEY}
        return Invocation([*arguments, "--", "-"], env)

    def standard_input(self, prompt: Prompt) -> str:
        return prompt.text

    async def complete_steps(
        self, events: Sequence[ProgramEvent], session: Session, attempt: Attempt, first_step: int
    ) -> None:
        codex_events.complete_steps(events, session, attempt, first_step)

    def outcome(self, events: Sequence[ProgramEvent], session: Session) -> Outcome:
        session.id = codex_events.thread_id(events)
        return codex_events.outcome(events)

    async def _can_confine(self, session: Session) -> bool:
        """Return whether its own sandbox works here. Otherwise it would run no command at all."""
        env = {"PATH": os.defpath, **home_variables(session.home, session.workspace)}
        command = [str(self._program.executable), "sandbox", "--", "true"]
        try:
            finished = await run_program(Launch(command, session.home, env), None, _PROBE_SECONDS)
        except OSError:
            return False
        return finished.status == 0

    def _config(self, session: Session) -> dict[str, Any]:
        """Return the user's settings, which are those of the project if they were displaced."""
        displaced = displaced_file(_CONFIG_FILE, session.workspace, self._target)
        config: dict[str, Any] = read_settings(displaced) if displaced else {}
        config["projects"] = {str(session.workspace): {"trust_level": "trusted"}}
        config["sandbox_workspace_write"] = {
            "network_access": True,
            "writable_roots": [str(session.home), str(session.workspace / ".git")],
        }
        servers = servers_in(displaced, "mcp_servers") if displaced else {}
        config["mcp_servers"] = self._servers(session, servers)
        return config

    def _servers(self, session: Session, displaced: Servers) -> Servers:
        """Return the user's settings of each server, to which the workspace's own are added."""
        in_workspace = servers_in(session.workspace / _CONFIG_FILE, "mcp_servers")
        servers = displaced | in_workspace
        for name, server in declared_servers(self._setup, session.workspace).items():
            servers[name] = self._in_own_terms(server)
        for name, server in servers.items():
            # Nobody is there to approve a call.
            server.setdefault("default_tools_approval_mode", "approve")
            if name in self._switched_off("mcp"):
                server["enabled"] = False
        for tool in self._switched_off("tool"):
            if tool not in _TOOL_SWITCHES:
                _switch_off(tool, servers)
        return servers

    def _in_own_terms(self, server: dict[str, Any]) -> dict[str, Any]:
        needed = {"required": True, "startup_timeout_sec": _SERVER_START_SECONDS}
        if "url" in server:
            return {"url": server["url"], "http_headers": server["headers"], **needed}
        settings = self._target.settings
        variables = [*settings.env, *settings.secrets, *settings.required_env, "VIRTUAL_ENV"]
        return {**server, "env_vars": variables, **needed}

    def _overrides(self, base_url: str) -> dict[str, object]:
        """Return the settings that outrank the project's."""
        settings = dict(_FIXED_SETTINGS)
        settings["model_provider"] = "gatewright"
        settings["model_providers.gatewright"] = {
            "name": "Gatewright",
            "base_url": base_url,
            "env_key": _KEY_VARIABLE,
            "wire_api": "responses",
            # The gateway retries all but a stream that breaks off.
            "request_max_retries": 0,
            "stream_max_retries": 1,
        }
        if not self._has_own_option("-s", "--sandbox"):
            mode = "workspace-write" if self._has_own_sandbox else "danger-full-access"
            settings["sandbox_mode"] = mode
        if self._target.model:
            settings["model"] = self._target.model.name
        if self._target.system_prompt:
            settings["developer_instructions"] = self._target.system_prompt
        for tool in self._switched_off("tool"):
            settings |= _TOOL_SWITCHES.get(tool, {})
        return settings


def _switch_off(tool: str, servers: Servers) -> None:
    """Take `mcp__SERVER__TOOL` from its server. Raises Unavailable for any other name."""
    for name, server in servers.items():
        prefix = f"mcp__{name}__"
        if tool.startswith(prefix):
            server.setdefault("disabled_tools", []).append(tool.removeprefix(prefix))
            return
    choices = ", ".join(f"`{name}`" for name in (*_TOOL_SWITCHES, "mcp__SERVER__TOOL"))
    raise Unavailable(f"Codex cannot switch off `{tool}`, but only {choices}", permanent=True)


def _as_toml(value: object) -> str:
    """Return a value as TOML on one line."""
    if isinstance(value, dict):
        pairs = [f"{_as_toml(key)} = {_as_toml(inner)}" for key, inner in value.items()]
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
