"""Handoff templates, and the names that they share with a workload's conditions."""

import json
import re
from collections.abc import Mapping

from gatewright.spec.conditions import look_up

# What a real system could not know.
ORACLE = ("prior_score", "prior_passed", "case_id")
OF_THE_PRIOR_NODE = (
    *("prior_output", "prior_structured_output", "prior_tool_calls", "prior_evidence"),
    *("prior_trace", "prior_rating", "prior_score", "prior_passed", "route", "visits"),
)
NAMES = (
    *OF_THE_PRIOR_NODE,
    "original_input",
    "case_id",
    "step",
    "chain_context",
    "outputs",
    "shared_context",
)
# Those that may be followed by `.key`.
WITH_KEYS = (
    "prior_structured_output",
    "prior_evidence",
    "original_input",
    "outputs",
    "shared_context",
)

# Other braces, such as those of JSON, are text.
_SLOT = re.compile(r"\{\{([^\W\d][\w./-]*)\}\}|\{ *([^\W\d][\w./-]*) *\}")
# As in Jinja or Python's format strings, which would be sent on as they are.
_FOREIGN = r"\{\{ +NAME\b[^{}]*\}\}|\{NAME[\w.]*(?:[\[!(]|:\S| ?\|)[^{}]*\}"


def as_name(node: str) -> str:
    """A node's id as a key of `outputs`, which a condition can spell."""
    return re.sub(r"\W", "_", node)


def _name(slot: str) -> str:
    first, dot, rest = slot.partition(".")
    return first + dot + (as_name(rest) if first == "outputs" else rest)


def slots_in(handoff: str | Mapping[str, str]) -> set[str]:
    texts = [handoff] if isinstance(handoff, str) else handoff.values()
    return {_name(slot[2]) for text in texts for slot in _SLOT.finditer(text) if slot[2]}


def foreign_slots(handoff: str | Mapping[str, str]) -> list[str]:
    pattern = _FOREIGN.replace("NAME", f"(?:{'|'.join(NAMES)})")
    texts = [handoff] if isinstance(handoff, str) else handoff.values()
    return [slot for text in texts for slot in re.findall(pattern, text)]


def filled(handoff: str | Mapping[str, str], values: Mapping[str, object]) -> object:
    """In one pass, so that no value is read as a template. A lone name keeps its type."""
    if not isinstance(handoff, str):
        return {key: filled(text, values) for key, text in handoff.items()}
    if (whole := _SLOT.fullmatch(handoff)) and whole[2]:
        return look_up(_name(whole[2]), values)

    def text(slot: re.Match[str]) -> str:
        value = f"{{{slot[1]}}}" if slot[1] else look_up(_name(slot[2]), values)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _SLOT.sub(text, handoff)
