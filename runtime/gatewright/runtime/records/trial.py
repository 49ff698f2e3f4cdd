"""The trial record: what every kind of target yields, and all that scoring and gates read.

These are plain dataclasses, since a run makes many; pydantic reads and writes them.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, JsonValue, TypeAdapter

from gatewright.runtime.interface.grading import Provenance
from gatewright.runtime.interface.mismatches import (
    Mismatch,
)
from gatewright.runtime.interface.seams import Event, Usage
from gatewright.runtime.records.charges import Charge
from gatewright.runtime.records.conversation import Conversation
from gatewright.runtime.records.end_state import EndState
from gatewright.runtime.records.hidden_values import Hidden
from gatewright.runtime.records.replay import Replay
from gatewright.spec.near_misses import as_identifier

# Where a figure comes from: files alone, a scripted model, a recording, or a real model.
Source = Literal["static", "stub", "replayed", "live"]
Status = Literal["passed", "failed", "error", "unknown"]

# The agent's own faults, which fail the trial.
ErrorKind = Literal[
    "exception",
    "exit",
    "crash",
    "timeout",
    "bad-reply",
    "no-content",
    "truncated",
    "step-limit",
    "routing",
    "halt",
]
# Faults that are not the agent's, which leave the trial unknown.
UnknownKind = Literal["unavailable", "scorer", "not-run", "unseen", "environment"]

# The finish reasons that explain a poor answer, each with the word that reports use for it.
ENDINGS = {"length": "truncated", "refusal": "refused", "content_filter": "filtered"}

NO_USAGE = Usage()
# `NO_USAGE` as the trial's schema spells it. That spelling is part of the public interface.
_PUBLISHED_NO_USAGE: JsonValue = dict.fromkeys(
    ["input_tokens", "output_tokens", "tokens", "cost", "cached_tokens"]
)

# Frameworks offer a hand-off to a model as a tool, named by this prefix and the receiving agent.
HANDOFF_PREFIX = "transfer_to_"
# Google ADK offers this one tool for all hand-offs, with the receiving agent as its argument.
_ADK_HANDOFF = "transfer_to_agent"


@dataclass(slots=True)
class Used:
    """The surfaces that the agent says it used."""

    skills: list[str] = field(default_factory=list)
    plugins: list[str] = field(default_factory=list)
    mcps: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Answer:
    """What the target said."""

    output: str
    structured_output: JsonValue = None
    evidence: JsonValue = None
    messages: list[JsonValue] | None = None
    route: JsonValue = None
    used: Used | None = None
    trace: Annotated[list[str] | None, Field(description="Its steps, as `kind:name`.")] = None
    finish_reason: str | None = None
    metadata: Annotated[dict[str, JsonValue] | None, Field(description="Free-form.")] = None
    reasoning: Annotated[
        str | None, Field(description="Its thoughts, in all turns and nodes. No check reads them.")
    ] = None
    verbatim: Annotated[
        str | None, Field(description="The output as it came, if thoughts were cut from it.")
    ] = None


@dataclass(slots=True)
class Exchange:
    """One turn of a conversation."""

    user: str
    output: str
    steps: Annotated[int, Field(description="How many of the trajectory's are of this turn.")]
    used: Used | None = None
    ending: Annotated[
        Literal["done", "gave-up"] | None, Field(description="Of a model that plays the user.")
    ] = None
    verbatim: Annotated[
        str | None, Field(description="The output as it came, if thoughts were cut from it.")
    ] = None
    user_verbatim: Annotated[str | None, Field(description="Likewise, the user's line.")] = None


@dataclass(slots=True)
class Visit:
    """One run of one node of a workload."""

    node: str
    seconds: float = 0
    usage: Annotated[Usage | None, Field(description="Absent if it reported none.")] = None
    output: str | None = None
    route: Annotated[str | None, Field(description="Where it chose the way.")] = None
    concurrent: Annotated[bool, Field(description="It ran beside the one before.")] = False
    tools_visible: Annotated[
        bool | None,
        Field(description="For an agent that declares tools, whether its calls could be seen."),
    ] = None


@dataclass(slots=True)
class BlindSpot:
    """A model call that offered tools, whose reply was neither read nor reported."""

    reason: str
    node: str | None = None


@dataclass(slots=True)
class Attached:
    """What an attachment did in a trial."""

    seconds: Annotated[float, Field(description="In its own code.")]
    totals: Annotated[Usage | None, Field(description="The tokens that it counted.")] = None
    calls: Annotated[int | None, Field(description="Those it got, if it wraps the client.")] = None
    events: Annotated[int, Field(description="The steps that it got.")] = 0
    rewrites: Annotated[bool, Field(description="Whether it passed on other requests.")] = False


@dataclass(slots=True)
class Traffic:
    """What the gateway saw of the model calls that an agent's code made."""

    protocols: Annotated[list[str], Field(description="Those that its model calls used.")]
    offered_tools: Annotated[
        list[str], Field(description="The tools and hand-offs that it offered a model.")
    ] = field(default_factory=list)
    steps: Annotated[
        int, Field(description="The tool calls and hand-offs that were seen and not reported.")
    ] = 0
    bypassed: Annotated[
        list[str],
        Field(
            description="The addresses of model calls that went round it, in a replay or a stub."
        ),
    ] = field(default_factory=list)


