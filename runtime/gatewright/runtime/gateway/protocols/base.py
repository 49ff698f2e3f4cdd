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
from gatewright.runtime.traces.content import first_present
from gatewright.runtime.traces.transcript import Transcript

Body = Mapping[str, Any]
UNREADABLE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_PARAMETER_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")


class FailedReply(Exception):
    """A reply with the status 200 holds an error."""

    def __init__(self, error: object) -> None:
        super().__init__(error)
        self.error = error


class TruncatedStream(Exception):
    """A stream ended before its last event."""


class OfferedTool(NamedTuple):
    """A tool that a request offers to the model."""

    name: str
    description: str = ""
    parameters: Any = None


class WireProtocol(ABC):
    """The format of one kind of model call, which the gateway can record and replay."""

    name: ClassVar[str]
    path: ClassVar[re.Pattern[str]]
    # Whether it runs a model, and so is a step that costs tokens.
    is_billed: ClassVar[bool] = True
    # These mark the last event of a stream, and an earlier one on which a client may run a tool.
    last_event: ClassVar[re.Pattern[bytes]] = re.compile(rb"(?m)^data: ?\[DONE\]")
    tool_call_event: ClassVar[re.Pattern[bytes]] = re.compile(rb"(?!)")

    def model(self, path: str, request: Body) -> str | None:
        """Return the name of the model that is asked for."""
        return optional_text(request.get("model"))

    def is_streamed(self, path: str, request: Body) -> bool:
        """Return whether the reply is asked for in parts."""
        return bool(request.get("stream"))

    def is_deferred(self, request: Body) -> bool:
        """Return whether the reply is fetched by a later call, which the gateway does not read."""
        return False

    def keeps_replies(self, request: Body) -> bool:
        """Return whether a later request may name the reply, in place of repeating all before."""
        return False

    def hides_usage(self, request: Body) -> bool:
        """Return whether the reply will lack its tokens unless the gateway asks for them."""
        return False

    @abstractmethod
    def read_reply(self, reply: Body) -> Completion:
        """Return what a whole reply says."""

    def read_thoughts(self, reply: Body) -> str:
        """Return the thoughts that a whole reply has outside its text."""
        return ""

    def join_stream(self, events: list[Any]) -> Body:
        """Return the whole reply that these events make up."""
        raise ValueError("this kind of call is not streamed")


class ChatProtocol(WireProtocol):
    """A kind of call that sends messages, and may offer tools."""

    @abstractmethod
    def system_prompt(self, request: Body) -> str:
        """Return the text that instructs the model, which is empty if there is none."""

    @abstractmethod
    def messages(self, request: Body) -> list[Any]:
        """Return the request's messages, in a shape that `transcript_of` reads."""

    @abstractmethod
    def offered_tools(self, request: Body) -> list[OfferedTool]:
        """Return the tools that the request offers."""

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
    unanswered_by_id: dict[str | None, list[int]] = {}
    for step in transcript_of(messages).steps:
        call_id = step.metadata.get("id")
        if step.step_type == "tool_call":
            unanswered_by_id.setdefault(call_id, []).append(len(calls))
            calls.append(ToolCall(step.tool_name or "", step.tool_args, call_id))
        elif step.step_type == "observation":
            error = step.metadata.get("error")
            unanswered = unanswered_by_id.get(call_id)
            if unanswered:
                index = unanswered.pop(0)
                calls[index] = replace(calls[index], result=step.content, error=error)
            else:
                calls.append(ToolCall("", None, call_id, step.content, error))
    return calls


def read_offered_tool(definition: Body) -> OfferedTool:
    """Read the definition of a tool. One that the provider runs itself has only a type."""
    name = definition.get("name") or definition["type"]
    description = definition.get("description") or ""
    return OfferedTool(str(name), str(description), first_present(definition, _PARAMETER_KEYS))


def list_field(body: Body, key: str) -> list[Any]:
    """Return the items of a field, or none if it is missing or null."""
    return list(body.get(key) or ())


def object_field(body: Body, key: str) -> Body:
    """Return the object in a field, or an empty one if it is missing or null."""
    return body.get(key) or {}


def optional_text(value: object) -> str | None:
    """Return the value if it is a string, and otherwise None."""
    return value if isinstance(value, str) else None


def raise_any_error(body: Body) -> None:
    """Raise FailedReply for a reply or an event that holds an error."""
    if body.get("error"):
        raise FailedReply(body["error"])
