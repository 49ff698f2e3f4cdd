"""Turn a workflow of Agent Workbench into a Workload."""

import re
from collections.abc import Mapping

from gatewright.compiler.drafts import Written, as_id, said
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.carrying import Carrier, inner, items, mapping, text
from gatewright.spec.base import as_list

_STEPS = 8
_NAMES = {
    "final_output": "prior_output",
    "structured_output": "prior_structured_output",
    "tool_call_names": "prior_tool_calls",
    "score": "prior_score",
    "passed": "prior_passed",
}
# A name, unless it stands in quotes.
_WORD = re.compile(r"""'[^']*'|"[^"]*"|\w+""")
_NODE_KEYS = ["id", "node_type", "agent_id", "chain_agent_ids", "handoff_template", "max_visits"]
_NODE_KEYS += ["chain_handoff_template", "routing_mode", "join_mode"]


def import_workflow(
    carrier: Carrier, workflow: Document, agents: Mapping[str, str]
) -> tuple[Written, set[str]] | None:
    """And the ids of its agents."""
    written, edges = mapping(workflow.value), list[Written]()
    carrier.leave_others(
        workflow, ("id", "start_at", "max_steps_per_case", "nodes", "edges", "description")
    )
    # Here `end` is where every workload ends.
    ids: dict[str, str] = {}
    for each in items(inner(workflow, "nodes")):
        name = text(mapping(each.value).get("id"))
        ids[name] = as_id(name, ["end", *ids.values()])
    for each in items(inner(workflow, "edges")):
        edge = mapping(each.value)
        carrier.leave_others(each, ("from", "to", "when", "label", "default"))
        if {"errors", "metadata"} & {*_WORD.findall(when := text(edge.get("when")))}:
            carrier.leave(
                each.place / "when",
                "this workflow is left out: no condition here sees `errors` or `metadata`",
            )
            return None
        when = _WORD.sub(lambda word: _NAMES.get(word[0], word[0]), when)
        ends = {key: _renamed(edge.get(key), ids) for key in ("from", "to")}
        edges.append(
            said(
                {
                    **ends,
                    "when": when,
                    "default": edge.get("default") or None,
                    "label": edge.get("label"),
                }
            )
        )

    nodes, members, longest = [], set[str](), 1
    for each in items(inner(workflow, "nodes")):
        node = mapping(each.value)
        carrier.leave_others(each, _NODE_KEYS)
        if (id := _renamed(node.get("id"), ids)) != text(node.get("id")):
            carrier.leave(each.place / "id", f"this node is now `{id}`", "that id is not free")
        chain = [_renamed(name, agents) for name in as_list(node.get("chain_agent_ids"))]
        steps = [
            *chain[:1],
            *(
                said({"target": n, "handoff": _handoff(node.get("chain_handoff_template"))})
                for n in chain[1:]
            ),
        ]
        target = None if chain else _renamed(node.get("agent_id"), agents)
        is_joined = sum(edge["to"] == id for edge in edges) > 1
        keys = {
            "handoff": _handoff(node.get("handoff_template")),
            "routing": node.get("routing_mode"),
            "join": {"none": "each"}.get(how := text(node.get("join_mode")) or "none", how)
            if is_joined
            else None,
            "max_visits": node.get("max_visits"),
        }
        nodes.append(said({"id": id, "target": target, "chain": steps, **keys}))
        members, longest = members | {*filter(None, [target, *chain])}, max(longest, len(chain))
        # There, a workflow ends wherever no edge is taken.
        if all("when" in edge and "default" not in edge for edge in edges if edge["from"] == id):
            is_last = not any(edge["from"] == id for edge in edges)
            edges.append(said({"from": id, "to": "end", "default": None if is_last else True}))
    # There, a chain is one step.
    most = (
        int(text(written.get("max_steps_per_case")) or _STEPS)
        if text(written.get("max_steps_per_case") or 1).isdigit()
        else _STEPS
    )
    workload: Written = {
        "kind": "Workload",
        "id": carrier.new_id("target", text(written.get("id")), workflow.place / "id"),
        "description": written.get("description"),
    }
    start = written.get("start_at") and _renamed(written["start_at"], ids)
    return workload | {
        "start": start,
        "max_steps": min(most * longest, 1000),
        "nodes": nodes,
        "edges": edges,
    }, members


def _renamed(written: object, ids: Mapping[str, str]) -> str:
    """One that names nothing is kept, for validation to point at."""
    return ids.get(text(written), text(written))


def _handoff(template: object) -> str:
    return text(template).replace("{input}", "{original_input}")
