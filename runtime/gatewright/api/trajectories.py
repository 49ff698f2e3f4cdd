"""Score one trajectory, with no manifest."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from gatewright.runtime.interface.trajectory import EvaluationReport, Trajectory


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
    """The arguments are the keys of a `trajectory` check. Raises ValueError if one is wrong."""
    # Agents import this package, and should not wait for pydantic.
    import regex
    from pydantic_core import to_jsonable_python

    from gatewright.runtime.scoring.trajectories.evaluation import evaluate_trajectory
    from gatewright.spec.trajectories import TrajectoryCheck

    given = {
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
    settings = {
        key: to_jsonable_python(v, fallback=list) for key, v in given.items() if v is not None
    }
    if not isinstance(trajectory, Trajectory):
        raise TypeError("give a Trajectory; a reader such as `from_openai_messages` makes one")
    try:
        regex.compile(ignore_rejected if isinstance(ignore_rejected, str) else "")
    except regex.error as error:
        raise ValueError(f"`ignore_rejected` is no regular expression: {error}") from None
    return evaluate_trajectory(trajectory, TrajectoryCheck.model_validate(settings))
