"""Agent Workbench's way of calling an agent. Workers import this: standard library only."""

import inspect
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gatewright.features.workbench.serving import StandIn

_USED = {
    "skills": "skills_used",
    "plugins": "plugins_used",
    "mcps": "mcp_servers_used",
    "prompts": "prompt_keys_used",
}
_KEPT = ("step_count", "shared_context_updates", "token_usage")
_KEYS = {"final_output", "output", "tool_calls", "evidence_records", "evidence", "workflow_trace"}
_KEYS |= {"events", "cost_estimate", "metadata", "structured_output", "route", "errors"}
_KEYS |= {*_USED.values(), *_KEPT, "case_id", "agent_id", "latency_ms"}
_IN_VARIABLES = ["prompts", "tools", "skills", "plugins", "mcps", "owned_paths", "owned_globs"]
_IN_VARIABLES += ["surface_paths", "required_env"]


class Prepared(NamedTuple):
    env: dict[str, str]
    # What a Python agent may ask for by name.
    arguments: dict[str, object]
    output: Path


def prepare(about: Mapping[str, Any], request: Mapping[str, Any], folder: Path) -> Prepared:
    """`about` has the agent's `spec`, `root` and `cwd`. The case has no answer and no true id."""
    spec, chain = about["spec"], request.get("chain") or {}
    text = request["input"] if isinstance(request["input"], str) else json.dumps(request["input"])
    case = {"id": "case", "input": request["input"], "turns": request["turns"], "expected": ""}
    case |= {"rubric": [], "tags": [], "metadata": {"chain_context": chain} if chain else {}}
    case["media"] = [{"path": file} for file in request.get("files", ())]
    files = {name: folder / f"{name}.json" for name in ("case", "context", "output")}
    paths = {"project_root": about["root"], "run_dir": str(folder), "command_cwd": about["cwd"]}
    paths |= {"case_path": str(files["case"]), "output_path": str(files["output"])}
    context = {"agent": spec, "case": case, "paths": paths}
    for name, content in (("case", case), ("context", context)):
        files[name].write_text(json.dumps(content), "utf-8")

    env = {"AWB_INPUT": text.replace("\0", ""), "AWB_PROJECT_ROOT": about["root"]}
    env |= {"AWB_AGENT_ID": spec["id"], "AWB_TURNS_JSON": json.dumps(request["turns"])}
    env |= {f"AWB_{name.upper()}_PATH": str(file) for name, file in files.items()}
    env |= {f"AWB_{key.upper()}_JSON": json.dumps(spec.get(key, [])) for key in _IN_VARIABLES}
    env["AWB_CHAIN_CONTEXT_JSON"] = json.dumps(chain)
    arguments = {
        "case": case,
        "context": context,
        "spec": spec,
        "project_root": Path(about["root"]),
    }
    return Prepared(env, {**arguments, "run_dir": folder}, files["output"])


def as_reply(value: object, printed: str = "") -> object:
    """Its output object, in the keys of ours."""
    value = value.model_dump() if hasattr(value, "model_dump") else value
    if not isinstance(value, dict):
        return value

    def items(*keys: str) -> list[Any]:
        found: object = next((value[key] for key in keys if value.get(key)), [])
        return found if isinstance(found, list) else [found]

    calls = [
        {**call, "name": call.get("name") or call.get("tool") or call.get("id")}
        if isinstance(call, dict)
        else call
        for call in items("tool_calls")
    ]
    steps = [
        ":".join(filter(None, [each.get("kind"), each.get("name")])) or each.get("label")
        if isinstance(each, dict)
        else each
        for each in items("workflow_trace", "events")
    ]
    usage = value.get("token_usage") if isinstance(value.get("token_usage"), dict) else {}
    other_names = {f"{key}_tokens": count for key, count in (usage or {}).items()}
    notes = value.get("metadata") if isinstance(value.get("metadata"), dict) else {}
    # With no structured output, it is the object itself that has the fields.
    whole = value if value.keys() - _KEYS else None
    # Scorer files may read fields of these that only the agent defines.
    own = {key: each for key, each in (("tool_calls", calls), ("events", items("events"))) if each}
    # An agent that leaves these out has not said that it called or used nothing.
    reported: dict[str, object] = {}
    if "tool_calls" in value:
        reported["tool_calls"] = calls
    if any(theirs in value for theirs in _USED.values()):
        reported["used"] = {ours: [*map(str, items(theirs))] for ours, theirs in _USED.items()}
    return {
        "output": value.get("final_output") or value.get("output") or printed,
        **reported,
        "evidence": items("evidence_records", "evidence") or None,
        "trace": [*map(str, steps)] or None,
        "usage": other_names | (usage or {}),
        "cost": value.get("cost_estimate"),
        "structured_output": value.get("structured_output") or whole,
        "route": value.get("route"),
        "metadata": {**(notes or {}), **own, **{key: value[key] for key in _KEPT if key in value}}
        or None,
    }


def enter(about: Mapping[str, Any]) -> None:
    """Before the agent's module is imported."""
    StandIn({}).serve(instead=False)
    os.chdir(about["cwd"])
    sys.path[:0] = [about["cwd"], about["root"]]


def call(
    function: Callable[..., object],
    about: Mapping[str, Any],
    request: Mapping[str, Any],
    settled: Callable[[object], object],
) -> object:
    parameters = inspect.signature(function).parameters.values()
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
    with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as folder:
        env, arguments, output = prepare(about, request, Path(folder))
        os.environ.update(env)
        names = arguments.keys() if takes_all else arguments.keys() & {p.name for p in parameters}
        value = settled(function(**{name: arguments[name] for name in names}))
        if value is None and output.is_file():
            value = json.loads(output.read_text("utf-8-sig"))
    if errors := value.get("errors") if isinstance(value, dict) else getattr(value, "errors", None):
        raise RuntimeError(f"the agent reported errors: {errors}")
    return as_reply(value)
