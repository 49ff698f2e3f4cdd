"""Put the results of tools in a fixed order, since calls that run side by side end in any."""

from itertools import groupby
from typing import Any

# Where Chat Completions, Responses and Anthropic's Messages name the call that a result answers.
_CALL_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id")
_RESULT_TYPES = ("function_call_output", "tool_result")
_LIST_KEYS = ("messages", "input", "content")


def with_results_sorted(value: Any) -> Any:
    """Return a request, or a part of one, with adjacent results sorted by their calls' ids."""
    if isinstance(value, dict):
        return value | {key: with_results_sorted(value[key]) for key in _LIST_KEYS if key in value}
    if not isinstance(value, list):
        return value
    parts = []
    for is_result, adjacent in groupby(map(with_results_sorted, value), _is_result):
        group = list(adjacent)
        if is_result:
            group.sort(key=_call_id)
        parts += group
    return parts


def _is_result(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    return part.get("role") == "tool" or part.get("type") in _RESULT_TYPES


def _call_id(result: dict[str, Any]) -> str:
    return next((str(result[key]) for key in _CALL_ID_KEYS if key in result), "")
