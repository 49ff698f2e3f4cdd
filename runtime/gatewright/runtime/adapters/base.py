"""What an adapter is given, and what it gives back."""

import os
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import JsonValue

from gatewright.compiler.plan import CapabilityKind, Target
from gatewright.runtime.seams import Seams, ToolCall, Usage
from gatewright.runtime.trial import Answer, ErrorKind

MAX_REPLY_BYTES = 32 * 2**20


@dataclass(frozen=True, slots=True)
class Request:
    """All that a target learns of a case: nothing that it is judged by, and no id."""

    input: JsonValue
    turns: list[JsonValue]
    trial: int
    seed: int

    def as_json(self) -> dict[str, JsonValue]:
        return {"input": self.input, "turns": self.turns, "trial": self.trial, "seed": self.seed}


@dataclass(frozen=True, slots=True)
class Reply:
    answer: Answer
    # None when the agent does not say which tools it called.
    tool_calls: list[ToolCall] | None = None
    usage: Usage = Usage()


class AgentError(Exception):
    """The agent broke down, so the trial has failed."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind: ErrorKind = kind

    @classmethod
    def timeout(cls, seconds: float) -> "AgentError":
        return cls("timeout", f"no answer within {seconds:g} s (`timeout_seconds`)")

    @classmethod
    def too_large(cls) -> "AgentError":
        return cls("bad-reply", f"the reply is over the limit of {MAX_REPLY_BYTES // 2**20} MB")


@dataclass(slots=True)
class Call:
    """One attempt in progress. The adapter fills in `log`, and `latency` if it knows better."""

    request: Request
    seams: Seams
    log: str = ""
    latency: float | None = None


class Adapter(Protocol):
    async def answer(self, call: Call) -> Reply:
        """Raises AgentError or Unavailable. Called concurrently."""

    async def close(self) -> None: ...


AdapterFactory = Callable[[Target, Path], Adapter]


def offered(target: Target) -> dict[str, JsonValue]:
    """The part of a request that is the same for every trial."""
    kinds: tuple[CapabilityKind, ...] = ("tool", "skill", "plugin", "mcp")
    return {
        "prompts": {name: prompt.text for name, prompt in target.prompts.items()},
        **{f"{kind}s": [each.name for each in target.enabled(kind)] for kind in kinds},
    }


def environment(target: Target) -> Mapping[str, str]:
    # So that `python` exists even where the environment is not activated.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    return {**os.environ, "PATH": path, **target.manifest.env}
