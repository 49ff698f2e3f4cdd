"""The steps of a stored trial that its failed checks point at, for reports to mark."""

from typing import Any, NamedTuple

from gatewright.runtime.records.trial import Score, Trial
from gatewright.runtime.scoring.quoting import quote

# The `trajectory` scorer counts a call and its result as two steps.
_STEPS_PER_CALL = 2


class StoredFailure(NamedTuple):
    """One failure that a `trajectory` check has stored with its score."""

    type: str
    # The number of the tool call, counted from 0. It is None if the fault is a missing step.
    call: int | None
    description: str


def marked_steps(trial: Trial) -> dict[int, str]:
    """Return what is wrong with some of the trial's steps, by their index in its trajectory."""
    steps = trial.trajectory or []
    tool_names = {index: step.name for index, step in enumerate(steps) if step.kind == "tool"}
    marks = {index: step.error for index, step in enumerate(steps) if step.error}
    for score in trial.scores:
        if score.failed:
            marks.update(_failed_calls(score, list(tool_names)))
            marks.update(_forbidden_calls(score, tool_names))
    return marks


def trajectory_failures(score: Score) -> list[StoredFailure]:
    """Return the failures in the score of a `trajectory` check. Any other score has none."""
    stored = _trajectory_details(score).get("failures")
    if not isinstance(stored, list):
        return []
    return [_read_failure(failure) for failure in stored if isinstance(failure, dict)]


def _trajectory_details(score: Score) -> dict[str, Any]:
    if score.scorer == "trajectory" and isinstance(score.details, dict):
        return score.details
    return {}


def _read_failure(stored: dict[str, Any]) -> StoredFailure:
    step = stored.get("step")
    call = step // _STEPS_PER_CALL if isinstance(step, int) else None
    return StoredFailure(str(stored.get("type")), call, str(stored.get("description")))


def _failed_calls(score: Score, tool_indexes: list[int]) -> dict[int, str]:
    # A check that counted hand-offs as calls has stored where its calls are.
    call_indexes = _trajectory_details(score).get("places", tool_indexes)
    marks = {}
    for failure in trajectory_failures(score):
        if failure.call is not None and failure.call < len(call_indexes):
            marks[call_indexes[failure.call]] = f"{failure.type}: {failure.description}"
    return marks


def _forbidden_calls(score: Score, tool_names: dict[int, str]) -> dict[int, str]:
    """Mark the calls that a broken ban names.

    A stored run keeps neither its checks nor any details of these two scorers. The reason is the
    only record of which rule was broken and by which tool, so this is the one place that reads it.
    """
    broke_a_ban = score.scorer == "forbidden_tools" or (
        score.scorer == "process" and "forbidden" in score.reason
    )
    if not broke_a_ban:
        return {}
    named = [index for index, name in tool_names.items() if quote(name) in score.reason]
    return dict.fromkeys(named, score.reason)
