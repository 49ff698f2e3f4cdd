"""Turn what an agent returns into the JSON that the runner reads as its reply."""

from __future__ import annotations

import json
from enum import Enum

from gatewright.runtime.worker.child.json_values import (
    NotJson,
    as_json_answer,
    as_json_or_name,
    as_json_value,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The keys of a reply that checks and figures depend on.
_MEASURED_KEYS = frozenset(
    [
        "output",
        "structured_output",
        "tool_calls",
        "evidence",
        "messages",
        "route",
        "used",
        "trace",
        "finish_reason",
        "metadata",
        "usage",
        "cost",
    ]
)
# These are only kept or handed back. The runner reads the value of no other key.
_KEPT_KEYS = frozenset(["reasoning", "reasoning_content", "thinking", "memory", "output_tools"])


def as_reply(value: object) -> object:
    """Return an agent's reply as JSON. Raise NotJson if a part of its output has no such form.

    A record with an `output` is read like a mapping. Any other record is a structured answer.
    """
    if value is None or type(value) is str:
        return value
    fields = value if type(value) is dict else _record_fields(value)
    if isinstance(fields, dict) and "output" in fields:
        return _convert_fields(fields)
    output = _as_output(value)
    if not isinstance(output, dict) or _is_mapping(value) or _is_message(output):
        return output
    return {"output": output, "structured_output": output}


def _convert_fields(fields: dict[Any, object]) -> dict[str, object]:
    measured = {key: inner for key, inner in fields.items() if key in _MEASURED_KEYS}
    reply: Any = as_json_value(measured | {"output": None})
    try:
        reply["output"] = _as_output(fields["output"])
    except NotJson as error:
        error.steps.append("output")
        raise
    for key in fields.keys() - _MEASURED_KEYS:
        reply[str(key)] = as_json_or_name(fields[key]) if key in _KEPT_KEYS else None
    return dict(reply)


def _as_output(value: object) -> object:
    """Return an answer as JSON. A number that JSON would alter is given as its text."""
    # The number that `enum.auto()` gives tells a reader nothing.
    if isinstance(value, Enum) and type(value.value) is int and not isinstance(value, int):
        return value.name
    if type(value).__name__ == "Decimal":
        return format(value, "f")
    output = as_json_answer(value)
    if isinstance(output, float):
        return json.dumps(output)
    return output


def _record_fields(value: Any) -> object:
    from gatewright.runtime.worker.child.stand_ins import stand_in_for

    return stand_in_for(value)


def _is_mapping(value: object) -> bool:
    from collections.abc import Mapping

    return isinstance(value, Mapping)


def _is_message(fields: dict[str, object]) -> bool:
    """Return whether a record is a model's message, or reports calls that must not be lost."""
    return "tool_calls" in fields or (fields.get("role") == "assistant" and "content" in fields)
