"""What the gateway needs to know of a wire format.

Bodies come from outside, so any of these methods may raise one of `UNREADABLE`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from gatewright.runtime.interface.seams import Completion, ToolCall
from gatewright.runtime.traces.transcript import Transcript

Body = Mapping[str, Any]
UNREADABLE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class FailedReply(Exception):
    """A reply with the status 200 holds an error."""

    def __init__(self, error: object) -> None:
        super().__init__(error)
        self.error = error


class CutShort(Exception):
    """A stream ended before its last event."""


class OfferedTool(NamedTuple):
    name: str
    description: str = ""


class Protocol(ABC):
    """A kind of call that is recorded and replayed."""

    name: ClassVar[str]
    path: ClassVar[re.Pattern[str]]
    # Whether it runs a model, and so is a step that costs tokens.
    is_billed: ClassVar[bool] = True
    # In a stream: the mark of its last event, and of an earlier one that a client may act on.
    last_event: ClassVar[re.Pattern[bytes]] = re.compile(rb"(?m)^data: ?\[DONE\]")
    cue_to_act: ClassVar[re.Pattern[bytes]] = re.compile(rb"(?!)")

    def model(self, path: str, request: Body) -> str | None:
        """Return the name of the model that is asked for."""
        return optional_text(request.get("model"))

    def is_streamed(self, path: str, request: Body) -> bool:
        """Return whether the reply is asked for in parts."""
        return bool(request.get("stream"))

    def is_deferred(self, request: Body) -> bool:
        """Return whether the reply is fetched by a later call, which the gateway does not read."""
        return False

    def hides_usage(self, request: Body) -> bool:
        """Return whether the reply will lack its tokens unless the gateway asks for them."""
        return False

    @abstractmethod
    def read_reply(self, reply: Body) -> Completion:
        """Return what a whole reply says."""

    def join_stream(self, events: list[Any]) -> Body:
        """Return the whole reply that these events make up."""
        raise ValueError("this kind of call is not streamed")


class Conversation(Protocol):
    """A kind of call that sends messages, and may offer tools."""

    @abstractmethod
    def system_prompt(self, request: Body) -> str: ...

    @abstractmethod
    def messages(self, request: Body) -> list[Any]: ...

    @abstractmethod
    def offered_tools(self, request: Body) -> list[OfferedTool]: ...

    @abstractmethod
    def write_reply(self, completion: Completion) -> Body:
        """Return the body of a reply that no provider sent. Each of its tool calls has an id."""

    @abstractmethod
    def write_stream(self, completion: Completion) -> list[Any]:
        """Return the same reply as events."""


def transcript_of(messages: Iterable[object]) -> Transcript:
    """Read messages of any protocol, leaving out those that are of no known shape."""
    transcript = Transcript()
    for message in messages:
        with suppress(*UNREADABLE):
            transcript.add_message(message)
    return transcript


def tool_calls_in(messages: Iterable[object]) -> list[ToolCall]:
    """Return the calls in these messages, each with its result if that is there too.

    A result that answers no call here comes as a call without a name. Gemini may give neither
    an id, and then answers calls in their order.
    """
    calls: list[ToolCall] = []
    unanswered: dict[str | None, list[int]] = {}
    for step in transcript_of(messages).steps:
        id = step.metadata.get("id")
        if step.step_type == "tool_call":
            unanswered.setdefault(id, []).append(len(calls))
            calls.append(ToolCall(step.tool_name or "", step.tool_args, id))
        elif step.step_type == "observation":
            error = step.metadata.get("error")
            waiting = unanswered.get(id)
            if waiting:
                index = waiting.pop(0)
                calls[index] = replace(calls[index], result=step.content, error=error)
            else:
                calls.append(ToolCall("", None, id, step.content, error))
    return calls


def optional_text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def raise_any_error(body: Body) -> None:
    """Raise FailedReply for a reply or an event that holds an error."""
    if body.get("error"):
        raise FailedReply(body["error"])
