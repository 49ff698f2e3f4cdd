"""What a target gives back: a reply, or an error of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.runtime.interface.seams import Message, ToolCall, Usage
from gatewright.runtime.records.trial import NO_USAGE, Answer, ErrorKind

_MEGABYTE = 2**20
MAX_REPLY_BYTES = 32 * _MEGABYTE


@dataclass(slots=True)
class Reply:
    """A target's answer, with what it reports of the way there."""

    answer: Answer
    # None when the agent does not say which tools it called.
    tool_calls: list[ToolCall] | None = None
    usage: Usage = NO_USAGE
    # The messages that led up to the answer, such as calls and their results.
    said: Sequence[Message] = ()
    # The state of a framework's agent, for the next turn of a dialogue. Only a worker reads it.
    memory: str | None = None
    # The tools that such an agent offers a model for its structured answer. They run nothing.
    output_tools: Sequence[str] = ()


class AgentError(Exception):
    """The agent broke down, so the trial has failed."""

    def __init__(
        self, kind: ErrorKind, message: str, node: str | None = None, reasoning: str | None = None
    ) -> None:
        super().__init__(message)
        self.kind: ErrorKind = kind
        # The node of a workload where it happened, counted from the workload's top.
        self.node = node
        # What the agent thought, where it never came to an answer.
        self.reasoning = reasoning

    @classmethod
    def timeout(cls, seconds: float) -> "AgentError":
        """Return the error of an agent that did not answer in time."""
        return cls("timeout", f"no answer within {seconds:g} s (`timeout_seconds`)")

    @classmethod
    def too_large(cls) -> "AgentError":
        """Return the error of an agent whose reply is over MAX_REPLY_BYTES."""
        limit = MAX_REPLY_BYTES // _MEGABYTE
        return cls("bad-reply", f"the reply is over the limit of {limit} MB")
