"""What an adapter is given, and what it gives back."""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pydantic import JsonValue

from gatewright.compiler.plan import CapabilityKind, CaseFile, CaseFixture, Target
from gatewright.runtime.interface.seams import Completion, Event, Message, Seams, ToolCall, Usage
from gatewright.runtime.records.trial import NO_USAGE, Answer, ErrorKind, Visit
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.spec import registry
from gatewright.spec.cases import ToolReply

MAX_REPLY_BYTES = 32 * 2**20


class Oracle(NamedTuple):
    """For the graph of a workload that asks for it, and never for a node."""

    case: str
    # Gives the score of an answer after some steps, and whether it passes.
    grade: Callable[[Answer, list[Event]], Awaitable[tuple[float, bool]]] | None


@dataclass(slots=True)
class Request:
    """All that a target learns of a case: nothing that it is judged by, and no id."""

    input: JsonValue
    turns: list[JsonValue]
    trial: int
    seed: int
    # For the runner and the tools. The agent itself is told only of the files.
    setting: CaseFixture | None = None
    # The trial's scratch folder, if it has files.
    folder: str | None = None
    # Counts a dialogue's turns from 0.
    turn: int = 0
    oracle: Oracle | None = None
    # What came before it in a workload, for an agent with another tool's calling convention.
    chain: dict[str, JsonValue] | None = None
    # The `memory` of the reply to the dialogue's turn before.
    memory: str | None = None

    @property
    def tool_faults(self) -> list[dict[str, Any]]:
        return [each.model_dump() for each in self.setting.tool_faults] if self.setting else []

    @property
    def files(self) -> Sequence[CaseFile]:
        return self.setting.files if self.setting else ()

    @property
    def tool_replies(self) -> Sequence[ToolReply]:
        return self.setting.tool_replies if self.setting else ()

    def as_json(self) -> dict[str, JsonValue]:
        told: dict[str, JsonValue] = {
            "input": self.input,
            "turns": self.turns,
            "trial": self.trial,
            "seed": self.seed,
        }
        if self.chain:
            told["chain"] = self.chain
        if self.folder:
            files: JsonValue = [os.path.join(self.folder, file.name) for file in self.files]
            return {**told, "folder": self.folder, "files": files}
        return told


@dataclass(slots=True)
class Reply:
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

    def __init__(self, kind: ErrorKind, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.kind: ErrorKind = kind
        # Where in a workload, counted from its top.
        self.node = node

    @classmethod
    def timeout(cls, seconds: float) -> "AgentError":
        return cls("timeout", f"no answer within {seconds:g} s (`timeout_seconds`)")

    @classmethod
    def too_large(cls) -> "AgentError":
        return cls("bad-reply", f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MB")


@dataclass(slots=True)
class Call:
    """One attempt in progress. The adapter fills in `log`, and the rest if it knows better."""

    request: Request
    watch: Stopwatch
    # Builds the seams, which many trials never use.
    connect: Callable[[], Seams]
    # Those of the whole trial so far.
    steps: list[Event] = field(default_factory=list)
    # The node of a workload that this call is for, counted from its top.
    node: str | None = None
    visits: list[Visit] | None = None
    # Answers what a hosted attachment asks.
    serve: Callable[[dict[str, Any]], Awaitable[dict[str, Any]]] | None = None
    log: str = ""
    latency: float = math.inf
    # Whether the agent answers so fast that it needs more trials in flight to be kept busy.
    is_instant: bool = False
    # The calls of the agent's own client that have not ended. None until it makes one.
    in_flight: "set[asyncio.Task[Completion]] | None" = None
    _seams: Seams | None = None

    @property
    def seams(self) -> Seams:
        self._seams = self._seams or self.connect()
        return self._seams


class Adapter(Protocol):
    async def answer(self, call: Call) -> Reply:
        """Raises AgentError or Unavailable. Called concurrently."""

    async def close(self) -> None: ...


AdapterFactory = Callable[[RunSetup], Adapter]


def make_adapter(setup: RunSetup) -> Adapter:
    """Return the adapter that calls the set-up's target."""
    code = registry.ADAPTERS[setup.target.settings.adapter].code
    assert code, "recorded traces are read, not called"
    factory: AdapterFactory = registry.load(code)
    return factory(setup)


def about(target: Target, root: Path) -> dict[str, JsonValue] | None:
    """Return what an agent with another tool's calling convention is told of itself."""
    if target.settings.convention is None:
        return None
    told: dict[str, JsonValue] = registry.load(registry.CONVENTION).about(target, root)
    return told


def offered(target: Target) -> dict[str, JsonValue]:
    """The part of a request that is the same for every trial."""
    kinds: tuple[CapabilityKind, ...] = ("tool", "skill", "plugin", "mcp")
    return {
        "prompts": {name: prompt.text for name, prompt in target.prompts.items()},
        **{f"{kind}s": [each.name for each in target.enabled(kind)] for kind in kinds},
    }
