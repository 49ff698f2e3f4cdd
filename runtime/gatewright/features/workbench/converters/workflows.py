"""Turn the workflows of Agent Workbench into Workloads."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gatewright.compiler.drafts import DraftMapping, as_id, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import child, child_items, child_text, text_of
from gatewright.features.workbench.converters.project import WorkbenchProject
from gatewright.spec.base import as_list

_WORKFLOW_KEYS = ("id", "start_at", "max_steps_per_case", "nodes", "edges", "description")
_EDGE_KEYS = ("from", "to", "when", "label", "default")
_NODE_KEYS = (
    "id",
    "node_type",
    "agent_id",
    "chain_agent_ids",
    "handoff_template",
    "chain_handoff_template",
    "max_visits",
    "routing_mode",
    "join_mode",
)

# Every Workload ends here, so no node may have this id.
_END = "end"
_DEFAULT_MAX_STEPS = 8
_HIGHEST_MAX_STEPS = 1000

# For each variable of a condition in Agent Workbench, its name here.
_CONDITION_VARIABLES = {
    "final_output": "prior_output",
    "structured_output": "prior_structured_output",
    "tool_call_names": "prior_tool_calls",
    "score": "prior_score",
    "passed": "prior_passed",
}
_UNSUPPORTED_VARIABLES = {"errors", "metadata"}
# A quoted text is one token, so that no word in it is taken for a variable.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\w+""")


class ImportedWorkload(NamedTuple):
    """The manifest of a Workload, and the ids of the Agents that it calls."""

    manifest: DraftMapping
    member_ids: set[str]


def add_workloads(
    project: WorkbenchProject, agent_ids: Mapping[str, str]
) -> list[ImportedWorkload]:
    """Draft a Workload for each workflow. `agent_ids` leads from an agent's old id to its new."""
    workloads = []
    for workflow in project.documents("workflows/*.*"):
        workload = _convert_workflow(project.conversion, workflow, agent_ids)
        if workload:
            workloads.append(workload)
            project.conversion.add_manifests("agents", workflow.place, workload.manifest)
    return workloads


def _convert_workflow(
    conversion: Conversion, workflow: Document, agent_ids: Mapping[str, str]
) -> ImportedWorkload | None:
    conversion.warn_of_other_keys(workflow, _WORKFLOW_KEYS)
    written_nodes = child_items(workflow, "nodes")
    node_ids = _allocate_node_ids(written_nodes)
    edges = _convert_edges(conversion, workflow, node_ids)
    if edges is None:
        return None

    nodes = []
    member_ids: set[str] = set()
    for node in written_nodes:
        node_id = node_ids[child_text(node, "id")]
        nodes.append(_convert_node(conversion, node, node_id, edges, agent_ids))
        member_ids.update(_agents_of(node, agent_ids))
        edges += _edges_to_end(node_id, edges)

    start = child(workflow, "start_at").value
    manifest: DraftMapping = {
        "kind": "Workload",
        "id": conversion.allocate_id("target", child_text(workflow, "id"), workflow.place / "id"),
        "description": child(workflow, "description").value,
        "start": _new_id(start, node_ids) if start else start,
        "max_steps": _max_steps(workflow),
        "nodes": nodes,
        "edges": edges,
    }
    return ImportedWorkload(manifest, member_ids)


def _allocate_node_ids(nodes: Sequence[Document]) -> dict[str, str]:
    node_ids: dict[str, str] = {}
    for node in nodes:
        name = child_text(node, "id")
        node_ids[name] = as_id(name, [_END, *node_ids.values()])
    return node_ids


def _convert_edges(
    conversion: Conversion, workflow: Document, node_ids: Mapping[str, str]
) -> list[DraftMapping] | None:
    """Return the edges, or None if the condition of one cannot be expressed here."""
    edges = []
    for edge in child_items(workflow, "edges"):
        conversion.warn_of_other_keys(edge, _EDGE_KEYS)
        condition = child_text(edge, "when")
        if _UNSUPPORTED_VARIABLES.intersection(_TOKEN.findall(condition)):
            message = "this workflow is left out: no condition here sees `errors` or `metadata`"
            conversion.warn(edge.place / "when", message)
            return None
        keys = {
            "from": _new_id(child(edge, "from").value, node_ids),
            "to": _new_id(child(edge, "to").value, node_ids),
            "when": _convert_condition(condition),
            "default": child(edge, "default").value or None,
            "label": child(edge, "label").value,
        }
        edges.append(without_empty_values(keys))
    return edges


def _convert_condition(condition: str) -> str:
    return _TOKEN.sub(lambda token: _CONDITION_VARIABLES.get(token[0], token[0]), condition)


def _edges_to_end(node_id: str, edges: Sequence[DraftMapping]) -> list[DraftMapping]:
    """Return the edge that a node needs, if any, since a workflow ends where no edge is taken."""
    outgoing = [edge for edge in edges if edge.get("from") == node_id]
    if not outgoing:
        return [{"from": node_id, "to": _END}]
    if all("when" in edge and "default" not in edge for edge in outgoing):
        return [{"from": node_id, "to": _END, "default": True}]
    return []


def _convert_node(
    conversion: Conversion,
    node: Document,
    node_id: str,
    edges: Sequence[DraftMapping],
    agent_ids: Mapping[str, str],
) -> DraftMapping:
    conversion.warn_of_other_keys(node, _NODE_KEYS)
    if node_id != child_text(node, "id"):
        conversion.warn(node.place / "id", f"this node is now `{node_id}`", "that id is not free")

    keys: DraftMapping = {"id": node_id}
    first_agent, *later_agents = _agents_of(node, agent_ids)
    if _chain_of(node):
        handoff = _convert_handoff(child_text(node, "chain_handoff_template"))
        later_steps = [
            without_empty_values({"target": agent, "handoff": handoff}) for agent in later_agents
        ]
        keys["chain"] = [first_agent, *later_steps]
    else:
        keys["target"] = first_agent

    keys["handoff"] = _convert_handoff(child_text(node, "handoff_template"))
    keys["routing"] = child(node, "routing_mode").value
    if sum(edge.get("to") == node_id for edge in edges) > 1:
        join_mode = child_text(node, "join_mode")
        keys["join"] = "each" if join_mode in ("", "none") else join_mode
    keys["max_visits"] = child(node, "max_visits").value
    return without_empty_values(keys)


def _agents_of(node: Document, agent_ids: Mapping[str, str]) -> list[str]:
    """Return the agents of a node's chain, or else its one agent."""
    names = _chain_of(node) or [child(node, "agent_id").value]
    return [_new_id(name, agent_ids) for name in names]


def _chain_of(node: Document) -> list[object]:
    return as_list(child(node, "chain_agent_ids").value)


def _max_steps(workflow: Document) -> int:
    """Return the limit on steps. A whole chain is one step in Agent Workbench, but not here."""
    written = child_text(workflow, "max_steps_per_case")
    steps = int(written) if written.isdigit() else _DEFAULT_MAX_STEPS
    chain_lengths = [len(_chain_of(node)) for node in child_items(workflow, "nodes")]
    longest_chain = max([1, *chain_lengths])
    return min(steps * longest_chain, _HIGHEST_MAX_STEPS)


def _new_id(old_id: object, new_ids: Mapping[str, str]) -> str:
    """Return the id here. One that names nothing is kept, for validation to point at."""
    name = text_of(old_id)
    return new_ids.get(name, name)


def _convert_handoff(template: str) -> str:
    return template.replace("{input}", "{original_input}")
