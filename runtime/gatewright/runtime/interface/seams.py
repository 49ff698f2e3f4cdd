"""The two interfaces that every model call and every step passes through.

Worker processes import this, so it needs the standard library only.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from gatewright.runtime.gateway.attempt import Caller
    from gatewright.runtime.gateway.client_call import ClientCall
    from gatewright.runtime.gateway.failures import FailedCalls

Message = Mapping[str, Any]
EventKind = Literal["model", "tool", "delegate"]

CHAT = "/chat/completions"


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


def is_within(step: Event, node: str | None) -> bool:
    """Return whether a step was taken by this node of a workload, or by one inside it."""
    return node is None or f"{step.node}/".startswith(f"{node}/")


class ModelClient(Protocol):
    """What a workload calls a model through, and what an attachment may wrap."""

    def complete(self, messages: str | Sequence[Message], **settings: Any) -> Completion:
        """`settings` are keys of the request body, apart from `node`, which names the caller."""


class EventHook(Protocol):
    """What gets each step. An exception that an attachment raises in it halts the trial."""

    def __call__(self, event: Any, /) -> None:
        """A workload passes any mapping or object with an Event's fields."""


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One model call. Its path says which protocol the body is in."""

    body: Mapping[str, Any]
    path: str = CHAT
    # From an agent that brings its own client. None means the declared `model`.
    client: "ClientCall | None" = None
    node: str | None = None
    # The member of a workload that makes it.
    caller: "Caller | None" = None

    @property
    def model(self) -> str | None:
        """Return the name of the model that is asked for."""
        name = self.client.model if self.client else self.body.get("model")
        return name if isinstance(name, str) else None

    @property
    def is_billed(self) -> bool:
        """Return whether it runs a model, as a call that only counts tokens does not."""
        return self.client is None or self.client.protocol.is_billed

    @property
    def upstream_url(self) -> str | None:
        """Return the base URL that the call goes to, or None for that of the declared `model`."""
        if self.client is None or self.client.upstream.is_declared:
            return None
        return self.client.upstream.base_url

    @property
    def is_openai_route(self) -> bool:
        """Return whether the call came from Gatewright's own client or by `OPENAI_BASE_URL`."""
        return self.client is None or self.client.route.was_seen_by_first_release


# The same two in the runner's process, where they may wait for another.
Sender = Callable[[ModelRequest], Awaitable[Completion]]
Listener = Callable[[Event], Awaitable[None]]


class Seams(NamedTuple):
    """What one trial calls out through."""

    model: Sender
    hook: Listener
    # Takes note of calls that never reach `model`. Only the outermost seams have it.
    failures: "FailedCalls | None" = None