@dataclass(slots=True)
class NewlySeen:
    """The part of a trial's usage and steps that release 0.1.0 would not have counted."""

    tokens: int = 0
    cost: float = 0
    steps: int = 0


@dataclass(slots=True)
class Fault:
    """What ended a trial before it could be scored."""

    kind: ErrorKind | UnknownKind
    message: str
    reasoning: Annotated[
        str | None, Field(description="A reply that was all thoughts, as it came.")
    ] = None


@dataclass(slots=True)
class Part:
    """One of several metrics that a single check reports."""

    value: Annotated[float, Field(ge=0, le=1)]
    passed: bool
    reason: str


@dataclass(slots=True)
class EarlierGrade:
    """A check's result without the steps that release 0.1.0 could not see."""

    value: Annotated[float, Field(ge=0, le=1)]
    passed: bool
    parts: dict[str, float]


@dataclass(slots=True)
class Score:
    """One check's result."""

    metric: str
    value: Annotated[float, Field(ge=0, le=1)]
    passed: bool
    reason: str
    weight: float
    provenance: Provenance
    scorer: str
    version: Annotated[int, Field(description="Of the scorer.")]
    parts: dict[str, Part] | None = None
    details: JsonValue = None
    unseen: Annotated[
        bool,
        Field(
            description="The check forbids something that the run could not show. It has neither "
            "passed nor failed, and its value takes nothing from the trial's score."
        ),
    ] = False
    in_0_1: Annotated[
        EarlierGrade | None, Field(description="Only where those steps cost it something.")
    ] = None
    mismatches: Annotated[
        list[Mismatch] | None,
        Field(description="If it failed: each expected value beside the actual one, cut alike."),
    ] = None

    @property
    def failed(self) -> bool:
        """Return whether the check failed. One that could not see has not."""
        return not (self.passed or self.unseen)


