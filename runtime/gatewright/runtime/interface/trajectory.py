"""A trajectory, and the report of its evaluation.

Agents import this through `gatewright.api`, so it needs the standard library only.
"""

from dataclasses import asdict, dataclass, field
from typing import Any

from gatewright.spec.backports import StrEnum

_STEP_TYPES_BESIDE_CALLS = ("thought", "observation", "final_answer", "message")


@dataclass
class Step:
    """One thought, tool call, result or answer of an agent."""

    # `thought`, `tool_call`, `observation`, `final_answer`, or `message` for an earlier reply.
    step_type: str
    content: str = ""
    tool_name: str | None = None
    tool_args: Any = None
    tool_output: Any = None
    # `id` pairs an observation with its call, and `error` marks a call that was rejected.
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class ActualCall:
    """A tool call that the agent made, together with its result."""

    # The index of the call among the trajectory's steps.
    step: int
    name: str
    arguments: Any
    id: str | None
    result: Any = None
    error: Any = None
    # How many steps it takes up, which is 2 if it has an observation.
    steps: int = 1
    # Whether nothing but its name was recorded.
    is_opaque: bool = False


@dataclass
class Trajectory:
    """A task, the steps that an agent took, and its answer."""

    task: str = ""
    steps: list[Step] = field(default_factory=list)
    final_answer: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.steps = [Step(**step) if isinstance(step, dict) else step for step in self.steps]

    @property
    def answer(self) -> str:
        """Return `final_answer`, or else the content of the last step of that type."""
        if self.final_answer:
            return str(self.final_answer).strip()
        for step in reversed(self.steps):
            if step.step_type == "final_answer":
                return str(step.content or "").strip()
        return ""

    def calls(self) -> list[ActualCall]:
        """Return the tool calls with their results.

        An observation belongs to the call with its id, or else to the first call that has no
        observation yet. Raise ValueError if a step of an unknown type names a tool.
        """
        calls: list[ActualCall] = []
        unanswered: list[ActualCall] = []
        for index, step in enumerate(self.steps):
            if step.step_type == "tool_call":
                starts_a_round = index > 0 and self.steps[index - 1].step_type != "tool_call"
                if starts_a_round:
                    # Only an id can still tie an observation to a call of an earlier round.
                    unanswered = [call for call in unanswered if call.id]
                calls.append(_read_call(index, step))
                unanswered.append(calls[-1])
            elif step.tool_name and step.step_type not in _STEP_TYPES_BESIDE_CALLS:
                raise ValueError(
                    f"step {index} names a tool, so its `step_type` should be `tool_call`"
                )
            elif step.step_type == "observation" and unanswered:
                _attach_observation(step, unanswered)
        return calls


@dataclass
class TrajectorySummary:
    """All of a trajectory that its evaluation looks at."""

    calls: list[ActualCall]
    step_count: int
    answer: str


def _read_call(index: int, step: Step) -> ActualCall:
    metadata = step.metadata or {}
    return ActualCall(
        step=index,
        name=step.tool_name or "",
        arguments=step.tool_args,
        id=metadata.get("id"),
        result=step.tool_output,
        error=metadata.get("error"),
        is_opaque=bool(metadata.get("opaque")),
    )


def _attach_observation(observation: Step, unanswered: list[ActualCall]) -> None:
    """Give the observation to its call, and take that call off the list."""
    metadata = observation.metadata or {}
    same_id = (index for index, call in enumerate(unanswered) if call.id == metadata.get("id"))
    call = unanswered.pop(next(same_id, 0))
    has_output = observation.tool_output is not None
    call.result = observation.tool_output if has_output else observation.content
    call.error = call.error or metadata.get("error")
    call.steps = 2


class FailureType(StrEnum):
    """The ways in which a trajectory can go wrong."""

    WRONG_TOOL = "WRONG_TOOL"
    MISSING_TOOL = "MISSING_TOOL"
    BAD_ARGS = "BAD_ARGS"
    LOOP = "LOOP"
    NO_COMPLETION = "NO_COMPLETION"
    HALLUCINATED_TOOL = "HALLUCINATED_TOOL"
    INEFFICIENT_TRAJECTORY = "INEFFICIENT_TRAJECTORY"
    INCOMPLETE_ANSWER = "INCOMPLETE_ANSWER"


@dataclass(frozen=True)
class Failure:
    """Something that went wrong, and the step where it did."""

    type: FailureType
    # An index into the trajectory's steps. It is None if the fault is that a step is missing.
    step: int | None
    description: str

    def __str__(self) -> str:
        where = "" if self.step is None else f" at step {self.step}"
        return f"{self.type}{where}: {self.description}"


@dataclass(frozen=True)
class EvaluationReport:
    """The scores and failures of a trajectory. A score is None if it had nothing to check."""

    overall_score: float
    tool_accuracy_score: float | None
    argument_fidelity_score: float | None
    trajectory_length_score: float | None
    completion_score: float | None
    failures: list[Failure]
    # The share of the calls made that were expected.
    precision: float | None
    # The share of the expected calls that were made.
    recall: float | None
    # The reason for each score, by the metric's name or under `overall`.
    reasons: dict[str, str]
    provenance: str = "heuristic"
    version: int = 1

    @property
    def passed(self) -> bool:
        """Return whether nothing went wrong."""
        return not self.failures

    @property
    def failure_taxonomy(self) -> list[Failure]:
        """Return `failures`, for which this is another name."""
        return self.failures

    @property
    def metrics(self) -> dict[str, float | None]:
        """Return the four scores by the names of their metrics."""
        return {
            "tool_accuracy": self.tool_accuracy_score,
            "argument_fidelity": self.argument_fidelity_score,
            "length_efficiency": self.trajectory_length_score,
            "completion": self.completion_score,
        }

    def to_json(self) -> dict[str, Any]:
        """Return the report as a mapping that `json.dumps` takes."""
        document = asdict(self)
        for failure in document["failures"]:
            failure["type"] = failure["type"].value
        document["passed"] = self.passed
        return document

    def __str__(self) -> str:
        verdict = "passed" if self.passed else "failed"
        lines = [f"Trajectory: {verdict}"]
        scores = {"overall": self.overall_score, **self.metrics}
        for name, score in scores.items():
            label = name.replace("_", " ")
            figure = "   -" if score is None else f"{score:.2f}"
            reason = self.reasons.get(name, "nothing to check")
            lines.append(f"  {label:<18} {figure}  {reason}")
        lines.extend(f"  {failure}" for failure in self.failures)
        return "\n".join(lines)
