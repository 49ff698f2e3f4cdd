"""The four metrics of a trajectory, and its failures by step."""

from collections.abc import Iterator
from dataclasses import dataclass

from gatewright.runtime.interface.trajectory import (
    EvaluationReport,
    Failure,
    FailureType,
    MadeCall,
    Trajectory,
)
from gatewright.runtime.matching.words import fold, has_phrase
from gatewright.runtime.scoring.scorers.base import quote
from gatewright.runtime.scoring.trajectories.calls import Pair, SortedCalls, sort_calls
from gatewright.spec.diagnostics import counted
from gatewright.spec.trajectories import TrajectoryCheck

_PLACES = 4


@dataclass(frozen=True)
class _Metric:
    value: float
    reason: str


def evaluate_trajectory(trajectory: Trajectory, check: TrajectoryCheck) -> EvaluationReport:
    """Raises ValueError if there is nothing to check."""
    every = trajectory.calls()
    calls = sort_calls(every, check)
    counted_steps = {call.step for call in calls.made}
    steps = len(trajectory.steps) - sum(c.steps for c in every if c.step not in counted_steps)
    lacking = [k for k in check.completion_keywords if not has_phrase(fold(trajectory.answer), k)]
    found = {
        "tool_accuracy": _accuracy(calls, check),
        "argument_fidelity": _fidelity(calls),
        "length_efficiency": _length(steps, calls, check),
        "completion": _completion(trajectory.answer, check, lacking),
    }
    weights = dict(check.weights)
    metrics = {name: metric for name, metric in found.items() if metric and weights[name]}
    if not metrics:
        raise ValueError("no metric with a weight has anything to check")
    overall = sum(m.value * weights[n] for n, m in metrics.items()) / sum(
        weights[name] for name in metrics
    )

    failures = [*_call_failures(calls, check)]
    if "length_efficiency" in metrics:
        failures += _length_failures(steps, calls, check)
    if "completion" in metrics and not trajectory.answer:
        failures.append(Failure(FailureType.NO_COMPLETION, None, "there is no final answer"))
    elif "completion" in metrics and lacking:
        failures.append(Failure(FailureType.INCOMPLETE_ANSWER, None, f"it lacks {quote(lacking)}"))

    pairs = calls.by_arguments or calls.by_name
    right = sum(bool(pair.call) and not pair.likeness.differences for pair in pairs)
    scores = (round(metrics[name].value, _PLACES) if name in metrics else None for name in found)
    summary = f"the weighted mean of {counted(len(metrics), 'metric')}"
    accuracy, fidelity, length, completion = scores
    return EvaluationReport(
        overall_score=round(overall, _PLACES),
        tool_accuracy_score=accuracy,
        argument_fidelity_score=fidelity,
        trajectory_length_score=length,
        completion_score=completion,
        failures=sorted(failures, key=lambda each: (each.step is None, each.step or 0)),
        precision=round(right / len(calls.made), _PLACES) if pairs and calls.made else None,
        recall=round(right / len(pairs), _PLACES) if pairs else None,
        reasons={"overall": summary} | {name: metric.reason for name, metric in metrics.items()},
    )


def _missing(calls: SortedCalls) -> list[Pair]:
    """An omission that both lists show is one omission."""
    missing = [pair for pair in calls.by_arguments if not pair.call]
    told = [pair.expected.name for pair in missing]
    for pair in calls.by_name:
        if not pair.call and pair.expected.name in told:
            told.remove(pair.expected.name)
        elif not pair.call:
            missing.append(pair)
    return missing


def _accuracy(calls: SortedCalls, check: TrajectoryCheck) -> _Metric | None:
    pairs, is_complete = calls.by_name or calls.by_arguments, check.expected_calls is not None
    named = {pair.expected.name for pair in pairs}
    pairs = [*pairs, *(pair for pair in calls.by_arguments if pair.expected.name not in named)]
    if not (pairs or is_complete or calls.hallucinated or calls.unexpected):
        return None
    matched = sum(bool(pair.call) for pair in pairs)
    # Only a full list of calls can make others wrong; else they are a waste of steps.
    counts_extras = is_complete or check.match == "exact"
    extra = len(calls.hallucinated) + len(calls.unexpected) * counts_extras
    reason = f"{matched} of {counted(len(pairs), 'expected call')} made"
    reason += f", and {extra} more" if extra else ""
    return _Metric(matched / (len(pairs) + extra) if pairs or extra else 1, reason)


