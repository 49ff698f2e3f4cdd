"""What a graph reads from a node's reply: its structure, its route and its rating."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.targets.joining import join_replies

_ROUTE_KEYS = ("route", "next", "next_node", "destination", "decision")
DONE = ("end", "done", "finish")
_FENCE = re.compile(r"(?s)\s*```\w*\n(.*)```\s*")
_NUMBER = (
    r"(?P<number>-?\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9})(?![.,]?\d)"
    r"(?: ?(?P<percent>%)| ?(?:/|(?:out )?of) ?(?P<scale>\d{1,4}))?"
)
_LABEL = r"(?i)\b(?:score|rating)[*_ ]{0,3}(?:\((?:[01] ?(?:-|–|to)|out of) ?(?P<top>\d{1,4})\))?"
# From the surest: at the start, unless it numbers a list or counts something; after the word for
# it; and in a sentence.
_RATINGS = (
    rf"\A[\s*]*(?!\d+[.)] |\d+ (?!(?:out )?of )\w){_NUMBER}",
    rf"{_LABEL}[*_\"]{{0,3}} ?[:=][\s*_\"]{{0,6}}{_NUMBER}",
    rf"{_LABEL} ?(?:(?:is|of) )?{_NUMBER}",
)
_ROUTE_LABEL = re.compile(r"(?i)^\W{0,3}(?:next|route)\W{0,3}:")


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
        reply = join_replies(whole, [each.reply for each in parts])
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
            return parse_json(fenced[1] if fenced else self.answer.output)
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
        if len(keyed) > 1:
            # Beside other keys, these two may as well be part of an answer.
            known = {*map(bare, self.routes), *DONE}
            found[-2:] = [each for each in found[-2:] if bare(str(each)) in known]
        tools = {call.name for call in self.tool_calls}
        if len(tools) == 1 and (tools <= {*self.routes} or not self.answer.output):
            found += tools
        return next((str(each) for each in found if each is not None), None)

    @cached_property
    def route(self) -> str:
        """In the graph's own spelling, where it is one that the graph looks for."""
        first_line = self.answer.output.strip().partition("\n")[0]
        given = _ROUTE_LABEL.sub("", first_line) if self.stated_route is None else self.stated_route
        if given in self.routes:
            return given
        spellings = bare(given), bare(given.partition(":")[0])
        return next((r for s in spellings for r in self.routes if bare(r) == s), given.strip())

    @property
    def is_only_a_route(self) -> bool:
        if self.stated_route is None and self.route not in self.routes:
            return False
        is_keyed = self.answer.route is None and self.answer.structured_output is None
        if is_keyed and isinstance(self.structured, dict):
            return self.structured.keys() <= {*_ROUTE_KEYS}
        return bare(_ROUTE_LABEL.sub("", self.answer.output)) in ("", bare(self.route))

    @property
    def rating(self) -> float:
        """Raises ValueError unless it gives one from 0 to 1."""
        keyed = self.structured if isinstance(self.structured, dict) else {}
        given = keyed.get("score", keyed.get("rating"))
        text = self.answer.output if given is None else str(given)
        for pattern in _RATINGS:
            ratings = {_rating(found.groupdict()) for found in re.finditer(pattern, text)}
            if len(ratings) > 1:
                raise ValueError(f"`{self.node}` gave several ratings: {text[:200]}")
            if ratings and 0 <= (rating := ratings.pop()) <= 1:
                return rating
        raise ValueError(f"`{self.node}` gave no rating from 0 to 1, but: {text[:200]}")


def _rating(parts: dict[str, str | None]) -> float:
    scale = 100 if parts["percent"] else int(parts["scale"] or parts.get("top") or 1)
    return float(str(parts["number"]).replace(",", ".")) / scale if scale else -1


def bare(text: str) -> str:
    """Without what a model puts around a single word."""
    return text.strip(" \t\r\n.!*`'\"").casefold()
