"""The report on a trajectory, which both the `trajectory` check and `gatewright.api` give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_jsonable_python

from gatewright.runtime.interface.trajectory import (
    ActualCall,
    EvaluationReport,
    Trajectory,
    TrajectorySummary,
)
from gatewright.runtime.matching.phrases import searchable
from gatewright.runtime.scoring.trajectories.calls import ClassifiedCalls, classify_calls
from gatewright.runtime.scoring.trajectories.failures import (
    FoundFailure,
    Numbering,
    call_failures,
    completion_failures,
    length_failures,
)
from gatewright.runtime.scoring.trajectories.metrics import (
    TrajectoryMetric,
    argument_fidelity,
    completion,
    length_efficiency,
    tool_accuracy,
)
from gatewright.runtime.traces.reasoning_tags import split_reasoning
from gatewright.spec.diagnostics import counted
from gatewright.spec.trajectories import TrajectoryCheck

_DECIMAL_PLACES = 4


class TrajectoryEvaluation(NamedTuple):
    """The report, and its failures with their values."""

    report: EvaluationReport
    failures: list[FoundFailure]


def evaluate_trajectory(
    trajectory: Trajectory, check: TrajectoryCheck, number_of: Numbering, *, is_literal: bool
) -> TrajectoryEvaluation:
    """Score a trajectory and list its failures. Raise ValueError if there is nothing to check.

    `is_literal` says how the completion keywords are looked for.
    """
    summary = TrajectorySummary(trajectory.calls(), len(trajectory.steps), trajectory.answer)
    return _evaluate(summary, check, number_of, is_literal)


def evaluate_for_api(
    summary: TrajectorySummary, settings: Mapping[str, object]
) -> EvaluationReport:
    """Do the work of `gatewright.api.evaluate`. Raise ValueError if a setting is wrong."""
    pattern = settings.get("ignore_rejected")
    if isinstance(pattern, str):
        _check_rejection_pattern(pattern)
    check = TrajectoryCheck.model_validate(to_jsonable_python(settings))
    # The caller has the list of steps, and knows each by its index.
    return _evaluate(summary, check, lambda index: index, is_literal=False).report


def _check_rejection_pattern(pattern: str) -> None:
    import regex

    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"`ignore_rejected` is no regular expression: {error}") from None


def _evaluate(
    summary: TrajectorySummary, check: TrajectoryCheck, number_of: Numbering, is_literal: bool
) -> TrajectoryEvaluation:
    calls = classify_calls(summary.calls, check)
    step_count = summary.step_count - _ignored_steps(summary.calls, calls)
    answer = split_reasoning(summary.answer).answer
    missing_keywords = _missing_keywords(answer, check.completion_keywords, is_literal)

    measured = {
        "tool_accuracy": tool_accuracy(calls, check),
        "argument_fidelity": argument_fidelity(calls),
        "length_efficiency": length_efficiency(step_count, calls, check),
        "completion": completion(answer, check.completion_keywords, missing_keywords),
    }
    weights = dict(check.weights)
    metrics = {name: metric for name, metric in measured.items() if metric and weights[name]}
    if not metrics:
        raise ValueError("no metric with a weight has anything to check")

    failures = list(call_failures(calls, check))
    if "length_efficiency" in metrics:
        failures.extend(length_failures(step_count, calls, check, number_of))
    if "completion" in metrics:
        failures.extend(completion_failures(answer, missing_keywords))
    failures.sort(key=_step_order)
    return TrajectoryEvaluation(_build_report(metrics, weights, failures, calls), failures)


def _ignored_steps(all_calls: Sequence[ActualCall], calls: ClassifiedCalls) -> int:
    """Count the steps of the calls that the check leaves out."""
    counted_steps = {call.step for call in calls.counted}
    return sum(call.steps for call in all_calls if call.step not in counted_steps)


def _missing_keywords(answer: str, keywords: Sequence[str], is_literal: bool) -> list[str]:
    if not keywords:
        return []
    text = searchable(answer, is_literal)
    return [keyword for keyword in keywords if not text.has(keyword)]


def _build_report(
    metrics: Mapping[str, TrajectoryMetric],
    weights: Mapping[str, float],
    failures: Sequence[FoundFailure],
    calls: ClassifiedCalls,
) -> EvaluationReport:
    scores = {}
    reasons = {"overall": f"the weighted mean of {counted(len(metrics), 'metric')}"}
    for name, metric in metrics.items():
        scores[name] = round(metric.value, _DECIMAL_PLACES)
        reasons[name] = metric.reason
    weighted_sum = sum(metric.value * weights[name] for name, metric in metrics.items())
    total_weight = sum(weights[name] for name in metrics)

    pairs = calls.by_arguments or calls.by_name
    correct = sum(pair.is_correct for pair in pairs)
    return EvaluationReport(
        overall_score=round(weighted_sum / total_weight, _DECIMAL_PLACES),
        tool_accuracy_score=scores.get("tool_accuracy"),
        argument_fidelity_score=scores.get("argument_fidelity"),
        trajectory_length_score=scores.get("length_efficiency"),
        completion_score=scores.get("completion"),
        failures=[failure.as_failure() for failure in failures],
        precision=_share(correct, len(calls.counted)) if pairs else None,
        recall=_share(correct, len(pairs)),
        reasons=reasons,
    )


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, _DECIMAL_PLACES) if whole else None


def _step_order(failure: FoundFailure) -> tuple[bool, int]:
    """Sort failures by their step, with those that have no step last."""
    return failure.step is None, failure.step or 0