@dataclass(slots=True)
class Trial:
    """One attempt at one case."""

    case: str
    number: Annotated[int, Field(description="Counts the trials of a case from 0.")]
    seed: int
    source: Source
    status: Annotated[
        Status,
        Field(
            description="`failed` is a wrong answer and `error` an agent that broke down; both "
            "are measurements. `unknown` is not."
        ),
    ]
    fingerprint: Annotated[str, Field(description="Of the case, checks included.")] = ""
    input: Annotated[str, Field(description="A fingerprint of the input and turns alone.")] = ""
    score: Annotated[
        float | None, Field(description="The weighted mean of `scores`; 0 after an error.")
    ] = None
    scores: tuple[Score, ...] = ()
    sightings: Annotated[
        dict[str, list[str]] | None,
        Field(description="For each check that forbids something, what the trial did of that."),
    ] = None
    answer: Answer | None = None
    fault: Fault | None = None
    trajectory: Annotated[
        list[Event] | None, Field(description="The steps. Absent if none were reported.")
    ] = None
    tools_visible: Annotated[
        bool | None,
        Field(
            description="Whether its tool calls were reported or observed, even if it made none. "
            "Absent in trials that release 0.1.0 stored."
        ),
    ] = None
    blind_spots: list[BlindSpot] | None = None
    direct_calls: Annotated[
        list[str] | None, Field(description="The hosts of live calls that went round the gateway.")
    ] = None
    traffic: Traffic | None = None
    offered_tools: Annotated[
        list[str] | None, Field(description="Those that Gatewright's own client offered a model.")
    ] = None
    exchanges: Annotated[
        list[Exchange] | None, Field(description="Of a dialogue, or a trace of several turns.")
    ] = None
    visits: Annotated[list[Visit] | None, Field(description="Of a workload, in order.")] = None
    blame: Annotated[str | None, Field(description="The node that a failure is laid to.")] = None
    end_state: Annotated[EndState | None, Field(description="Of its workspace.")] = None
    attachments: dict[str, Attached] | None = None
    usage: Annotated[Usage, Field(json_schema_extra={"default": _PUBLISHED_NO_USAGE})] = NO_USAGE
    charges: Annotated[
        list[Charge] | None, Field(description="The part of its cost that Gatewright priced.")
    ] = None
    newly_seen: NewlySeen | None = None
    judge_usage: Usage | None = None
    user_usage: Annotated[Usage | None, Field(description="Of a model that plays the user.")] = None
    latency: Annotated[float | None, Field(description="Seconds, less start-up and waits.")] = None
    retries: Annotated[int, Field(description="Unknown attempts before this one.")] = 0
    replay: Annotated[Replay | None, Field(description="Of an incremental check.")] = None
    log: Annotated[str, Field(description="The end of what the agent printed.")] = ""
    hidden: Annotated[
        Hidden | None, Field(description="What the marks in the place of its secrets stand for.")
    ] = None
    conversation: Annotated[
        Conversation | None, Field(description="Its model calls that passed the gateway.")
    ] = None

    @property
    def is_from_0_1(self) -> bool:
        """Return whether release 0.1.0 stored this answer. Only it left out `tools_visible`."""
        return self.tools_visible is None

    @property
    def tool_calls(self) -> list[Event]:
        """Return the steps that are tool calls."""
        return [step for step in self.trajectory or () if step.kind == "tool"]

    @property
    def called_tools(self) -> list[str]:
        """Return the names of the tools that were called, including those that made a hand-off."""
        calls = (self.as_call(step) for step in self.trajectory or ())
        return [call.name for call in calls if call]

    @property
    def handoffs(self) -> list[str]:
        """Return the agents that were handed over to, as identifiers, however it was reported."""
        names = [step.name for step in self.trajectory or () if step.kind == "delegate"]
        for call in self.tool_calls:
            if call.name.startswith(HANDOFF_PREFIX):
                names.append(call.name.removeprefix(HANDOFF_PREFIX))
        return [as_identifier(name) for name in names]

    def as_call(self, step: Event) -> Event | None:
        """Return a step as the tool call that a model made for it, if it is or has one."""
        if step.kind == "tool":
            return step
        if step.kind != "delegate" or self.traffic is None:
            return None
        offered = self.traffic.offered_tools
        for name in offered:
            if as_identifier(name) == HANDOFF_PREFIX + as_identifier(step.name):
                return Event("tool", name, {})
        if _ADK_HANDOFF in offered:
            return Event("tool", _ADK_HANDOFF, {"agent_name": step.name})
        return None

    @property
    def why_unseen(self) -> str | None:
        """Return why a check could not see what it forbids, if one could not."""
        if self.fault and self.fault.kind == "unseen":
            return self.fault.message
        for score in self.scores:
            if score.unseen:
                return score.reason
        return None

    @property
    def reasons(self) -> list[str]:
        """Return why the trial did not pass, or else why it did."""
        if self.fault:
            return [self.fault.message]
        failures = [score.reason for score in self.scores if score.failed]
        if not failures:
            return [score.reason for score in self.scores]
        if self.answer and self.answer.finish_reason in ENDINGS:
            return [f"the reply was {ENDINGS[self.answer.finish_reason]}", *failures]
        return failures


@cache
def trial_codec() -> TypeAdapter[Trial]:
    """Return the adapter that reads and writes trials. Building it is slow, so it is done once."""
    return TypeAdapter(Trial)


def trial_json(trial: Trial) -> bytes:
    """Return the trial as one line of JSON, without the fields that have their default."""
    return trial_codec().serializer.to_json(trial, exclude_defaults=True)


def read_trial(line: bytes | str) -> Trial:
    """Parse one line of JSON. Raise pydantic's ValidationError if it is not a trial."""
    return trial_codec().validate_json(line)
