"""The evaluation of one trajectory from Python, with no manifest."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from gatewright.runtime.interface.trajectory import (
    ActualCall,
    EvaluationReport,
    Trajectory,
    TrajectorySummary,
)

_EVALUATE = "runtime.scoring.trajectories.evaluation:evaluate_for_api"


def evaluate(
    trajectory: Trajectory,
    expected_tools: Iterable[str] | None = None,
    expected_calls: Iterable[Mapping[str, Any] | str] | None = None,
    optimal_steps: int | None = None,
    completion_keywords: Iterable[str] | None = None,
    tool_registry: Iterable[str] | None = None,
    *,
    match: Literal["any_order", "in_order", "exact", "subset"] = "any_order",
    extra_arguments: Literal["ignore", "forbid"] | None = None,
    text: Literal["loose", "exact"] | None = None,
    tools: Mapping[str, Mapping[str, Any]] | None = None,
    read_only: Iterable[str] | None = None,
    ignore_tools: Iterable[str] | None = None,
    ignore_rejected: bool | str = False,
    weights: Mapping[str, float] | None = None,
) -> EvaluationReport:
    """Score a trajectory against what was expected of it, and list its failures.

    The other arguments are the keys of a `trajectory` check. Raise ValueError if one is wrong.
    """
    # Most agents that import this package never call this, and should not wait for these.
    from gatewright.runtime.sidecar.calling import call_gatewright
    from gatewright.runtime.sidecar.portable import portable

    arguments = {
        "expected_tools": expected_tools,
        "expected_calls": expected_calls,
        "optimal_steps": optimal_steps,
        "completion_keywords": completion_keywords,
        "tool_registry": tool_registry,
        "match": match,
        "extra_arguments": extra_arguments,
        "text": text,
        "tools": tools,
        "read_only": read_only,
        "ignore_tools": ignore_tools,
        "ignore_rejected": ignore_rejected,
        "weights": weights,
    }
    given = {key: value for key, value in arguments.items() if value is not None}
    # The fallback lets any iterable stand for a list.
    settings = portable(given, fallback=list)
    if not isinstance(trajectory, Trajectory):
        raise TypeError("give a Trajectory; a reader such as `from_openai_messages` makes one")
    calls = [ActualCall(**portable(call, fallback=str)) for call in trajectory.calls()]
    answer = portable(trajectory.answer, fallback=str)
    summary = TrajectorySummary(calls, len(trajectory.steps), answer)
    report: EvaluationReport = call_gatewright(_EVALUATE, summary, settings)
    return report
