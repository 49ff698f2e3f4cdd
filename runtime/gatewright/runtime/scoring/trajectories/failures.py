"""What went wrong in a trajectory, and at which step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gatewright.runtime.interface.mismatches import Mismatch, describe
from gatewright.runtime.interface.trajectory import Failure, FailureType
from gatewright.runtime.scoring.quoting import quote, quote_all, quote_names
from gatewright.runtime.scoring.trajectories.calls import ClassifiedCalls
from gatewright.spec.trajectories import TrajectoryCheck

_MAX_DIFFERENCES_SHOWN = 10

# Gives the number by which a reader knows a call, for its index among the trajectory's steps.
Numbering = Callable[[int], int]


class FoundFailure(NamedTuple):
    """A failure, with its expected and actual values still apart from its words."""

    type: FailureType
    step: int | None
    mismatches: Sequence[Mismatch]

    def as_failure(self) -> Failure:
        """Return it as a report lists it."""
        return Failure(self.type, self.step, describe(self.mismatches))

    def numbered(self, number_of: Numbering) -> list[Mismatch]:
        """Return its mismatches, each of which names its type and its step."""
        number = None if self.step is None else number_of(self.step)
        heading = self.type if number is None else f"{self.type} at step {number}"
        return [
            replace(mismatch, about=f"{heading}: {mismatch.about}", step=number)
            for mismatch in self.mismatches
        ]


def call_failures(calls: ClassifiedCalls, check: TrajectoryCheck) -> Iterator[FoundFailure]:
    """Yield the wrong and the missing calls, as far as a metric with a weight checks them."""
    for call in calls.hallucinated:
        yield _found(FailureType.HALLUCINATED_TOOL, call.step, f"there is no tool `{call.name}`")
    checks_arguments = bool(check.weights.argument_fidelity and calls.by_arguments)
    if checks_arguments:
        yield from _wrong_arguments(calls)
    if checks_arguments or check.weights.tool_accuracy:
        yield from _missing_calls(calls)
        yield from _unexpected_calls(calls)


def length_failures(
    step_count: int, calls: ClassifiedCalls, check: TrajectoryCheck, number_of: Numbering
) -> Iterator[FoundFailure]:
    """Yield each repeated call, and a length of over twice the optimal one."""
    for call, earlier in calls.repeats:
        description = (
            f"`{call.name}` repeats step {number_of(earlier.step)}, and learns nothing new"
        )
        yield _found(FailureType.LOOP, call.step, description)
    if check.optimal_steps and step_count > 2 * check.optimal_steps:
        description = f"{step_count} steps are over twice the {check.optimal_steps} needed"
        yield _found(FailureType.INEFFICIENT_TRAJECTORY, None, description)


def completion_failures(answer: str, missing_keywords: Sequence[str]) -> Iterator[FoundFailure]:
    """Yield a failure if there is no final answer, or if it lacks a keyword."""
    if not answer:
        yield _found(FailureType.NO_COMPLETION, None, "there is no final answer")
    elif missing_keywords:
        lack = Mismatch(f"it lacks {quote_all(missing_keywords)}", actual=quote(answer))
        yield FoundFailure(FailureType.INCOMPLETE_ANSWER, None, [lack])


def _found(kind: FailureType, step: int | None, description: str) -> FoundFailure:
    return FoundFailure(kind, step, [Mismatch(description)])


def _wrong_arguments(calls: ClassifiedCalls) -> Iterator[FoundFailure]:
    for pair in calls.by_arguments:
        if pair.call and pair.similarity.differences:
            differences = [
                replace(difference, about=f"`{pair.call.name}` {difference.about}")
                for difference in pair.similarity.differences[:_MAX_DIFFERENCES_SHOWN]
            ]
            yield FoundFailure(FailureType.BAD_ARGS, pair.call.step, differences)


def _missing_calls(calls: ClassifiedCalls) -> Iterator[FoundFailure]:
    called_elsewhere = {call.name for call in calls.unpaired}
    called = quote_names(call.name for call in calls.counted)
    for expected in calls.missing:
        description = f"`{expected.name}` was not called"
        if expected.name in called_elsewhere:
            description += " in its place"
        if expected.arguments:
            description += f" with {quote(expected.arguments)}"
        yield FoundFailure(FailureType.MISSING_TOOL, None, [Mismatch(description, actual=called)])


def _unexpected_calls(calls: ClassifiedCalls) -> Iterator[FoundFailure]:
    missing_names = {expected.name for expected in calls.missing}
    misused_steps = {call.step for call in calls.misused}
    for call in calls.unexpected:
        if call.step in misused_steps:
            description = f"`{call.name}` was also called with {quote(call.arguments)}"
            yield _found(FailureType.BAD_ARGS, call.step, description)
        elif call.name in missing_names:
            yield _found(FailureType.WRONG_TOOL, call.step, f"`{call.name}` is out of order")
        else:
            yield _found(FailureType.WRONG_TOOL, call.step, f"`{call.name}` was not expected")
