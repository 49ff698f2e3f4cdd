"""Find the top-level names that hold a framework's agent."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gatewright.features.learning.libraries import LANGGRAPH
from gatewright.features.learning.python_agents.candidates import Candidate, ServedGraph
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import keyword_or_first_argument, last_name
from gatewright.features.learning.python_code.values import AgentObject, ValueInferrer

_LEADING_AGENT_NAME = re.compile(r"triage|root|main|supervis|orchestr|rout|coordinat|manager")
_RUNNER_METHODS = {"run", "run_sync", "run_streamed", "run_demo_loop"}


def agents_by_name(
    framework_code: Sequence[TopLevelName], inferrer: ValueInferrer
) -> dict[TopLevelName, AgentObject]:
    """Return the definitions that are seen to hold an agent, each with that agent."""
    agents = {}
    for definition in framework_code:
        value = inferrer.value_of(definition)
        if isinstance(value, AgentObject):
            agents[definition] = value
    return agents


def object_candidates(
    agents: Mapping[TopLevelName, AgentObject],
    served: Mapping[TopLevelName, ServedGraph],
    framework_code: Sequence[TopLevelName],
    program: Program,
) -> list[Candidate]:
    """Return the agents and the served graphs, first those where a conversation likely starts."""
    all_agents = dict(agents)
    for definition in served:
        all_agents.setdefault(definition, AgentObject(LANGGRAPH))
    passed_to_runner = set(_passed_to_a_runner(framework_code, program))

    def likelihood(definition: TopLevelName) -> tuple[int, ...]:
        agents_used = all_agents.keys() & set(program.uses(definition))
        return (
            definition in served,
            definition.name == "root_agent",
            definition in passed_to_runner,
            bool(_LEADING_AGENT_NAME.search(definition.name)),
            len(agents_used),
            definition.line,
        )

    return [
        Candidate(definition, definition.item, all_agents[definition], served.get(definition))
        for definition in sorted(all_agents, key=likelihood, reverse=True)
    ]


def _passed_to_a_runner(code: Sequence[TopLevelName], program: Program) -> Iterator[TopLevelName]:
    """Yield `agent` for each call such as `Runner.run(agent, ...)`."""
    for owner in code:
        for call in owner.calls:
            if last_name(call) not in _RUNNER_METHODS:
                continue
            argument = keyword_or_first_argument(call, "starting_agent")
            definition = program.resolve_in(argument, owner).definition if argument else None
            if definition:
                yield definition
