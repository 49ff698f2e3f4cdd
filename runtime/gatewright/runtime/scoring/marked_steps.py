"""The steps of a stored trial that its failed checks point at, for reports to mark."""

import re
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

from pydantic import JsonValue

from gatewright.runtime.records.redaction.json_texts import map_strings
from gatewright.runtime.records.step_numbers import step_numbers
from gatewright.runtime.records.trial import Score, Trial
from gatewright.runtime.scoring.quoting import quote

# The `trajectory` scorer counts a call and its result as two steps.
STEPS_PER_CALL = 2
_OLD_STEP = re.compile(r"([A-Z] at step |` repeats step )(\d+)")


class StoredFailure(NamedTuple):
    """One failure that a `trajectory` check has stored with its score."""

    type: str
    # The number of the tool call, counted from 0. It is None if the fault is a missing step.
    call: int | None
    description: str


def marked_steps(trial: Trial) -> dict[int, str]:
    """Return what is wrong with some of the trial's steps, by their index in its trajectory."""
    steps = trial.trajectory or []
    marks = {index: step.error for index, step in enumerate(steps) if step.error}
    for score in trial.scores:
        if score.failed:
            marks.update(_failed_calls(with_step_numbers(score, trial), trial))
            marks.update(_forbidden_calls(score, trial))
    return marks


def with_step_numbers(score: Score, trial: Trial) -> Score:
    """Return the score with today's numbers. Release 0.1.0 counted calls and results, from 0."""
    failures = trajectory_failures(score)
    if score.mismatches or not failures:
        return score
    numbers = step_numbers(trial)
    indexes = _call_indexes(score, trial)

    def renumbered(match: re.Match[str]) -> str:
        call = int(match[2]) // STEPS_PER_CALL
        return f"{match[1]}{numbers[indexes[call]]}" if call < len(indexes) else match[0]

    details = map_strings(score.details, partial(_OLD_STEP.sub, renumbered))
    return replace(
        score, reason=_OLD_STEP.sub(renumbered, score.reason), details=cast(JsonValue, details)
    )


def step_of(failure: StoredFailure, score: Score, trial: Trial) -> int | None:
    """Return the number of the step at which one of the score's failures is, if it has one."""
    indexes = _call_indexes(score, trial)
    if failure.call is None or failure.call >= len(indexes):
        return None
    return step_numbers(trial).get(indexes[failure.call])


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
    call = step // STEPS_PER_CALL if isinstance(step, int) else None
    return StoredFailure(str(stored.get("type")), call, str(stored.get("description")))


def _call_indexes(score: Score, trial: Trial) -> list[int]:
    """Return where the calls of a `trajectory` check are in the trial's trajectory."""
    tools = [index for index, step in enumerate(trial.trajectory or ()) if step.kind == "tool"]
    # A check that counted hand-offs as calls has stored where its calls are.
    return list(_trajectory_details(score).get("places", tools))


def _failed_calls(score: Score, trial: Trial) -> dict[int, str]:
    call_indexes = _call_indexes(score, trial)
    marks = {}
    for failure in trajectory_failures(score):
        if failure.call is not None and failure.call < len(call_indexes):
            marks[call_indexes[failure.call]] = f"{failure.type}: {failure.description}"
    return marks


def _forbidden_calls(score: Score, trial: Trial) -> dict[int, str]:
    """Mark every call of each tool that a broken ban names."""
    if score.scorer not in ("forbidden_tools", "process"):
        return {}
    names = dict(zip(step_numbers(trial), trial.called_tools, strict=True))
    if score.mismatches:
        called = trial.called_tools
        marks = {called[each.step - 1]: each.about for each in score.mismatches if each.step}
        return {index: marks[name] for index, name in names.items() if name in marks}
    # In a run of release 0.1.0, only the reason tells which rule was broken and by which tool.
    if "forbidden" not in score.reason:
        return {}
    return {index: score.reason for index, name in names.items() if quote(name) in score.reason}
