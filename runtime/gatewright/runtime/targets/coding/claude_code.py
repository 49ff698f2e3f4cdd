"""How Claude Code is started, and what its events say."""

import base64
import glob
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gatewright.compiler.definitions.definition import read_definition
from gatewright.compiler.definitions.furnishing.settings import read_settings
from gatewright.compiler.problems import Problems
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.protocols.base import tool_calls_in
from gatewright.runtime.interface.seams import Event, Unavailable
from gatewright.runtime.setup.keys import NO_KEY
from gatewright.runtime.setup.own_settings import variables_in_settings
from gatewright.runtime.targets.coding.driver import (
    Driver,
    Invocation,
    Outcome,
    ProgramEvent,
    Session,
)
from gatewright.runtime.targets.coding.furnishing import displaced_file, displaced_instructions
from gatewright.runtime.targets.coding.home import write_in_home
from gatewright.runtime.targets.coding.prompts import Prompt
from gatewright.runtime.targets.coding.servers import (
    Servers,
    declared_servers,
    server_names,
    servers_in,
)
from gatewright.runtime.workspaces import trees

_HEADLESS = ("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
_VARIABLES = {
    "ANTHROPIC_API_KEY": NO_KEY,
    # A project's settings then cannot lead its calls round the gateway.
    "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # Work in the background reports back at no fixed point, so it could not be replayed.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # The gateway retries all but a stream that breaks off.
    "CLAUDE_CODE_MAX_RETRIES": "1",
}
_CLAUDE_MODEL = re.compile(r"claude|^(best|default|fable|haiku|opus|sonnet)")
_MODEL_VARIABLE = re.compile(r"(ANTHROPIC|CLAUDE_CODE)_\w*MODEL")
_MODEL_ALIASES = ("HAIKU", "SONNET", "OPUS")
# Nobody is there to allow these, and without them it could not work.
_ALLOWED_TOOLS = ("Agent", "Bash", "Skill", "WebFetch", "WebSearch")
_INSTRUCTION_PATTERNS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
_SERVERS_FILE = ".claude/servers.json"
_OWN_AGENT = "defined-agent"
# The keys of a definition's front matter that Claude Code is given.
_AGENT_KEYS = ("tools", "disallowedTools", "model", "effort", "hooks", "mcpServers")
_SYSTEM_PROMPT_FILE = ".claude/system-prompt.md"


class ClaudeCode(Driver):
    """The driver of `claude -p`."""

    async def set_up_home(self, session: Session) -> None:
        home = session.home
        write_in_home(home, ".claude/settings.json", json.dumps(self._settings(session)))
        write_in_home(home, _SERVERS_FILE, json.dumps({"mcpServers": self._added_servers(session)}))
        if self._own_agent:
            write_in_home(home, f".claude/agents/{_OWN_AGENT}.md", self._own_agent)
        elif self._target.system_prompt:
            write_in_home(home, _SYSTEM_PROMPT_FILE, self._target.system_prompt)
        self._import_displaced_instructions(session)

    def invocation(self, session: Session, prompt: Prompt, base_url: str) -> Invocation:
        home = session.home
        arguments = [*_HEADLESS, "--mcp-config", str(home / _SERVERS_FILE)]
        if not self._has_own_option("--permission-mode", "--dangerously-skip-permissions"):
            mode = "bypassPermissions" if self._is_confined else "acceptEdits"
            arguments += ["--permission-mode", mode]
        if self._is_confined and not self._has_own_option("--settings"):
            # Its own sandbox cannot start within Gatewright's, which makes it needless anyway.
            arguments += ["--settings", json.dumps({"sandbox": {"enabled": False}})]
        if self._target.model:
            arguments += ["--model", self._target.model.name]
        if self._own_agent:
            arguments += ["--agent", _OWN_AGENT]
        elif self._target.system_prompt:
            arguments += ["--append-system-prompt-file", str(home / _SYSTEM_PROMPT_FILE)]
        for folder in self._target.plugin_folders:
            arguments += ["--plugin-dir", str(session.workspace / folder)]
        if session.id:
            arguments.append(f"--resume={session.id}")

        env = _VARIABLES | self._model_variables()
        env["CLAUDE_CONFIG_DIR"] = str(home / ".claude")
        env["CLAUDE_CODE_TMPDIR"] = str(home / "tmp")
        if self._is_confined:
            # Root may skip the permissions only in a sandbox.
            env["IS_SANDBOX"] = "1"
        return Invocation(arguments, env)

    def standard_input(self, prompt: Prompt) -> str:
        content: list[object] = []
        for image in prompt.images:
            data = base64.b64encode(image.content).decode()
            source = {"type": "base64", "media_type": image.media_type, "data": data}
            content.append({"type": "image", "source": source})
        content.append({"type": "text", "text": prompt.text})
        message = {"role": "user", "content": content}
        # So marked, a message runs no `/command` and brings in no `@file`.
        return json.dumps({"type": "user", "message": message, "client_composed": True}) + "\n"

    async def complete_steps(
        self, events: Sequence[ProgramEvent], session: Session, attempt: Attempt, first_step: int
    ) -> None:
        messages = [event.get("message") for event in events]
        for call in tool_calls_in(message for message in messages if isinstance(message, dict)):
            if call.name:
                result = None if call.error else call.result
                step = Event("tool", call.name, call.arguments, result, call.error)
                await attempt.seams.hook(step)

    def outcome(self, events: Sequence[ProgramEvent], session: Session) -> Outcome:
        self._require_declared_servers(events)
        results = [event for event in events if event.get("type") == "result"]
        if not results:
            return Outcome(None)
        result = results[-1]
        session.id = result.get("session_id")
        text = str(result.get("result") or "")
        if result.get("is_error"):
            return Outcome(None, error=text or "; ".join(map(str, result.get("errors") or ())))
        return Outcome(text, cost=_cost_of_turn(result, session))

    @cached_property
    def _own_agent(self) -> str | None:
        """Return the file of the agent that the `definition` describes, with its tools and model.

        Claude Code preloads skills only for a subagent, so here they are a part of the body.
        """
        file = self._target.definition
        definition = read_definition(file, None, Problems()) if file else None
        if definition is None or definition.kind != "agent":
            return None
        values = definition.front_matter.values
        front_matter = {key: values[key] for key in _AGENT_KEYS if key in values}
        front_matter |= {"name": _OWN_AGENT, "description": definition.description or _OWN_AGENT}
        lines = [f"{key}: {json.dumps(value, default=str)}" for key, value in front_matter.items()]
        return "\n".join(["---", *lines, "---", self._target.system_prompt])

    def _settings(self, session: Session) -> dict[str, Any]:
        """Return the user's settings, which are those of the project if they were displaced."""
        displaced = displaced_file(".claude/settings.json", session.workspace, self._target)
        settings: dict[str, Any] = read_settings(displaced) if displaced else {}
        above = session.workspace.parents
        excluded = [
            f"{glob.escape(folder.as_posix().rstrip('/'))}/{pattern}"
            for folder in above
            for pattern in _INSTRUCTION_PATTERNS
        ]
        _extend(settings, "claudeMdExcludes", excluded)

        own_servers = servers_in(session.workspace / ".mcp.json")
        servers_above = [name for folder in above for name in servers_in(folder / ".mcp.json")]
        foreign_servers = [name for name in servers_above if name not in own_servers]
        _extend(settings, "disabledMcpjsonServers", foreign_servers + self._switched_off("mcp"))

        if not isinstance(settings.get("permissions"), dict):
            settings["permissions"] = {}
        _extend(settings["permissions"], "deny", self._switched_off("tool"))
        _extend(settings["permissions"], "allow", list(self._allowed_rules(session)))
        return settings

    def _allowed_rules(self, session: Session) -> Iterator[str]:
        yield from _ALLOWED_TOOLS
        yield f"Read(/{session.home.as_posix()}/**)"
        yield f"Edit(/{session.home.as_posix()}/tmp/**)"
        names = [*server_names(self._target), *servers_in(session.workspace / ".mcp.json")]
        prefixes = ["", *(f"plugin_{plugin.name}_" for plugin in self._target.enabled("plugin"))]
        for name in names:
            for prefix in prefixes:
                yield "mcp__" + re.sub(r"[^\w-]", "_", prefix + name, flags=re.ASCII)

    def _added_servers(self, session: Session) -> Servers:
        displaced = displaced_file(".mcp.json", session.workspace, self._target)
        servers = servers_in(displaced) if displaced else {}
        for name in self._switched_off("mcp"):
            servers.pop(name, None)
        return servers | declared_servers(self._setup, session.workspace)

    def _import_displaced_instructions(self, session: Session) -> None:
        """Have the user's CLAUDE.md bring in the project's, with the files that those import."""
        displaced = displaced_instructions(session.workspace, self._target)
        if not displaced:
            return
        for instructions in self._target.enabled("instructions"):
            for each in instructions.furnishings:
                trees.put_file(session.home, f".claude/project/{each.place}", each.file)
        imports = "".join(f"@project/{each.place}\n" for each in displaced)
        write_in_home(session.home, ".claude/CLAUDE.md", imports)

    def _model_variables(self) -> dict[str, str]:
        model = self._target.model
        # It would ignore these in the project's settings, now that the gateway has its calls.
        in_settings = variables_in_settings(self._target).items()
        variables = {name: value for name, value in in_settings if _MODEL_VARIABLE.fullmatch(name)}
        if model and model.max_tokens:
            variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(model.max_tokens)
        if model and not _CLAUDE_MODEL.search(model.name):
            # An endpoint with other models has none of those that subagents ask for.
            for alias in _MODEL_ALIASES:
                variables[f"ANTHROPIC_DEFAULT_{alias}_MODEL"] = model.name
        body = dict(model.parameters) if model else {}
        if model and model.temperature is not None:
            body["temperature"] = model.temperature
        if body:
            variables["CLAUDE_CODE_EXTRA_BODY"] = json.dumps(body)
        return variables

    def _require_declared_servers(self, events: Sequence[ProgramEvent]) -> None:
        """Raise Unavailable if the agent has had to work without a server of the manifest's."""
        declared = declared_servers(self._setup, Path())
        for event in events:
            for server in event.get("mcp_servers") or ():
                if server.get("name") in declared and server.get("status") == "failed":
                    name = server["name"]
                    reason = f"Claude Code could not start or reach the MCP server `{name}`"
                    raise Unavailable(reason, permanent=True)


def _extend(settings: dict[str, Any], key: str, items: list[str]) -> None:
    earlier = settings.get(key)
    settings[key] = [*(earlier if isinstance(earlier, list) else ()), *items]


def _cost_of_turn(result: ProgramEvent, session: Session) -> float | None:
    """Return what the session's total has grown by, unless a model's price was only guessed."""
    total = result.get("total_cost_usd")
    models = (result.get("modelUsage") or {}).values()
    if not total or any(model.get("costBasis") == "unknown" for model in models):
        return None
    cost = float(total) - session.cost
    session.cost = total
    return round(cost, 10)
