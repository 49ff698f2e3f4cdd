"""The model calls of a trial, in one form for all protocols.

A request repeats most of the one before it. So a conversation holds each entry once, and a call
names the entries that it sent and received. `model_calls` puts the whole calls together again.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import Field

from gatewright.runtime.interface.seams import Usage

Role = Literal["system", "user", "assistant", "reasoning", "call", "result", "tools", "settings"]
# Stretches of a conversation's entries, each from its start up to but not including its end.
Ranges = list[tuple[int, int]]


@dataclass(frozen=True, slots=True)
class Repeat:
    """The lines at each end of a stored text that an earlier one has too. With none, it is all."""

    source: Annotated[
        int | str, Field(description="The index of an entry of this trial, or the `key` of any.")
    ]
    first_lines: int = 0
    last_lines: int = 0


@dataclass(frozen=True, slots=True)
class Entry:
    """One message of a conversation, or one part of a message or of a request."""

    role: Annotated[
        Role,
        Field(
            description="The text of a `call` is its arguments. That of `tools` has one line of "
            "JSON for each, and that of `settings` is the JSON of the request's other keys."
        ),
    ]
    text: str = ""
    tool: Annotated[str | None, Field(description="Of a `call` or a `result`.")] = None
    # Only a file of trials has these two. See `repeated_texts`.
    repeat: Repeat | None = None
    key: Annotated[
        str | None, Field(description="By which later trials in its file may repeat its text.")
    ] = None


@dataclass(slots=True)
class StoredCall:
    """One model call, with ranges of the conversation's entries in the place of its texts."""

    model: str
    sent: Ranges
    received: Ranges
    seconds: float
    usage: Usage | None = None
    step: Annotated[
        int | None, Field(description="Its index in the trajectory. A failed call has none.")
    ] = None
    node: str | None = None
    error: Annotated[str | None, Field(description="Why no reply came.")] = None


@dataclass(slots=True)
class Conversation:
    """All that an agent sent to its models, and all that they replied. No check reads it."""

    entries: list[Entry]
    calls: Annotated[list[StoredCall], Field(description="In the order in which they ended.")]

    def entries_in(self, ranges: Ranges) -> list[Entry]:
        """Return the entries that a call has sent or received."""
        return [entry for start, end in ranges for entry in self.entries[start:end]]

    def with_texts_changed(self, change: Callable[[str], str]) -> "Conversation":
        """Return a copy in which each text and each name is changed."""

        def changed(text: str | None) -> str | None:
            return change(text) if text else text

        entries = [
            Entry(entry.role, change(entry.text), changed(entry.tool), entry.repeat, entry.key)
            for entry in self.entries
        ]
        calls = [
            replace(
                call, model=change(call.model), node=changed(call.node), error=changed(call.error)
            )
            for call in self.calls
        ]
        return Conversation(entries, calls)


class ToolDefinition(NamedTuple):
    """A tool as a model was told of it."""

    name: str
    description: str
    parameters: Any


class ModelCall(NamedTuple):
    """One whole model call."""

    # As the request names it.
    model: str
    system_prompt: str
    # The user's and the assistant's texts, tool calls and results, without the ids of calls.
    messages: list[Entry]
    tools: list[ToolDefinition]
    # The request's other keys, such as `temperature`, in the words of its protocol.
    settings: dict[str, Any]
    # The assistant's text and its tool calls.
    reply: list[Entry]
    reasoning: str
    usage: Usage | None
    seconds: float
    # Its index in the trial's trajectory. A call that failed has none.
    step: int | None
    node: str | None
    error: str | None


class _HasConversation(Protocol):
    @property
    def conversation(self) -> Conversation | None: ...


def model_calls(trial: _HasConversation) -> list[ModelCall]:
    """Return a trial's model calls in the order in which they ended. Release 0.1.0 kept none."""
    conversation = trial.conversation
    if conversation is None:
        return []
    return [_whole_call(call, conversation) for call in conversation.calls]


def tools_in(text: str) -> list[ToolDefinition]:
    """Return the tools in the text of a `tools` entry, apart from any that a cut has damaged."""
    tools = []
    for line in text.split("\n"):
        with suppress(ValueError, TypeError):
            tools.append(ToolDefinition(**json.loads(line)))
    return tools


def _whole_call(call: StoredCall, conversation: Conversation) -> ModelCall:
    sent = conversation.entries_in(call.sent)
    received = conversation.entries_in(call.received)
    return ModelCall(
        model=call.model,
        system_prompt=_text_of("system", sent),
        messages=[entry for entry in sent if entry.role not in ("system", "tools", "settings")],
        tools=tools_in(_text_of("tools", sent)),
        settings=_settings_in(_text_of("settings", sent)),
        reply=[entry for entry in received if entry.role != "reasoning"],
        reasoning=_text_of("reasoning", received),
        usage=call.usage,
        seconds=call.seconds,
        step=call.step,
        node=call.node,
        error=call.error,
    )


def _text_of(role: Role, entries: Iterable[Entry]) -> str:
    return "\n".join(entry.text for entry in entries if entry.role == role)


def _settings_in(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):
        # A cut, or the mark of a secret, has left it no JSON.
        return {"settings": text}
