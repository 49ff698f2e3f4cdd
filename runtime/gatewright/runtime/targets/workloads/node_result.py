"""A node's result, and what a graph reads from it: its structure, its route and its rating."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.targets.joining import join_replies
from gatewright.runtime.targets.workloads.ratings import read_rating
from gatewright.runtime.targets.workloads.routes import (
    END_WORDS,
    match_route,
    normalise_route,
    without_label,
)

# The keys of a structured reply that give its route.
_ROUTE_KEYS = ("route", "next", "next_node")
# These give a route too, but beside other keys they may as well be part of an answer.
_AMBIGUOUS_ROUTE_KEYS = ("destination", "decision")
_CODE_FENCE = re.compile(r"(?s)\s*```\w*\n(.*)```\s*")


@dataclass
class NodeResult:
    """A node's reply, with the input that it had and the steps that it took."""

    node: str
    input: object
    reply: Reply
    steps: list[Event]
    # The routes that the graph looks for in it.
    routes: Sequence[str] = ()
    # Its score and whether it passes. They are kept once known, since they may cost a judge's call.
    grade: tuple[float, bool] | None = field(default=None, init=False)

    @property
    def answer(self) -> Answer:
        """Return what the node said."""
        return self.reply.answer

    @cached_property
    def structured(self) -> object:
        """Return its `structured_output`, or else its text as JSON, or else None."""
        if self.answer.structured_output is not None:
            return self.answer.structured_output
        fenced = _CODE_FENCE.fullmatch(self.answer.output)
        try:
            return parse_json(fenced[1] if fenced else self.answer.output)
        except (ValueError, RecursionError):
            return None

    @property
    def tool_calls(self) -> list[Event]:
        """Return the steps that are calls of tools."""
        return [step for step in self.steps if step.kind == "tool"]

    @property
    def trace(self) -> list[str]:
        """Return its steps as `kind:name`.

        A trace that the node reports takes the place of all but the first, which delegates to it.
        """
        steps = [f"{step.kind}:{step.name}" for step in self.steps]
        if self.answer.trace is None:
            return steps
        return steps[:1] + self.answer.trace

    @cached_property
    def stated_route(self) -> str | None:
        """Return a route that is given under a key or by a tool, and not guessed from text."""
        if self.answer.route is not None:
            return str(self.answer.route)
        keyed_route = self._keyed_route()
        if keyed_route is not None:
            return keyed_route
        return self._tool_route()

    @cached_property
    def route(self) -> str:
        """Return the stated route, or else the first line of the text.

        One that the graph looks for is returned in the graph's own spelling.
        """
        if self.stated_route is not None:
            return match_route(self.stated_route, self.routes)
        first_line, _, _ = self.answer.output.strip().partition("\n")
        return match_route(without_label(first_line), self.routes)

    @property
    def is_only_a_route(self) -> bool:
        """Return whether the reply picks a route and says nothing else."""
        if self.stated_route is None and self.route not in self.routes:
            return False
        is_all_text = self.answer.route is None and self.answer.structured_output is None
        if is_all_text and isinstance(self.structured, dict):
            return all(key in _ROUTE_KEYS + _AMBIGUOUS_ROUTE_KEYS for key in self.structured)
        text = normalise_route(without_label(self.answer.output))
        return text in ("", normalise_route(self.route))

    @property
    def rating(self) -> float:
        """Return the rating that it gives. Raises ValueError unless that is from 0 to 1."""
        stated = self._fields.get("score", self._fields.get("rating"))
        text = self.answer.output if stated is None else str(stated)
        return read_rating(text, self.node)

    @property
    def _fields(self) -> Mapping[str, object]:
        return self.structured if isinstance(self.structured, dict) else {}

    def _keyed_route(self) -> str | None:
        fields = self._fields
        for key in _ROUTE_KEYS + _AMBIGUOUS_ROUTE_KEYS:
            if fields.get(key) is None:
                continue
            route = str(fields[key])
            is_ambiguous = key in _AMBIGUOUS_ROUTE_KEYS and len(fields) > 1
            if not is_ambiguous or self._is_known_route(route):
                return route
        return None

    def _is_known_route(self, text: str) -> bool:
        known = {normalise_route(route) for route in self.routes}.union(END_WORDS)
        return normalise_route(text) in known

    def _tool_route(self) -> str | None:
        """Return the only tool that was called, if it is named like a route or no text came."""
        tools = {call.name for call in self.tool_calls}
        if len(tools) != 1:
            return None
        tool = tools.pop()
        return tool if tool in self.routes or not self.answer.output else None


def join_results(results: Sequence[NodeResult]) -> NodeResult:
    """Return the results of branches that meet as one, which goes by the name of the last.

    Their texts become paragraphs, and their structured outputs are keyed by node.
    """
    if len(results) == 1:
        return results[0]
    output = "\n\n".join(result.answer.output for result in results if result.answer.output)
    structured: dict[str, Any] = {result.node: result.structured for result in results}
    answer = Answer(output, structured if any(structured.values()) else None)
    if any(result.answer.verbatim for result in results):
        texts = [result.answer.verbatim or result.answer.output for result in results]
        answer.verbatim = "\n\n".join(filter(None, texts))
    return NodeResult(
        node=results[-1].node,
        input=None,
        reply=join_replies(answer, [result.reply for result in results]),
        steps=[step for result in results for step in result.steps],
    )
