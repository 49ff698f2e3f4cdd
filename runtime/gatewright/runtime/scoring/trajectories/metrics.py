"""The four metrics of a trajectory. A function returns None if it has nothing to check."""

from collections.abc import Sequence
from typing import NamedTuple

from gatewright.runtime.scoring.quoting import quote_all
from gatewright.runtime.scoring.trajectories.calls import ClassifiedCalls
from gatewright.spec.diagnostics import counted
from gatewright.spec.trajectories import TrajectoryCheck


class TrajectoryMetric(NamedTuple):
    """The value of one metric, from 0 to 1, and the reason for it."""

    value: float
    reason: str


def tool_accuracy(calls: ClassifiedCalls, check: TrajectoryCheck) -> TrajectoryMetric | None:
    """Measure whether the right tools were called."""
    listed_names = {pair.expected.name for pair in calls.by_name}
    only_in_calls = [pair for pair in calls.by_arguments if pair.expected.name not in listed_names]
    pairs = calls.by_name + only_in_calls
    lists_every_call = check.expected_calls is not None
    if not (pairs or lists_every_call or calls.hallucinated or calls.unexpected):
        return None

    matched = sum(pair.call is not None for pair in pairs)
    extra = len(calls.hallucinated)
    # Only a full list of calls can make other calls wrong. Otherwise they are a waste of steps.
    if lists_every_call or check.match == "exact":
        extra += len(calls.unexpected)
    return _accuracy(matched, len(pairs), extra)


def argument_fidelity(calls: ClassifiedCalls) -> TrajectoryMetric | None:
    """Measure whether the calls had the expected arguments."""
    pairs = calls.by_arguments
    if not pairs:
        return None
    total = len(pairs) + len(calls.misused)
    correct = sum(pair.is_correct for pair in pairs)
    value = sum(pair.similarity.score for pair in pairs) / total
    reason = f"{correct} of {counted(total, 'call')} had the expected arguments"
    return TrajectoryMetric(value, reason)


def length_efficiency(
    step_count: int, calls: ClassifiedCalls, check: TrajectoryCheck
) -> TrajectoryMetric | None:
    """Measure whether steps were wasted: against `optimal_steps`, and else by needless calls."""
    optimal = check.optimal_steps
    steps = counted(step_count, "step")
    if optimal and not 0 < step_count <= optimal:
        value = optimal / step_count if step_count else 0
        return TrajectoryMetric(value, f"{steps}, where {optimal} would do")
    wasted = _wasted_steps(calls, check)
    if wasted:
        return TrajectoryMetric(1 - wasted / step_count, f"{wasted} of {steps} were needless")
    if optimal:
        return TrajectoryMetric(1, f"{steps}, of {optimal} allowed")
    return None


def completion(
    answer: str, keywords: Sequence[str], missing_keywords: Sequence[str]
) -> TrajectoryMetric:
    """Measure whether there is a final answer, and how many of its keywords it has."""
    if not answer:
        return TrajectoryMetric(0, "there is no final answer")
    if missing_keywords:
        value = 1 - len(missing_keywords) / len(keywords)
        return TrajectoryMetric(value, f"lacks {quote_all(missing_keywords)}")
    if keywords:
        return TrajectoryMetric(1, "there is a final answer, with its keywords")
    return TrajectoryMetric(1, "there is a final answer")


def _accuracy(matched: int, expected: int, extra: int) -> TrajectoryMetric:
    reason = f"{matched} of {counted(expected, 'expected call')} made"
    if extra:
        reason += f", and {extra} more"
    total = expected + extra
    return TrajectoryMetric(matched / total if total else 1, reason)


def _wasted_steps(calls: ClassifiedCalls, check: TrajectoryCheck) -> int:
    """Count the steps of repeats, and of unexpected calls that `tool_accuracy` does not count."""
    needless = [repeat.call for repeat in calls.repeats]
    if check.expected_calls is None and check.match != "exact":
        # A call that stands in for a missing one has cost its points already.
        needless.extend(calls.unexpected[len(calls.missing) :])
    return sum(call.steps for call in needless)
