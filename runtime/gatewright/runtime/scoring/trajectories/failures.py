"""What went wrong in a trajectory, and at which step."""

from collections.abc import Iterator, Sequence

from gatewright.runtime.interface.trajectory import Failure, FailureType
from gatewright.runtime.scoring.quoting import quote, quote_all
from gatewright.runtime.scoring.trajectories.calls import ClassifiedCalls
from gatewright.spec.trajectories import TrajectoryCheck

_MAX_DIFFERENCES_SHOWN = 10


def call_failures(calls: ClassifiedCalls, check: TrajectoryCheck) -> Iterator[Failure]:
    """Yield the wrong and the missing calls, as far as a metric with a weight checks them."""
    for call in calls.hallucinated:
        yield Failure(FailureType.HALLUCINATED_TOOL, call.step, f"there is no tool `{call.name}`")
    checks_arguments = bool(check.weights.argument_fidelity and calls.by_arguments)
    if checks_arguments:
        yield from _wrong_arguments(calls)
    if checks_arguments or check.weights.tool_accuracy:
        yield from _missing_calls(calls)
        yield from _unexpected_calls(calls)


def length_failures(
    step_count: int, calls: ClassifiedCalls, check: TrajectoryCheck
) -> Iterator[Failure]:
    """Yield each repeated call, and a length of over twice the optimal one."""
    for call, earlier in calls.repeats:
        description = f"`{call.name}` repeats step {earlier.step}, and learns nothing new"
        yield Failure(FailureType.LOOP, call.step, description)
    if check.optimal_steps and step_count > 2 * check.optimal_steps:
        description = f"{step_count} steps are over twice the {check.optimal_steps} needed"
        yield Failure(FailureType.INEFFICIENT_TRAJECTORY, None, description)


def completion_failures(answer: str, missing_keywords: Sequence[str]) -> Iterator[Failure]:
    """Yield a failure if there is no final answer, or if it lacks a keyword."""
    if not answer:
        yield Failure(FailureType.NO_COMPLETION, None, "there is no final answer")
    elif missing_keywords:
        description = f"it lacks {quote_all(missing_keywords)}"
        yield Failure(FailureType.INCOMPLETE_ANSWER, None, description)


def _wrong_arguments(calls: ClassifiedCalls) -> Iterator[Failure]:
    for pair in calls.by_arguments:
        if pair.call and pair.similarity.differences:
            differences = "; ".join(pair.similarity.differences[:_MAX_DIFFERENCES_SHOWN])
            yield Failure(FailureType.BAD_ARGS, pair.call.step, f"`{pair.call.name}` {differences}")


def _missing_calls(calls: ClassifiedCalls) -> Iterator[Failure]:
    called_elsewhere = {call.name for call in calls.unpaired}
    for expected in calls.missing:
        description = f"`{expected.name}` was not called"
        if expected.name in called_elsewhere:
            description += " in its place"
        if expected.arguments:
            description += f" with {quote(expected.arguments)}"
        yield Failure(FailureType.MISSING_TOOL, None, description)


def _unexpected_calls(calls: ClassifiedCalls) -> Iterator[Failure]:
    missing_names = {expected.name for expected in calls.missing}
    misused_steps = {call.step for call in calls.misused}
    for call in calls.unexpected:
        if call.step in misused_steps:
            description = f"`{call.name}` was also called with {quote(call.arguments)}"
            yield Failure(FailureType.BAD_ARGS, call.step, description)
        elif call.name in missing_names:
            yield Failure(FailureType.WRONG_TOOL, call.step, f"`{call.name}` is out of order")
        else:
            yield Failure(FailureType.WRONG_TOOL, call.step, f"`{call.name}` was not expected")
