"""The trial record: what every kind of target yields, and all that scoring and gates read."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from gatewright.runtime.seams import Event, Usage

Source = Literal["static", "stub", "replayed", "live"]
Status = Literal["passed", "failed", "error", "unknown"]

# The agent's own faults, which fail the trial.
ErrorKind = Literal["exception", "exit", "crash", "timeout", "bad-reply", "no-content"]
# Faults that are not the agent's, which leave the trial unknown.
UnknownKind = Literal["unavailable", "scorer", "not-run"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Used(Record):
    """The surfaces that the agent says it used."""

    skills: list[str] = []
    plugins: list[str] = []
    mcps: list[str] = []
    prompts: list[str] = []


class Answer(Record):
    """What the target said."""

    output: str
    structured_output: JsonValue = None
    evidence: JsonValue = None
    messages: list[JsonValue] | None = None
    route: JsonValue = None
    used: Used | None = None
    finish_reason: str | None = None


class Fault(Record):
    kind: ErrorKind | UnknownKind
    message: str


class Score(Record):
    """One check's result."""

    metric: str
    value: float = Field(ge=0, le=1)
    passed: bool
    reason: str
    weight: float


class Trial(Record):
    """One attempt at one case."""

    case: str
    number: int = Field(description="Counts the trials of a case from 0.")
    seed: int
    source: Source
    status: Status = Field(
        description="`failed` is a wrong answer and `error` an agent that broke down; both are "
        "measurements. `unknown` is not."
    )
    score: float | None = Field(
        None, description="The weighted mean of `scores`: 0 after an error, absent when unknown."
    )
    scores: Sequence[Score] = ()
    answer: Answer | None = None
    fault: Fault | None = None
    trajectory: list[Event] | None = Field(
        None, description="The steps, kept even after a fault. Absent if none were reported."
    )
    usage: Usage = Usage()
    latency: float | None = Field(None, description="Seconds taken, without start-up or waits.")
    retries: int = Field(0, description="Unknown attempts that came before this one.")
    log: str = Field("", description="The end of what the agent printed.")

    @property
    def tool_calls(self) -> list[Event]:
        return [event for event in self.trajectory or [] if event.kind == "tool"]

    @property
    def reasons(self) -> list[str]:
        """Why the trial did not pass, or else why it did."""
        if self.fault:
            return [self.fault.message]
        failed = [score.reason for score in self.scores if not score.passed]
        return failed or [score.reason for score in self.scores]
