"""Read an agent's output object, which is in Agent Workbench's keys.

Workers import this module, so it needs the standard library only.
"""

from collections.abc import Mapping
from typing import Any

# For each key of a reply's `used`, the key of the output object that gives it.
USED_KEYS = {
    "skills": "skills_used",
    "plugins": "plugins_used",
    "mcps": "mcp_servers_used",
    "prompts": "prompt_keys_used",
}
# A reply has no place for these, so they are kept in its `metadata`.
_METADATA_KEYS = ("step_count", "shared_context_updates", "token_usage")
_KNOWN_KEYS = {
    "agent_id",
    "case_id",
    "cost_estimate",
    "errors",
    "events",
    "evidence",
    "evidence_records",
    "final_output",
    "latency_ms",
    "metadata",
    "output",
    "route",
    "structured_output",
    "tool_calls",
    "workflow_trace",
    *USED_KEYS.values(),
    *_METADATA_KEYS,
}


def read_output(output: object, printed: str = "") -> object:
    """Return an output object as a reply in Gatewright's keys, and anything else as it is.

    `printed` is a command's standard output, which is the answer if the object has none.
    """
    if hasattr(output, "model_dump"):
        output = output.model_dump()
    if not isinstance(output, dict):
        return output

    tool_calls = [_named_call(call) for call in _list_under(output, "tool_calls")]
    reply = {"output": output.get("final_output") or output.get("output") or printed}
    # An agent that leaves these out has not said that it called or used nothing.
    if "tool_calls" in output:
        reply["tool_calls"] = tool_calls
    if any(key in output for key in USED_KEYS.values()):
        reply["used"] = _used(output)
    return reply | {
        "evidence": _list_under(output, "evidence_records", "evidence") or None,
        "trace": _trace(output) or None,
        "usage": _usage(output),
        "cost": output.get("cost_estimate"),
        "structured_output": _structured_output(output),
        "route": output.get("route"),
        "metadata": _metadata(output, tool_calls) or None,
    }


def _list_under(output: Mapping[str, Any], *keys: str) -> list[Any]:
    """Return the first value under these keys that is not empty, as a list."""
    for key in keys:
        value = output.get(key)
        if value:
            return value if isinstance(value, list) else [value]
    return []


def _mapping_under(output: Mapping[str, Any], key: str) -> dict[str, Any]:
    value = output.get(key)
    return value if isinstance(value, dict) else {}


def _named_call(call: object) -> object:
    """Return a tool call with a `name`, which the agent may have given as `tool` or `id`."""
    if not isinstance(call, dict):
        return call
    return {**call, "name": call.get("name") or call.get("tool") or call.get("id")}


def _trace(output: Mapping[str, Any]) -> list[str]:
    return [_step_name(step) for step in _list_under(output, "workflow_trace", "events")]


def _step_name(step: object) -> str:
    """Return an event as `kind:name`, or else by its label."""
    if not isinstance(step, dict):
        return str(step)
    parts = [step[key] for key in ("kind", "name") if step.get(key)]
    return ":".join(parts) or str(step.get("label"))


def _used(output: Mapping[str, Any]) -> dict[str, list[str]]:
    return {
        kind: [str(name) for name in _list_under(output, key)] for kind, key in USED_KEYS.items()
    }


def _usage(output: Mapping[str, Any]) -> dict[str, object]:
    """Return the counts of tokens, each also under a longer name: `input` as `input_tokens`."""
    usage = _mapping_under(output, "token_usage")
    long_names = {f"{key}_tokens": count for key, count in usage.items()}
    return long_names | usage


def _structured_output(output: Mapping[str, Any]) -> object:
    """Return the `structured_output`, or else the object itself if it has fields of its own."""
    if output.get("structured_output"):
        return output["structured_output"]
    has_own_fields = any(key not in _KNOWN_KEYS for key in output)
    return output if has_own_fields else None


def _metadata(output: Mapping[str, Any], tool_calls: list[object]) -> dict[str, object]:
    metadata = dict(_mapping_under(output, "metadata"))
    # Calls and events are kept whole, since scorer files may read fields that only the agent has.
    if tool_calls:
        metadata["tool_calls"] = tool_calls
    events = _list_under(output, "events")
    if events:
        metadata["events"] = events
    for key in _METADATA_KEYS:
        if key in output:
            metadata[key] = output[key]
    return metadata
