"""Work out which skills, plugins and MCP servers a coding agent has used."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.skill_use import skills_loaded_by
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, ChatProtocol, transcript_of
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Used
from gatewright.runtime.targets.coding.servers import server_names
from gatewright.spec.near_misses import as_identifier

# How the programs put a skill into a message, for a `$mention` or a subagent that preloads it.
_GIVEN_SKILL = re.compile(
    r"^(?:<skill>\n<name>(?P<name>.+)</name>|Base directory for this skill: .*/(?P<folder>.+))$",
    re.MULTILINE,
)


class UseFinder:
    """Finds what one turn uses."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._given_skills = [
            skill.name for skill in target.enabled("skill") if skill.text and skill.is_preloaded
        ]

    def read_request(self, request: ModelRequest) -> None:
        """Note the skills that the program has added to the user's message by itself."""
        protocol = protocol_of(request.path)
        if not isinstance(protocol, ChatProtocol):
            return
        with suppress(*UNREADABLE):
            for message in reversed(protocol.messages(request.body)):
                said = transcript_of([message])
                if said.steps:
                    break
                for found in _GIVEN_SKILL.finditer("\n".join(said.user_messages)):
                    self._given_skills.append(found["name"] or found["folder"])

    def used(self, steps: Sequence[Event]) -> Used:
        """Return the surfaces that these steps have used."""
        called = [*self._given_skills, *skills_loaded_by(steps, self._target)]
        skills = [name for each in called for name in self._names_of(each)]
        tools = [step for step in steps if step.kind == "tool"]
        plugins = [name.partition(":")[0] for name in skills if ":" in name]
        plugins += [plugin for step in tools for plugin in self._plugins_behind(step)]
        servers = [server for step in tools for server in self._servers_behind(step)]
        prompts = [name for name in ("system", "user") if name in self._target.prompts]
        return Used(_each_once(skills), _each_once(plugins), _each_once(servers), prompts)

    def trace(self, steps: Sequence[Event]) -> list[str]:
        """Return the steps as `kind:name`, with each surface after the step that used it."""
        before = self.used([])
        trace = [f"prompt:{name}" for name in before.prompts]
        trace += [f"skill:{name}" for name in before.skills]
        for step in steps:
            trace.append(f"{step.kind}:{step.name}")
            for loaded in skills_loaded_by([step], self._target):
                trace += [f"skill:{name}" for name in self._names_of(loaded)]
            trace += [f"mcp:{name}" for name in self._servers_behind(step)]
        return trace

    def _names_of(self, called: str) -> list[str]:
        """Return each name by which a check may know the skill that the program calls so."""
        skill = self._target.skill_named(called)
        if skill is None or not skill.enabled:
            return [called]
        names = [skill.name, *skill.aliases]
        if skill.plugin and ":" not in skill.name:
            names.append(f"{skill.plugin}:{skill.name}")
        return names

    def _plugins_behind(self, step: Event) -> Iterator[str]:
        """Yield the plugin whose subagent or MCP server a step calls."""
        arguments = step.arguments if isinstance(step.arguments, dict) else {}
        subagent = str(arguments.get("subagent_type"))
        for plugin in self._target.enabled("plugin"):
            is_its_server = step.name.startswith(f"mcp__plugin_{plugin.name}_")
            if is_its_server or subagent.startswith(f"{plugin.name}:"):
                yield plugin.name

    def _servers_behind(self, step: Event) -> list[str]:
        """Return the server of a tool that is named `mcp__SERVER__TOOL`."""
        if step.kind != "tool" or not step.name.startswith("mcp__"):
            return []
        written = step.name.split("__")[1]
        for plugin in self._plugins_behind(step):
            written = written.removeprefix(f"plugin_{plugin}_")
        # The programs replace some characters of a server's name.
        known = {as_identifier(name): name for name in server_names(self._target)}
        return [known.get(as_identifier(written), written)]


def _each_once(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
