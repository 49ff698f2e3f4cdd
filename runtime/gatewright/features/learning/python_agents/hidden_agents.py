"""Find the agents that no top-level name holds, and say how to make each importable."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from gatewright.features.learning.findings import FoundItem, LeftOut
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.syntax import (
    Function,
    last_name,
    positional_parameters,
)
from gatewright.features.learning.python_code.values import (
    AgentObject,
    UncompiledGraph,
    ValueFactory,
    ValueInferrer,
)


@dataclass
class HiddenAgents:
    """The agents that cannot be imported. What they hand off to is not drafted either."""

    # For each one, only the code that makes it.
    definitions: list[TopLevelName] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def find_hidden_agents(
    framework_code: Sequence[TopLevelName],
    served_non_graphs: Sequence[TopLevelName],
    candidate_code: Collection[TopLevelName],
    inferrer: ValueInferrer,
) -> HiddenAgents:
    """Return the agents that are made outside the code of the candidates.

    `served_non_graphs` are the names that `langgraph.json` gives, and that hold no graph.
    """
    hidden = HiddenAgents()
    explained = set()
    for owner in framework_code:
        if owner in candidate_code:
            continue
        definition = _agent_made_in(owner, inferrer)
        if definition:
            is_served = owner in served_non_graphs
            hidden.definitions.append(definition)
            hidden.left_out.append(_explain(definition.item, owner, is_served, inferrer))
            explained.add(owner)
    for owner in served_non_graphs:
        if owner not in candidate_code and owner not in explained:
            hidden.left_out.append(_explain(owner.item, owner, is_served=True, inferrer=inferrer))
    return hidden


def _agent_made_in(owner: TopLevelName, inferrer: ValueInferrer) -> TopLevelName | None:
    """Return the calls in the owner's code that make an agent, as a definition of their own."""
    calls = [call for call in owner.calls if _builds_an_agent(call, owner, inferrer)]
    if not calls:
        return None
    definition = TopLevelName(owner.name, owner.file, calls[0].lineno, code=list(calls))
    definition.locals = owner.locals
    return definition


def _builds_an_agent(call: ast.Call, owner: TopLevelName, inferrer: ValueInferrer) -> bool:
    """Tell whether the call makes an agent or a graph, or adds a node to one."""
    factory = inferrer.value_in(call.func, owner)
    if not isinstance(factory, ValueFactory):
        return False
    return factory.is_from_library or last_name(call) == "add_node"


def _explain(
    item: FoundItem, owner: TopLevelName, is_served: bool, inferrer: ValueInferrer
) -> LeftOut:
    match inferrer.value_of(owner):
        case UncompiledGraph():
            reason = "this graph is never compiled"
            advice = f"add `graph = {owner.name}.compile()` to the module"
        case ValueFactory(result=AgentObject()):
            reason = "it makes an agent, which no top-level name holds"
            advice = _how_to_call(owner)
        case _ if is_served:
            reason = "`langgraph.json` names it, but it holds no graph"
            advice = "assign the graph to a top-level name, and name that in `langgraph.json`"
        case _:
            reason = "the agent that is made here cannot be imported"
            advice = "assign the agent to a name at the top level of a module"
    return LeftOut(item, reason, advice)


def _how_to_call(factory: TopLevelName) -> str:
    """Say how to get an agent from a function or class, at the top level of its module."""
    node = factory.values[-1]
    arguments = '{"configurable": {}}' if _takes_only_config(node) else "..."
    call = f"{factory.name}({arguments})"
    if isinstance(node, ast.AsyncFunctionDef):
        return f"add `agent = asyncio.run({call})` to the module, and import `asyncio`"
    return f"add `agent = {call}` to the module"


def _takes_only_config(node: ast.AST) -> bool:
    if not isinstance(node, Function):
        return False
    return [parameter.arg for parameter in positional_parameters(node)] == ["config"]
