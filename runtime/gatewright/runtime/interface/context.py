"""What a Python agent gets as its second argument."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gatewright.runtime.interface.seams import Completion, EventKind, Message, ToolCall, Usage

# Sends one message to the runner and waits for its reply.
Ask = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class WorkerModelClient:
    """The agent's declared `model`. Calls through it are metered."""

    _ask: Ask = field(repr=False)
    # The type of message that asks the runner for a completion.
    _message_type: str = field(default="model", repr=False)

    def complete(self, messages: str | Sequence[Message], **settings: Any) -> Completion:
        """Make one chat completion. `settings` are keys of the request body, such as `tools`."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        reply = self._ask({"type": self._message_type, "messages": messages, "settings": settings})
        reply["tool_calls"] = [ToolCall(**call) for call in reply["tool_calls"]]
        reply["usage"] = Usage(**reply["usage"])
        return Completion(**reply)

    async def acomplete(self, messages: str | Sequence[Message], **settings: Any) -> Completion:
        """Make one chat completion from an `async` agent."""
        import asyncio

        return await asyncio.to_thread(self.complete, messages, **settings)


@dataclass(frozen=True)
class Context:
    """The conversation so far, the enabled surfaces, and the ways to call a model and log steps."""

    turns: list[Message]
    prompts: Mapping[str, str]
    tools: list[str]
    skills: list[str]
    plugins: list[str]
    mcps: list[str]
    trial: int
    seed: int
    model: WorkerModelClient
    # Copies of the case's files, in a scratch folder of this trial's own.
    files: list[Path] = field(default_factory=list)
    folder: Path | None = None

    def emit(
        self,
        kind: EventKind,
        name: str,
        *,
        arguments: object = None,
        result: object = None,
        error: str | None = None,
        usage: object = None,
    ) -> None:
        """Pass one step to the event hook: a `tool` call, a `delegate`, or a `model` call."""
        step = {
            "kind": kind,
            "name": name,
            "arguments": arguments,
            "result": result,
            "error": error,
            "usage": usage,
        }
        self.hook(step)

    def hook(self, event: Any, /) -> None:
        """Pass one step to the event hook, as a mapping or an object with an Event's fields."""
        self.model._ask({"type": "event", "event": event})
