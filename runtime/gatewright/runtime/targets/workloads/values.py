"""The values of the names in a workload's conditions and handoffs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gatewright.compiler.plan import conversation
from gatewright.compiler.workloads.graph import Graph
from gatewright.runtime.contract.request import Request
from gatewright.runtime.targets.workloads.readings import Said
from gatewright.spec.conditions import condition_holds, names_in
from gatewright.spec.handoffs import fill_handoff, output_key, slots_in
from gatewright.spec.workload import Handoff


@dataclass
class Values:
    """Its methods raise ValueError where a value is absent or cannot be compared."""

    graph: Graph
    request: Request
    history: list[Said] = field(default_factory=list)
    visits: Counter[str] = field(default_factory=Counter)

    @property
    def conversation(self) -> list[Any]:
        """It ends in the input."""
        return conversation(self.request.turns, self.request.input)

    async def holds(self, condition: str, prior: Said | None) -> bool:
        values = await self._of(names_in(condition), prior)
        if prior and "prior_tool_calls" in values:
            values["prior_tool_calls"] = [call.name for call in prior.tool_calls]
        try:
            return condition_holds(condition, values)
        except Exception as error:
            raise ValueError(f"cannot tell whether `{condition}`: {error}") from None

    async def fill(self, handoff: Handoff, prior: Said | None) -> object:
        return fill_handoff(handoff, await self._of(slots_in(handoff), prior))

    async def chain(self, prior: Said | None) -> Any:
        """Return what a member with another tool's calling convention is told."""
        names = "original_input", "prior_output", "step", "shared_context", "chain_context"
        return await self._of(names, prior) if prior else None

    async def _of(self, names: Iterable[str], prior: Said | None) -> dict[str, object]:
        """Only those named, since some cost a call to the judge."""
        wanted = sorted({name.partition(".")[0] for name in names})
        return {name: await self._value(name, prior) for name in wanted}

    async def _value(self, name: str, prior: Said | None) -> object:
        match name:
            case "case_id":
                return self.request.oracle and self.request.oracle.case
            case "step":
                return len(self.history)
            case "chain_context":
                return [{"node": each.node, "output": each.answer.output} for each in self.history]
            case "shared_context":
                notes = (each.answer.metadata or {} for each in self.history)
                updates = (each.get("shared_context_updates") for each in notes)
                return {k: v for each in updates if isinstance(each, dict) for k, v in each.items()}
            case "outputs":
                outputs = [(node, "") for node in self.graph.nodes]
                outputs += [(each.node, each.answer.output) for each in self.history]
                return {
                    output_key(n): text
                    for node, text in outputs
                    for n in (node, node.split("/")[0])
                }
        if name == "original_input" or (name == "prior_output" and prior is None):
            return self.conversation[-1].get("content")
        if prior is None:
            raise ValueError(f"no node has run yet to give `{name}`")
        if name in ("prior_score", "prior_passed"):
            return (await self._grade(prior))[name == "prior_passed"]
        return _of_the_prior_node(name, prior, self.visits)

    async def _grade(self, said: Said) -> tuple[float, bool]:
        assert self.request.oracle and self.request.oracle.grade
        steps = [step for each in self.history for step in each.steps]
        said.grade = said.grade or await self.request.oracle.grade(said.answer, steps)
        return said.grade


def _of_the_prior_node(name: str, said: Said, visits: Counter[str]) -> object:
    match name:
        case "prior_output":
            return said.answer.output
        case "prior_structured_output":
            return said.structured
        case "prior_tool_calls":
            return [
                {"name": c.name, "arguments": c.arguments, "result": c.result}
                for c in said.tool_calls
            ]
        case "prior_evidence":
            return said.answer.evidence or []
        case "prior_trace":
            return said.trace
        case "prior_rating":
            return said.rating
        case "route":
            return said.route
    return visits[said.node]
