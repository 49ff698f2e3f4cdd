"""The functions with which scorer files read a run artifact and make a score.

A `payload` is a run artifact, or a mapping that holds one.
"""

from collections.abc import Sequence
from typing import Any

Plain = dict[str, Any]

SCORER_INPUT_SCHEMA: Plain = {"type": "object", "required": ["final_output"]}
# A score that does not say whether it passed does so from this value up.
PASS_THRESHOLD = 0.5


def as_list(value: Any) -> list[Any]:
    """Read a key that takes one value or several."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def make_score(
    name: str,
    score: float,
    weight: float | None = None,
    passed: bool | None = None,
    reason: str = "",
    metadata: Plain | None = None,
) -> Plain:
    """Return one metric's score, without the fields that are None."""
    if passed is None:
        passed = score >= PASS_THRESHOLD
    fields = {
        "name": name,
        "value": score,
        "passed": passed,
        "reason": reason,
        "weight": weight,
        "metadata": metadata,
    }
    return {key: value for key, value in fields.items() if value is not None}


def get_run_artifact(payload: Plain) -> Plain:
    """Return a copy of the run artifact."""
    return dict(payload.get("run_artifact") or payload.get("artifact") or payload)


def get_tool_calls(payload: Plain) -> list[Any]:
    """Return the agent's calls of tools."""
    return _list_under("tool_calls", payload)


def get_evidence_records(payload: Plain) -> list[Any]:
    """Return the evidence that the agent cited."""
    return _list_under("evidence_records", payload)


def get_workflow_trace(payload: Plain) -> list[Any]:
    """Return the agent's steps, as `kind:name`."""
    return _list_under("workflow_trace", payload)


# That package has the function under both names.
workflow_trace = get_workflow_trace


def get_structured_output(payload: Plain) -> Plain:
    """Return the agent's structured output if it is a mapping, and else an empty one."""
    structured = get_run_artifact(payload).get("structured_output")
    return dict(structured) if isinstance(structured, dict) else {}


def surface_names(run_artifact: Plain, key: str) -> list[str]:
    """Return the sorted names in a list such as `tool_calls` or `skills_used`, each once."""
    names = set()
    for entry in _list_under(key, run_artifact):
        name = entry.get("name") if isinstance(entry, dict) else entry
        names.add(str(name))
    return sorted(names)


def contains_sequence(trace: Sequence[str], expected: Sequence[str]) -> bool:
    """Return whether the trace has these steps in this order, perhaps with others between them."""
    # Each `in` uses up the iterator as far as the step that it finds.
    remaining = iter(trace)
    return all(step in remaining for step in expected)


def heuristic_score() -> Plain:
    """Return the judgment that says no model was asked."""
    return {"fallback_path": "heuristic"}


def enrich_score_with_judgment(score: Plain, judged: Plain | None = None) -> Plain:
    """Return a copy of the score. The stand-ins ask no judge, so there is nothing to add."""
    return dict(score)


def _list_under(key: str, payload: Plain) -> list[Any]:
    return list(get_run_artifact(payload).get(key) or ())
