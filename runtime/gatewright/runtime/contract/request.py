"""What a target is asked."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import JsonValue

from gatewright.compiler.plan import CapabilityKind, CaseFile, CaseFixture, Target
from gatewright.compiler.plan.triggers import Trigger
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer
from gatewright.spec.cases import ToolReply


class RecordedStart(NamedTuple):
    """The recorded trial that a trial of an incremental check starts from."""

    number: int
    seed: int


class Oracle(NamedTuple):
    """Knowledge of the case for the graph of a workload that asks for it. No node gets it."""

    case: str
    # Returns the score of an answer after some steps, and whether it passes.
    grade: Callable[[Answer, list[Event]], Awaitable[tuple[float, bool]]] | None


@dataclass(slots=True)
class Request:
    """All that a target learns of a case: nothing that it is judged by, and no id."""

    input: JsonValue
    turns: list[JsonValue]
    # The number of the trial, counted from 0.
    trial: int
    seed: int
    # The case's files, dialogue and faked tools. The agent itself is told only of the files.
    fixture: CaseFixture | None = None
    # The folder of the trial's workspace, if the case has that or files.
    folder: str | None = None
    # The number of a dialogue's turn, counted from 0.
    turn: int = 0
    oracle: Oracle | None = None
    # What came before it in a workload, for an agent with another tool's calling convention.
    chain: dict[str, JsonValue] | None = None
    # The `memory` of the reply to the dialogue's previous turn.
    memory: str | None = None
    # The same as `folder` if the agent is to work there, and not in the project's root.
    working_folder: str | None = None
    # Set if the trial is over once it is known whether this skill is used. No agent is told.
    trigger: Trigger | None = None
    # Whether an incremental check starts it from the recording of its number. No agent is told.
    is_from_recording: bool = False

    @property
    def key(self) -> int:
        """Return a number that all repeats of this request have, within one process."""
        if isinstance(self.input, str) and not self.turns:
            return hash(self.input)
        return hash(repr([self.input, self.turns]))

    @property
    def files(self) -> Sequence[CaseFile]:
        """Return the files that come with the case."""
        return self.fixture.files if self.fixture else ()

    @property
    def tool_replies(self) -> Sequence[ToolReply]:
        """Return the canned replies that the case gives in place of running tools."""
        return self.fixture.tool_replies if self.fixture else ()

    @property
    def tool_faults(self) -> list[dict[str, Any]]:
        """Return the faults that the case puts into tools, as JSON that a worker can be sent."""
        if self.fixture is None:
            return []
        return [fault.model_dump() for fault in self.fixture.tool_faults]

    def as_json(self) -> dict[str, JsonValue]:
        """Return the part of the request that is sent to the agent's process."""
        fields: dict[str, JsonValue] = {
            "input": self.input,
            "turns": self.turns,
            "trial": self.trial,
            "seed": self.seed,
        }
        if self.chain:
            fields["chain"] = self.chain
        if self.folder:
            fields["folder"] = self.folder
            fields["files"] = [os.path.join(self.folder, file.name) for file in self.files]
        return fields


def enabled_surfaces(target: Target) -> dict[str, JsonValue]:
    """Return what an agent is told with every request: its prompts, and what is switched on."""
    surfaces: dict[str, JsonValue] = {
        "prompts": {name: prompt.text for name, prompt in target.prompts.items()}
    }
    kinds: tuple[CapabilityKind, ...] = ("tool", "skill", "plugin", "mcp")
    for kind in kinds:
        surfaces[f"{kind}s"] = [capability.name for capability in target.enabled(kind)]
    return surfaces
