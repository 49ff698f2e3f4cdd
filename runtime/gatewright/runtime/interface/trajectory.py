"""A trajectory, and the report on it. Agents may import this, so it needs no other package."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

_OTHER_TYPES = ("thought", "observation", "final_answer", "message")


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
        """The field, or else the last final step."""
        finals = [step.content for step in self.steps if step.step_type == "final_answer"]
        return str(self.final_answer or (finals[-1] if finals else "") or "").strip()

    def calls(self) -> list["MadeCall"]:
        """Each with the observation of its id, or else the first that no earlier call has taken."""
        calls: list[MadeCall] = []
        waiting: list[MadeCall] = []
        for index, step in enumerate(self.steps):
            notes = step.metadata or {}
            if step.step_type == "tool_call":
                # Calls that an earlier round left unanswered will stay so.
                if index and self.steps[index - 1].step_type != "tool_call":
                    waiting = [call for call in waiting if call.id]
                call = MadeCall(index, step.tool_name or "", step.tool_args, notes.get("id"))
                call.result, call.error = step.tool_output, notes.get("error")
                call.is_opaque = bool(notes.get("opaque"))
                calls.append(call)
                waiting.append(call)
            elif step.tool_name and step.step_type not in _OTHER_TYPES:
                raise ValueError(
                    f"step {index} names a tool, so its `step_type` should be `tool_call`"
                )
            elif step.step_type == "observation" and waiting:
                named = (n for n, call in enumerate(waiting) if call.id == notes.get("id"))
                call = waiting.pop(next(named, 0))
                call.result = step.content if step.tool_output is None else step.tool_output
                call.error, call.steps = call.error or notes.get("error"), 2
        return calls


@dataclass
class MadeCall:
    step: int
    name: str
    arguments: Any
    id: str | None
    result: Any = None
    error: Any = None
    # With its observation, if it has one.
    steps: int = 1
    # Whether nothing but its name was recorded.
    is_opaque: bool = False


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
    # An index into the trajectory's steps. None where a step is missing.
    step: int | None
    description: str

    def __str__(self) -> str:
        where = "" if self.step is None else f" at step {self.step}"
        return f"{self.type}{where}: {self.description}"


@dataclass(frozen=True)
class EvaluationReport:
    """A score is None where it had nothing to check."""

    overall_score: float
    tool_accuracy_score: float | None
    argument_fidelity_score: float | None
    trajectory_length_score: float | None
    completion_score: float | None
    failures: list[Failure]
    # Of the calls made, the share expected; of those expected, the share made.
    precision: float | None
    recall: float | None
    # By metric, and under `overall`.
    reasons: dict[str, str]
    provenance: str = "heuristic"
    version: int = 1

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def failure_taxonomy(self) -> list[Failure]:
        return self.failures

    @property
    def metrics(self) -> dict[str, float | None]:
        return {
            "tool_accuracy": self.tool_accuracy_score,
            "argument_fidelity": self.argument_fidelity_score,
            "length_efficiency": self.trajectory_length_score,
            "completion": self.completion_score,
        }

    def to_json(self) -> dict[str, Any]:
        """A mapping that `json.dumps` takes."""
        failures = [asdict(each) | {"type": each.type.value} for each in self.failures]
        return asdict(self) | {"failures": failures, "passed": self.passed}

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"Trajectory: {'passed' if self.passed else 'failed'}"
        for name, score in {"overall": self.overall_score, **self.metrics}.items():
            shown = "   -" if score is None else f"{score:.2f}"
            reason = self.reasons.get(name, "nothing to check")
            yield f"  {name.replace('_', ' '):<18} {shown}  {reason}"
        yield from (f"  {failure}" for failure in self.failures)
