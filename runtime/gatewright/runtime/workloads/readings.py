"""What a graph reads from a node's reply: its structure, its route and its rating."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gatewright.runtime.adapters.base import Reply
from gatewright.runtime.adapters.replies import joined, loads
from gatewright.runtime.seams import Event
from gatewright.runtime.trial import Answer

_ROUTE_KEYS = ("route", "next", "next_node", "destination", "decision")
_FENCE = re.compile(r"(?s)\s*```\w*\n(.*)```\s*")
_NUMBER = r"(-?\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9}) ?(%|(?:/|out of) ?\d{1,4})?"
# At the start, or after the word for it.
_RATINGS = (
    rf"(?i)\b(?:score|rating)\b[^\w\n.-]{{0,6}}(?:(?:is|of) )?{_NUMBER}",
    rf"\A[\s*]*{_NUMBER}",
)


@dataclass
class Said:
    """A node's reply, with the input that it had and the steps that it took."""

    node: str
    input: object
    reply: Reply
    steps: list[Event]
    # The routes that the graph looks for in it.
    routes: Sequence[str] = ()
    grade: tuple[float, bool] | None = field(default=None, init=False)

    @classmethod
    def of_all(cls, parts: Sequence["Said"]) -> "Said":
        if len(parts) == 1:
            return parts[0]
        output = "\n\n".join(filter(None, (each.answer.output for each in parts)))
        structured: Any = {each.node: each.structured for each in parts}
        whole = Answer(output, structured if any(structured.values()) else None)
        steps = [step for each in parts for step in each.steps]
        reply = joined(whole, [each.reply for each in parts])
        return cls(parts[-1].node, None, reply, steps)

    @property
    def answer(self) -> Answer:
        return self.reply.answer

    @cached_property
    def structured(self) -> object:
        """Its `structured_output`, or else its text as JSON."""
        if self.answer.structured_output is not None:
            return self.answer.structured_output
        fenced = _FENCE.fullmatch(self.answer.output)
        with suppress(ValueError, RecursionError):
            return loads(fenced[1] if fenced else self.answer.output)
        return None

    @property
    def tool_calls(self) -> list[Event]:
        return [step for step in self.steps if step.kind == "tool"]

    @property
    def trace(self) -> list[str]:
        own = [f"{step.kind}:{step.name}" for step in self.steps]
        return own if self.answer.trace is None else own[:1] + self.answer.trace

    @cached_property
    def stated_route(self) -> str | None:
        """One given under a key, or as the only tool called, and not guessed from text."""
        keyed = self.structured if isinstance(self.structured, dict) else {}
        found = [self.answer.route, *(keyed.get(key) for key in _ROUTE_KEYS)]
        tools = {call.name for call in self.tool_calls}
        if len(tools) == 1 and (tools <= {*self.routes} or not self.answer.output):
            found += tools
        return next((str(each) for each in found if each is not None), None)

    @cached_property
    def route(self) -> str:
        """In the graph's own spelling, where it is one that the graph looks for."""
        first_line = self.answer.output.strip().partition("\n")[0]
        given = first_line if self.stated_route is None else self.stated_route
        if given in self.routes:
            return given
        return next((each for each in self.routes if bare(each) == bare(given)), given.strip())

    @property
    def is_only_a_route(self) -> bool:
        if self.stated_route is None and self.route not in self.routes:
            return False
        is_keyed = self.answer.route is None and self.answer.structured_output is None
        if is_keyed and isinstance(self.structured, dict):
            return self.structured.keys() <= {*_ROUTE_KEYS}
        return bare(self.answer.output) in ("", bare(self.route))

    @property
    def rating(self) -> float:
        """Raises ValueError unless it gives one from 0 to 1."""
        given = self.structured.get("score") if isinstance(self.structured, dict) else None
        text = self.answer.output if given is None else str(given)
        if found := next(filter(None, (re.search(each, text) for each in _RATINGS)), None):
            scale = 100 if found[2] == "%" else int(re.sub(r"\D", "", found[2] or "1"))
            if scale and 0 <= (rating := float(found[1].replace(",", ".")) / scale) <= 1:
                return rating
        raise ValueError(f"`{self.node}` gave no rating from 0 to 1, but: {text[:200]}")


def bare(text: str) -> str:
    """Without what a model puts around a single word."""
    return text.strip(" \t\r\n.!*`'\"").casefold()
