"""Tell a retry or a fallback from other work, by what each call asks for."""

import json
from contextlib import suppress
from typing import NamedTuple

from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, ChatProtocol, transcript_of


class CallPurpose(NamedTuple):
    """What a call asks for, in terms that hold across protocols."""

    question: str
    # How many tool results follow the question.
    progress: int = 0
    system_prompt: str = ""
    model: str | None = None
    # The member of a workload that asks.
    member: str | None = None
    tools: frozenset[str] = frozenset()

    def makes_up_for(self, failed: "CallPurpose") -> bool:
        """Return whether this is a retry of the failed call, or a fallback for it."""
        is_same_question = self.question == failed.question and self.member == failed.member
        if not is_same_question or self.progress < failed.progress:
            return False
        if self.system_prompt == failed.system_prompt:
            return True
        # A fallback may have a prompt of its own, but so has a classifier of the same question.
        lacks_a_prompt = not (self.system_prompt and failed.system_prompt)
        has_same_tools = bool(self.tools) and self.tools == failed.tools
        return self.model != failed.model and (lacks_a_prompt or has_same_tools)


def purpose_of(request: ModelRequest) -> CallPurpose:
    """Return what a call asks for. Where it is no readable chat, its body is the question."""
    protocol = protocol_of(request.path)
    body = request.body
    member = request.caller.target.id if request.caller else None
    if isinstance(protocol, ChatProtocol):
        with suppress(*UNREADABLE):
            question, progress = transcript_of(protocol.messages(body)).last_question()
            return CallPurpose(
                question=_collapse_whitespace(question),
                progress=progress,
                system_prompt=_collapse_whitespace(protocol.system_prompt(body)),
                model=request.model,
                member=member,
                tools=frozenset(tool.name for tool in protocol.offered_tools(body)),
            )
    without_model = {key: value for key, value in body.items() if key != "model"}
    question = json.dumps(without_model, sort_keys=True)
    return CallPurpose(question, model=request.model, member=member)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
