"""The faults that a case puts into tools: which one a tool has, and what it adds to a result."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

# The key in an answer's metadata that says whether a tool with a fault was called at all.
MET_A_FAULT_KEY = "met_a_tool_fault"
# One of a case's `tool_faults`, as JSON.
Fault = Mapping[str, Any]


def fault_of(faults: Sequence[Fault], tool: str) -> Fault | None:
    """Return the first fault that is for this tool, or for every tool."""
    return next((fault for fault in faults if fault["tool"] in (tool, "*")), None)


def appended(result: object, text: str) -> object:
    """Return a tool's result with a text added. It keeps its type, so the agent can read it."""
    if isinstance(result, str):
        return f"{result}\n\n{text}"
    if isinstance(result, dict):
        return _appended_to_mapping(result, text)
    if isinstance(result, list) and result:
        return [*result[:-1], appended(result[-1], text)]
    if type(result) is tuple and result:
        # LangChain's pair of a content and an artifact.
        return (appended(result[0], text), *result[1:])
    return _appended_to_record(result, text)


def _appended_to_mapping(mapping: dict[Any, Any], text: str) -> dict[Any, Any]:
    key = next((key for key, value in mapping.items() if isinstance(value, str)), None)
    if key is None:
        return {**mapping, "note": text}
    return {**mapping, key: appended(mapping[key], text)}


def _appended_to_record(record: object, text: str) -> object:
    if hasattr(record, "model_copy"):
        return record.model_copy(update=_appended_field(record, text))
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        changed = copy.copy(record)
        for name, value in _appended_field(record, text).items():
            object.__setattr__(changed, name, value)
        return changed
    return record


def _appended_field(record: object, text: str) -> dict[str, object]:
    """Return the new value of a record's first field that holds text, if it has one."""
    for name, value in getattr(record, "__dict__", {}).items():
        if type(value) is str:
            return {name: appended(value, text)}
    return {}
