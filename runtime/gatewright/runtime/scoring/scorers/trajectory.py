"""The scorer that holds a trial's calls to those expected."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import JsonValue

from gatewright.compiler.plan import Check
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.interface.trajectory import Step, Trajectory
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade
from gatewright.runtime.scoring.scorers.tools import calls_for
from gatewright.runtime.scoring.trajectories.evaluation import evaluate_trajectory
from gatewright.runtime.traces.messages import text_of
from gatewright.spec.trajectories import TrajectoryCheck


@dataclass(frozen=True)
class TrajectoryScorer:
    config: dict[str, JsonValue]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        check = TrajectoryCheck.model_validate(self.config)
        calls = calls_for(Check("trajectory", "trajectory", self.config), trial)
        report = evaluate_trajectory(_trajectory(answer, calls.values()), check)
        parts = {
            name: Grade(value, value == 1, report.reasons[name])
            for name, value in report.metrics.items()
            if value is not None
        }
        reason = "; ".join(map(str, report.failures[:10])) or "; ".join(
            p.reason for p in parts.values()
        )
        details = {
            k: v for k, v in report.to_json().items() if k in ("failures", "precision", "recall")
        }
        if len(calls) > len(trial.tool_calls):
            details["places"] = [*calls]
        return Grade(report.overall_score, report.passed, reason, parts, details)


def _trajectory(answer: Answer, calls: Iterable[Event]) -> Trajectory:
    """A call always has its result, so that steps count the same whatever an agent reports."""
    steps = []
    for call in calls:
        is_opaque = call.arguments is None and call.result is None
        steps.append(
            Step("tool_call", "", call.name, call.arguments, metadata={"opaque": is_opaque})
        )
        steps.append(
            Step("observation", "", tool_output=call.result, metadata={"error": call.error})
        )
    output = answer.output or text_of(answer.structured_output)
    return Trajectory("", [*steps, Step("final_answer", output)] if output.strip() else steps)
