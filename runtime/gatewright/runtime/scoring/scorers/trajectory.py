"""The scorer that holds a trial's calls to the expected ones. Its rules are in `trajectories/`."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
    describe,
)
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.interface.trajectory import EvaluationReport, Step, Trajectory
from gatewright.runtime.records.step_numbers import step_numbers
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.marked_steps import STEPS_PER_CALL
from gatewright.runtime.scoring.quoting import quote
from gatewright.runtime.scoring.scorers.base import Scorer
from gatewright.runtime.scoring.tool_calls import tool_calls_for
from gatewright.runtime.scoring.trajectories.calls import classify_calls
from gatewright.runtime.scoring.trajectories.evaluation import evaluate_trajectory
from gatewright.runtime.scoring.visibility import Observable
from gatewright.runtime.traces.content import text_of
from gatewright.spec.trajectories import TrajectoryCheck

_MOST_MISMATCHES = 10
_STORED_DETAILS = ("failures", "precision", "recall")


@dataclass(frozen=True)
class TrajectoryScorer(Scorer):
    """Passes if the trajectory has no failure. Each of its metrics is a part of the grade."""

    config: dict[str, Any]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        check = TrajectoryCheck.model_validate(self.config)
        calls = tool_calls_for(Check("trajectory", "trajectory", self.config), trial)
        trajectory = _build_trajectory(answer, calls.values())
        numbers = step_numbers(trial)
        indexes = list(calls)

        def number_of(step: int) -> int:
            return numbers[indexes[step // STEPS_PER_CALL]]

        report, failures = evaluate_trajectory(
            trajectory, check, number_of, is_literal=self.is_literal
        )
        mismatches = [each for failure in failures for each in failure.numbered(number_of)]
        left_out = len(mismatches) - _MOST_MISMATCHES
        if left_out > 0:
            mismatches[_MOST_MISMATCHES:] = [Mismatch(f"and {left_out:,} more")]

        parts = _metric_grades(report)
        reason = describe(mismatches) or "; ".join(part.reason for part in parts.values())
        document = report.to_json()
        details = {key: document[key] for key in _STORED_DETAILS}
        if len(calls) > len(trial.tool_calls):
            # Some of the calls are hand-offs, so `marked_steps` is told where they all are.
            details["places"] = indexes
        value = report.overall_score
        return Grade(value, report.passed, reason, parts, details, mismatches=mismatches)

    def must_see(self, case: Case, declared_tools: Collection[str]) -> Iterator[Observable]:
        if self._limits_calls():
            yield Observable.TOOL_CALLS

    def forbids(self, case: Case) -> bool:
        return self.config.get("tool_registry") is not None

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        calls = tool_calls_for(Check("trajectory", "trajectory", self.config), trial)
        trajectory = _build_trajectory(answer, calls.values())
        classified = classify_calls(trajectory.calls(), TrajectoryCheck.model_validate(self.config))
        return [f"the unregistered tool {quote(call.name)}" for call in classified.hallucinated]

    def grade_without_newly_seen(self, answer: Answer, trial: Trial) -> Grade:
        registry = self.config.get("tool_registry")
        steps = []
        for step in trial.trajectory or ():
            is_forbidden = registry is not None and step.name not in registry
            if is_forbidden or not step.observed:
                steps.append(step)
        return self.grade(answer, replace(trial, trajectory=steps))

    def _limits_calls(self) -> bool:
        """Return whether the check sets a limit on the calls, beyond asking for some."""
        match = self.config.get("match")
        return (
            (self.config.get("expected_calls") is not None and match != "subset")
            or (self.config.get("expected_tools") is not None and match == "exact")
            or self.config.get("tool_registry") is not None
            or bool(self.config.get("optimal_steps"))
        )


def _build_trajectory(answer: Answer, calls: Iterable[Event]) -> Trajectory:
    """Give every call a result, so that steps count the same whatever an agent reports."""
    steps = []
    for call in calls:
        is_opaque = call.arguments is None and call.result is None
        call_step = Step("tool_call", tool_name=call.name, tool_args=call.arguments)
        call_step.metadata["opaque"] = is_opaque
        result_step = Step("observation", tool_output=call.result, metadata={"error": call.error})
        steps += [call_step, result_step]
    output = answer.output or text_of(answer.structured_output)
    if output.strip():
        steps.append(Step("final_answer", output))
    return Trajectory(steps=steps)


def _metric_grades(report: EvaluationReport) -> dict[str, Grade]:
    return {
        name: Grade(value, value == 1, report.reasons[name])
        for name, value in report.metrics.items()
        if value is not None
    }
