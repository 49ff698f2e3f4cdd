"""Handoff templates, and the names that they share with a workload's conditions."""

import json
import re
from collections.abc import Mapping

from gatewright.spec.conditions import look_up

# What a real system could not know.
ORACLE_NAMES = ("prior_score", "prior_passed", "case_id")
# These describe the node that ran before.
PRIOR_NODE_NAMES = (
    "prior_output",
    "prior_structured_output",
    "prior_tool_calls",
    "prior_evidence",
    "prior_trace",
    "prior_rating",
    "prior_score",
    "prior_passed",
    "route",
    "visits",
)
# Every name that a handoff or a condition may use.
NAMES = (
    *PRIOR_NODE_NAMES,
    "original_input",
    "case_id",
    "step",
    "chain_context",
    "outputs",
    "shared_context",
)
# Those that may be followed by `.key`.
NAMES_WITH_KEYS = (
    "prior_structured_output",
    "prior_evidence",
    "original_input",
    "outputs",
    "shared_context",
)
NUMERIC_NAMES = ("prior_score", "prior_rating", "visits", "step")

# `{name}` is a slot, and `{{name}}` is the text `{name}`. Other braces, such as JSON's, are text.
_SLOT = re.compile(r"\{\{(?P<escaped>[^\W\d][\w./-]*)\}\}|\{ *(?P<name>[^\W\d][\w./-]*) *\}")
_FOREIGN_SLOT = r"\{\{ +NAME\b[^{}]*\}\}|\{NAME[\w.]*(?:[\[!(]|:\S| ?\|)[^{}]*\}"


def output_key(node: str) -> str:
    """Return a node's id as a key of `outputs`, which a condition can spell."""
    return re.sub(r"\W", "_", node)


def slots_in(handoff: str | Mapping[str, str]) -> set[str]:
    """Return the names that a handoff uses, each with its keys."""
    names = set()
    for template in _templates(handoff):
        names |= {_slot_name(slot) for slot in _SLOT.finditer(template) if slot["name"]}
    return names


def foreign_slots(handoff: str | Mapping[str, str]) -> list[str]:
    """Return the slots written for Jinja or `str.format`, which would be sent on as they are."""
    pattern = _FOREIGN_SLOT.replace("NAME", f"(?:{'|'.join(NAMES)})")
    return [slot for template in _templates(handoff) for slot in re.findall(pattern, template)]


def fill_handoff(handoff: str | Mapping[str, str], values: Mapping[str, object]) -> object:
    """Return the handoff with its slots filled in. A lone slot gives its value, of any type.

    It is one pass, so that no value is read as a template.
    """
    if not isinstance(handoff, str):
        return {key: fill_handoff(template, values) for key, template in handoff.items()}
    lone_slot = _SLOT.fullmatch(handoff)
    if lone_slot and lone_slot["name"]:
        return look_up(_slot_name(lone_slot), values)

    def fill(slot: re.Match[str]) -> str:
        if slot["escaped"]:
            return "{" + slot["escaped"] + "}"
        value = look_up(_slot_name(slot), values)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _SLOT.sub(fill, handoff)


def _templates(handoff: str | Mapping[str, str]) -> list[str]:
    return [handoff] if isinstance(handoff, str) else list(handoff.values())


def _slot_name(slot: re.Match[str]) -> str:
    """Return the slot's name, with a node's id after `outputs.` spelt as a key."""
    name, dot, key = slot["name"].partition(".")
    if name == "outputs":
        key = output_key(key)
    return name + dot + key
