"""Make a node's request from what the branches that reach it hand on."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gatewright.compiler.workloads.graph import Node
from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.targets.workloads.node_result import NodeResult, join_results
from gatewright.runtime.targets.workloads.schedule import Arrival
from gatewright.runtime.targets.workloads.values import GraphValues
from gatewright.spec.workload import Handoff


class _HandoffGroup(NamedTuple):
    """The results that come by edges with the same handoff, or with none."""

    handoff: Handoff | None
    results: list[NodeResult]


async def request_for_node(
    node: Node, prior: NodeResult | None, arrivals: Sequence[Arrival], values: GraphValues
) -> Request:
    """Return what a node is asked. `prior` joins the results that the arrivals bring.

    Raises ValueError if a handoff names a value that is absent.
    """
    node_input = await _input_of(node, prior, arrivals, values)
    if node_input is values.request.input:
        return values.request
    return replace(values.request, input=node_input, turns=values.conversation[:-1])


async def hand_on(arrivals: Sequence[Arrival], values: GraphValues) -> NodeResult | None:
    """Return what the arrivals bring as one result, with the handoffs of their edges filled in.

    Branches that share a handoff fill it in once, together.
    """
    results = []
    for group in _group_by_handoff(arrivals):
        result = join_results(group.results)
        if group.handoff:
            result = _with_output(result, await values.fill(group.handoff, result))
        results.append(result)
    return join_results(results) if results else None


async def _input_of(
    node: Node, prior: NodeResult | None, arrivals: Sequence[Arrival], values: GraphValues
) -> Any:
    """Return a node's input. A handoff that all its edges share takes the place of its own."""
    edge_handoff = arrivals[0].handoff
    if all(arrival.handoff == edge_handoff for arrival in arrivals):
        handoff = edge_handoff or node.handoff
    else:
        prior = await hand_on(arrivals, values)
        handoff = node.handoff

    if handoff:
        return await values.fill(handoff, prior)
    if prior is None:
        return values.request.input
    if prior.routes and prior.is_only_a_route:
        # A reply that only picks the way leaves the work as it was.
        return prior.input
    return prior.answer.output


def _group_by_handoff(arrivals: Sequence[Arrival]) -> list[_HandoffGroup]:
    """Group the arrivals' results. One that came by several edges is in a group only once."""
    # A handoff may be a mapping, so it cannot be the key of a dict.
    groups: list[_HandoffGroup] = []
    for arrival in arrivals:
        if arrival.prior is None:
            continue
        group = next((group for group in groups if group.handoff == arrival.handoff), None)
        if group is None:
            groups.append(_HandoffGroup(arrival.handoff, [arrival.prior]))
        elif all(result is not arrival.prior for result in group.results):
            group.results.append(arrival.prior)
    return groups


def _with_output(result: NodeResult, output: Any) -> NodeResult:
    """Return the result as if its node had answered with this text or JSON value."""
    if output is None or isinstance(output, str):
        answer = Answer(output or "")
    else:
        answer = Answer(json.dumps(output, ensure_ascii=False), output)
    return replace(result, reply=Reply(answer))
