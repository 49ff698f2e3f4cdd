"""The values of the names in a workload's conditions and handoffs."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from gatewright.compiler.plan import conversation
from gatewright.compiler.workloads.graph import Graph
from gatewright.runtime.contract.request import Request
from gatewright.runtime.targets.workloads.node_result import NodeResult
from gatewright.spec.conditions import condition_holds, names_in
from gatewright.spec.handoffs import fill_handoff, output_key, slots_in
from gatewright.spec.workload import Handoff

# What a member with another tool's calling convention is told of the nodes before it.
_CHAIN_NAMES = ("original_input", "prior_output", "step", "shared_context", "chain_context")


class GraphValues:
    """What conditions and handoffs can know of one request's way through a graph.

    `prior` is always the result that has just come, or None at the start. The methods raise
    ValueError where a value is absent or cannot be compared.
    """

    def __init__(self, graph: Graph, request: Request) -> None:
        self.graph = graph
        self.request = request
        # The result of every node that has run, in order.
        self.history: list[NodeResult] = []
        self._visits = Counter[str]()

    @property
    def conversation(self) -> list[Any]:
        """Return the request as chat messages, of which the last is its input."""
        return conversation(self.request.turns, self.request.input)

    def add(self, result: NodeResult) -> None:
        """Note that a node has run."""
        self.history.append(result)
        self._visits[result.node] += 1

    async def holds(self, condition: str, prior: NodeResult | None) -> bool:
        """Return whether a condition holds. It sees tool calls by their names alone."""
        values = await self._look_up(names_in(condition), prior)
        if prior and "prior_tool_calls" in values:
            values["prior_tool_calls"] = [call.name for call in prior.tool_calls]
        try:
            return condition_holds(condition, values)
        except Exception as error:
            raise ValueError(f"cannot tell whether `{condition}`: {error}") from None

    async def fill(self, handoff: Handoff, prior: NodeResult | None) -> object:
        """Return a handoff with its slots filled in."""
        return fill_handoff(handoff, await self._look_up(slots_in(handoff), prior))

    async def chain(self, prior: NodeResult | None) -> dict[str, Any] | None:
        """Return what a member with another tool's calling convention is told."""
        if prior is None:
            return None
        return await self._look_up(_CHAIN_NAMES, prior)

    async def _look_up(self, paths: Iterable[str], prior: NodeResult | None) -> dict[str, object]:
        """Return only the values that these `name.key` paths need, as some cost a judge's call."""
        names = sorted({path.partition(".")[0] for path in paths})
        return {name: await self._value_of(name, prior) for name in names}

    async def _value_of(self, name: str, prior: NodeResult | None) -> object:
        match name:
            case "case_id":
                return self.request.oracle.case if self.request.oracle else None
            case "original_input":
                return self._original_input()
            case "step":
                return len(self.history)
            case "chain_context":
                return self._chain_context()
            case "shared_context":
                return self._shared_context()
            case "outputs":
                return self._latest_outputs()
        if prior is not None:
            return await self._value_of_prior(name, prior)
        if name == "prior_output":
            return self._original_input()
        raise ValueError(f"no node has run yet to give `{name}`")

    async def _value_of_prior(self, name: str, prior: NodeResult) -> object:
        match name:
            case "prior_output":
                return prior.answer.output
            case "prior_structured_output":
                return prior.structured
            case "prior_tool_calls":
                return _tool_calls_as_json(prior)
            case "prior_evidence":
                return prior.answer.evidence or []
            case "prior_trace":
                return prior.trace
            case "prior_rating":
                return prior.rating
            case "prior_score":
                score, _ = await self._grade(prior)
                return score
            case "prior_passed":
                _, passed = await self._grade(prior)
                return passed
            case "route":
                return prior.route
        # The only other name that the compiler allows is `visits`.
        return self._visits[prior.node]

    def _original_input(self) -> object:
        return self.conversation[-1].get("content")

    def _chain_context(self) -> list[dict[str, str]]:
        return [{"node": result.node, "output": result.answer.output} for result in self.history]

    def _shared_context(self) -> dict[str, object]:
        """Return the nodes' `shared_context_updates`, of which the later ones win."""
        context: dict[str, object] = {}
        for result in self.history:
            metadata = result.answer.metadata or {}
            updates = metadata.get("shared_context_updates")
            if isinstance(updates, dict):
                context.update(updates)
        return context

    def _latest_outputs(self) -> dict[str, str]:
        """Return each node's latest output, which is empty until it has run.

        A nested chain has the latest output of any of its steps.
        """
        texts = [(node, "") for node in self.graph.nodes]
        texts += [(result.node, result.answer.output) for result in self.history]
        outputs = {}
        for node, text in texts:
            outer_node, _, _ = node.partition("/")
            outputs[output_key(node)] = text
            outputs[output_key(outer_node)] = text
        return outputs

    async def _grade(self, result: NodeResult) -> tuple[float, bool]:
        """Return the score that a result would get as the final answer, and whether it passes."""
        if result.grade is None:
            assert self.request.oracle and self.request.oracle.grade
            steps = [step for earlier in self.history for step in earlier.steps]
            result.grade = await self.request.oracle.grade(result.answer, steps)
        return result.grade


def _tool_calls_as_json(result: NodeResult) -> list[dict[str, object]]:
    return [
        {"name": call.name, "arguments": call.arguments, "result": call.result}
        for call in result.tool_calls
    ]
