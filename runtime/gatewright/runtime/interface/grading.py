"""What a scorer of the user's own is given and gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gatewright.runtime.interface.mismatches import (
    Mismatch,
)
from gatewright.runtime.interface.seams import Event, Usage

Provenance = Literal["heuristic", "model", "human"]


class Grade(NamedTuple):
    """One check's result."""

    # From 0 to 1, and more is better.
    value: float
    passed: bool
    # Quotes the output whole or not at all, so that a secret in it can still be found and hidden.
    reason: str
    # Further metrics, each reported as `METRIC.PART`. They do not count towards the score.
    parts: Mapping[str, Any] | None = None
    # Any JSON value, stored with the score.
    details: Any = None
    provenance: Provenance = "heuristic"
    # The forbidden things that it saw, which no gain offsets. None if the check forbids nothing.
    forbidden: Sequence[str] | None = None
    # Any two JSON values, which reports show side by side if it fails.
    expected: Any = None
    actual: Any = None
    # What a built-in check found wrong. If there are any, they say all that `reason` does.
    mismatches: Sequence[Mismatch] = ()

    @classmethod
    def of(cls, passed: bool, reason: str) -> "Grade":
        """Return the grade of a check that either holds or does not."""
        return cls(float(passed), passed, reason)


@dataclass(frozen=True)
class ScoredTrial:
    """What the target said and did, as a scorer is given it."""

    output: str
    structured_output: Any
    evidence: Any
    route: Any
    # Every step, in order.
    trajectory: list[Event]
    # Each `{user, output, steps}` of a dialogue.
    exchanges: list[Mapping[str, Any]]
    usage: Usage
    latency: float | None
    # As the agent reported them.
    used: Mapping[str, list[str]] = field(default_factory=dict)
    trace: list[str] | None = None
    metadata: Mapping[str, Any] | None = None
    # Whether this trial's tool calls were reported or observed. If not, none can be ruled out.
    tools_visible: bool = True
    # Each `{path, kind, diff, note}` of a file that the agent changed in its workspace.
    changes: list[Mapping[str, Any]] = field(default_factory=list)

    @property
    def tool_calls(self) -> list[Event]:
        """Return the steps that are calls of tools."""
        return [event for event in self.trajectory if event.kind == "tool"]


@dataclass(frozen=True)
class ScoredCase:
    """The case that a scorer is given, with what it is judged by."""

    id: str
    input: Any
    # Every accepted answer.
    expected: list[str]
    turns: list[Mapping[str, Any]]
    tags: list[str]
    metadata: Mapping[str, Any]
