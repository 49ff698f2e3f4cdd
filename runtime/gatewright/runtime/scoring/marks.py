"""Which steps of a trial its failed checks point at."""

from typing import Any

from gatewright.runtime.records.trial import Score, Trial
from gatewright.runtime.scoring.scorers.base import quote


def trajectory_failures(score: Score) -> list[tuple[str, int | None, str]]:
    """The type, the number of the tool call, and the description of each."""
    details = score.details if score.scorer == "trajectory" else None
    failures = details.get("failures") if isinstance(details, dict) else None
    found = []
    for each in failures if isinstance(failures, list) else ():
        if isinstance(each, dict):
            # The scorer counts a call and its result as two steps.
            call = step // 2 if isinstance(step := each.get("step"), int) else None
            found.append((str(each.get("type")), call, str(each.get("description"))))
    return found


def marked_steps(trial: Trial) -> dict[int, str]:
    """By their place in the trajectory, with what is wrong."""
    steps = trial.trajectory or []
    calls = [index for index, step in enumerate(steps) if step.kind == "tool"]
    marks = {index: step.error for index, step in enumerate(steps) if step.error}
    for score in (score for score in trial.scores if score.failed):
        # A `trajectory` check that counted hand-offs as calls says where its calls are.
        details: Any = score.details if score.scorer == "trajectory" else None
        places = (details or {}).get("places", calls)
        for kind, call, description in trajectory_failures(score):
            if call is not None and call < len(places):
                marks[places[call]] = f"{kind}: {description}"
        if score.scorer in ("forbidden_tools", "process") and "forbidden" in score.reason:
            named = (index for index in calls if quote([steps[index].name]) in score.reason)
            marks |= dict.fromkeys(named, score.reason)
    return marks
