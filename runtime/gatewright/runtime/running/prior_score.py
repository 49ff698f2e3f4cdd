"""Grading the reply of a workload's node, for a later node that asks for `prior_score`."""

from collections.abc import Awaitable, Callable

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.seams import Event, Unavailable
from gatewright.runtime.records.trial import Answer, Trial

# The scorers that need a finished conversation.
_CONVERSATION_SCORERS = ("dialogue", "per_turn")


async def grade_node(
    score: Callable[[Trial, Case], Awaitable[None]],
    case: Case,
    number: int,
    answer: Answer,
    steps: list[Event],
) -> tuple[float, bool]:
    """Return the score of a node's reply, and whether it passes. Raises Unavailable."""
    checks = tuple(
        check
        for check in case.checks
        if check.scorer not in _CONVERSATION_SCORERS and not check.inspection
    )
    if not any(check.weight for check in checks):
        raise Unavailable("`prior_score` needs a check that applies to a single reply")
    trial = Trial(case.id, number, 0, "live", "unknown", answer=answer, trajectory=steps)
    await score(trial, case._replace(checks=checks))
    if trial.score is None:
        raise Unavailable(f"`prior_score` is unknown: {trial.reasons[0]}")
    return trial.score, trial.status == "passed"
