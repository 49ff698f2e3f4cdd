"""The model client and the event hook as users' code sees them, and what passes through them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Message = Mapping[str, Any]
EventKind = Literal["model", "tool", "delegate"]


class Unavailable(Exception):
    """Raise this from an agent when something it depends on is down.

    The trial is then unknown, not failed, and is tried again. `retry_after` is the wait in
    seconds that the service asked for. `permanent` says that no trial can succeed, as with a bad
    key, and stops the run.
    """

    def __init__(
        self, *reason: object, retry_after: float | None = None, permanent: bool = False
    ) -> None:
        super().__init__(*reason)
        self.retry_after = retry_after
        self.permanent = permanent


@dataclass(frozen=True, slots=True)
class Usage:
    """What was spent. None means not reported, which is never the same as 0."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    # Input and output together. Some agents report only this.
    tokens: int | None = None
    cost: float | None = None
    # The part of `input_tokens` that was read from the provider's cache.
    cached_tokens: int | None = None
    # The part of `input_tokens` that was written to that cache, which some providers charge for.
    cache_write_tokens: int | None = None
    # The part of `tokens` that the provider left out of its own input and output counts, as
    # Anthropic does with its cache and xAI with reasoning. None where it left nothing out.
    extra_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that a model asks for, or that an agent reports."""

    name: str
    arguments: Any = None
    id: str | None = None
    # Where an agent reports a call that it has carried out.
    result: Any = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's reply."""

    content: str | None
    tool_calls: list[ToolCall] = field(default_factory=list)
    refusal: str | None = None
    finish_reason: str | None = None
    model: str | None = None
    usage: Usage = Usage()
    # The response's body, as it was sent.
    raw: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Event:
    """One step of a trial."""

    kind: EventKind
    name: str
    arguments: Any = None
    result: Any = None
    error: str | None = None
    usage: Usage | None = None
    # The node of a workload that took it, or that a `delegate` step hands over to.
    node: str | None = None
    # Whether it is known from the model's traffic alone, since the agent did not report it.
    observed: bool = False


class ModelClient(Protocol):
    """What a workload calls a model through, and what an attachment may wrap."""

    def complete(self, messages: str | Sequence[Message], **settings: Any) -> Completion:
        """Make one chat completion.

        `settings` are keys of the request body, apart from `node`, which names the caller.
        """


class EventHook(Protocol):
    """What gets each step. An exception that an attachment raises in it halts the trial."""

    def __call__(self, event: Any, /) -> None:
        """Take one step. A workload passes any mapping or object with an Event's fields."""