def _misused(calls: SortedCalls) -> list[MadeCall]:
    """Extra calls of a tool whose every expected call was made."""
    lacking = {pair.expected.name for pair in calls.by_arguments if not pair.call}
    names = {pair.expected.name for pair in calls.by_arguments} - lacking
    return [call for call in calls.unexpected if call.name in names]


def _fidelity(calls: SortedCalls) -> _Metric | None:
    if not (pairs := calls.by_arguments):
        return None
    count = len(pairs) + len(_misused(calls))
    right = sum(bool(pair.call) and not pair.likeness.differences for pair in pairs)
    reason = f"{right} of {counted(count, 'call')} had the expected arguments"
    return _Metric(sum(pair.likeness.score for pair in pairs) / count, reason)


def _length(steps: int, calls: SortedCalls, check: TrajectoryCheck) -> _Metric | None:
    optimal = check.optimal_steps
    if optimal and not 0 < steps <= optimal:
        reason = f"{counted(steps, 'step')}, where {optimal} would do"
        return _Metric(optimal / steps if steps else 0, reason)
    # One that stands in for a missing call has cost its points already.
    extra = (
        calls.unexpected[len(_missing(calls)) :]
        if check.expected_calls is None and check.match != "exact"
        else []
    )
    if wasted := sum(call.steps for call in (*extra, *(call for call, _ in calls.repeats))):
        return _Metric(1 - wasted / steps, f"{wasted} of {counted(steps, 'step')} were needless")
    return _Metric(1, f"{counted(steps, 'step')}, of {optimal} allowed") if optimal else None


def _completion(answer: str, check: TrajectoryCheck, lacking: list[str]) -> _Metric:
    if not answer:
        return _Metric(0, "there is no final answer")
    if lacking:
        return _Metric(1 - len(lacking) / len(check.completion_keywords), f"lacks {quote(lacking)}")
    return _Metric(
        1, "there is a final answer" + ", with its keywords" * bool(check.completion_keywords)
    )


def _call_failures(calls: SortedCalls, check: TrajectoryCheck) -> Iterator[Failure]:
    for call in calls.hallucinated:
        yield Failure(FailureType.HALLUCINATED_TOOL, call.step, f"there is no tool `{call.name}`")
    missing, paired = _missing(calls), calls.by_arguments + calls.by_name
    if check.weights.argument_fidelity:
        for pair in calls.by_arguments:
            if pair.call and (differences := pair.likeness.differences):
                told = "; ".join(differences[:10])
                yield Failure(FailureType.BAD_ARGS, pair.call.step, f"`{pair.call.name}` {told}")
    if not (
        check.weights.tool_accuracy or (check.weights.argument_fidelity and calls.by_arguments)
    ):
        return
    taken = {pair.call.step for pair in paired if pair.call}
    unpaired = {call.name for call in calls.made if call.step not in taken}
    for pair in missing:
        name, arguments = pair.expected.name, pair.expected.arguments
        how = "was not called in its place" if name in unpaired else "was not called"
        how += f" with {quote([arguments])}" if arguments else ""
        yield Failure(FailureType.MISSING_TOOL, None, f"`{name}` {how}")
    lacking, misused = {pair.expected.name for pair in missing}, {c.step for c in _misused(calls)}
    for call in calls.unexpected:
        if call.step in misused:
            told = f"`{call.name}` was also called with {quote([call.arguments])}"
            yield Failure(FailureType.BAD_ARGS, call.step, told)
        else:
            how = "is out of order" if call.name in lacking else "was not expected"
            yield Failure(FailureType.WRONG_TOOL, call.step, f"`{call.name}` {how}")


def _length_failures(steps: int, calls: SortedCalls, check: TrajectoryCheck) -> Iterator[Failure]:
    for call, earlier in calls.repeats:
        told = f"`{call.name}` repeats step {earlier.step}, and learns nothing new"
        yield Failure(FailureType.LOOP, call.step, told)
    if check.optimal_steps and steps > 2 * check.optimal_steps:
        told = f"{steps} steps are over twice the {check.optimal_steps} needed"
        yield Failure(FailureType.INEFFICIENT_TRAJECTORY, None, told)
