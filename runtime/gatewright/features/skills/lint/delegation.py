"""The rules on sub-agents: they exist, the body speaks of them, and they form no cycle."""

import re
from collections.abc import Mapping, Set
from graphlib import CycleError, TopologicalSorter

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.problems import Place, Problems
from gatewright.features.skills.lint.index import DefinitionIndex, without_plugin
from gatewright.spec.diagnostics import Code, closest

# Claude Code and Copilot bring these agents themselves.
_BUILT_IN_AGENTS = {"explore", "plan", "general-purpose", "bash", "agent"}


def check_sub_agents(agent: Definition, index: DefinitionIndex, problems: Problems) -> None:
    """Check that an agent's list of sub-agents agrees with its body and with what exists."""
    if not agent.sub_agents:
        return
    for name, place in agent.sub_agents:
        if not _may_exist(name, agent, index):
            similar = closest(name, index.agent_names)
            hint = f"did you mean `{similar}`?" if similar else "define it, or remove it here"
            problems.error(Code.UNKNOWN_SUB_AGENT, place, f"there is no agent `{name}`", hint)
        elif not _mentions(agent.body, without_plugin(name)):
            message = f"the body never mentions the sub-agent `{name}`"
            problems.warning(Code.UNMENTIONED_SUB_AGENT, place, message, "say when to use it")
    _check_mentioned_agents(agent, index, problems)


def check_cycles(linted: Set[Definition], index: DefinitionIndex, problems: Problems) -> None:
    """Report each cycle of delegation once, at the first linted agent in it."""
    graph = {agent: _delegates_of(agent, index) for agent in index.definitions}
    while cycle := _find_cycle(graph):
        first = min(cycle, key=lambda agent: (agent not in linted, agent.file))
        start = cycle.index(first)
        route = cycle[start:] + cycle[: start + 1]
        # With this edge gone, the next search finds another cycle or none.
        place = graph[first].pop(route[1])
        if first in linted:
            names = " → ".join(agent.name for agent in route)
            message = f"the agents delegate in a cycle: {names}"
            problems.error(Code.AGENT_CYCLE, place, message, "remove one of these sub-agents")


def _may_exist(name: str, caller: Definition, index: DefinitionIndex) -> bool:
    is_of_a_plugin = ":" in name
    if is_of_a_plugin or name.casefold() in _BUILT_IN_AGENTS:
        return True
    return index.find_agent(name, caller) is not None


def _mentions(body: str, name: str) -> bool:
    return re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", body) is not None


def _check_mentioned_agents(agent: Definition, index: DefinitionIndex, problems: Problems) -> None:
    """Warn once of each agent that the body puts in backticks, but may not delegate to."""
    allowed = [agent.name, *(sub_agent.name for sub_agent in agent.sub_agents)]
    seen = {without_plugin(name).casefold() for name in allowed}
    for text, location in agent.prose.backticked:
        name = text.removeprefix("@").casefold()
        if name not in seen and index.declarations_of("agent", name):
            seen.add(name)
            message = f"`{text}` is an agent, but not a sub-agent of this one"
            hint = "add it to the sub-agents, or remove the mention"
            problems.warning(Code.NOT_A_SUB_AGENT, location, message, hint)


def _delegates_of(agent: Definition, index: DefinitionIndex) -> dict[Definition, Place]:
    """Return the sub-agents that are Markdown files, each with the place that lists it."""
    delegates = {}
    for name, place in agent.sub_agents:
        declaration = index.find_agent(name, agent)
        if declaration and declaration.definition:
            delegates[declaration.definition] = place
    return delegates


def _find_cycle(graph: Mapping[Definition, Mapping[Definition, Place]]) -> list[Definition]:
    """Return the agents of one cycle, each delegating to the next, or an empty list."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        # graphlib walks the cycle against our edges, and gives its first node again at the end.
        nodes = error.args[1]
        return list(reversed(nodes[1:]))
    return []
