"""Score a trial with a scorer file from Agent Workbench. This runs in a worker."""

import re
import runpy
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from gatewright.features.workbench import stock
from gatewright.features.workbench.serving import StandIn
from gatewright.features.workbench.stock import Plain
from gatewright.runtime.interface.grading import Grade, ScoredCase, ScoredTrial
from gatewright.spec.base import as_list

_WEIGHTS = {"output_quality": 0.7, "process_alignment": 0.3}


def score(
    trial: ScoredTrial, case: ScoredCase, file: str | None, weights: Mapping[str, float]
) -> Grade:
    """It passes when every metric does, and its value is their weighted mean."""
    artifact, asked = _artifact(trial, case), _case(case, trial)
    results = [
        each for scorer in _scorers(file) for each in as_list(scorer(artifact, asked)) if each
    ]
    if not results:
        raise ValueError(f"{file} gave no score")
    own = case.metadata.get("score_weights") or {}
    parts, total, whole = {}, 0.0, 0.0
    for each in results:
        name, value = str(each["name"]), float(each["value"] if "value" in each else each["score"])
        given = own.get(name), each.get("weight"), (weights or _WEIGHTS).get(name), 1
        weight = next(float(w) for w in given if w is not None)
        passed = (
            value >= each.get("pass_threshold", 0.5)
            if each.get("passed") is None
            else each["passed"]
        )
        value, reason = min(max(value, 0), 1), str(each.get("reason") or each.get("message") or "")
        key = re.sub(r"^(?=\d)|[^A-Za-z0-9_]", "_", name)
        parts[key + "_" * (key in parts)] = Grade(value, bool(passed), f"{name}: {reason}")
        total, whole = total + value * weight, whole + weight
    failed = [part.reason for part in parts.values() if not part.passed]
    mean = min(total / whole, 1) if whole else float(not failed)
    return Grade(mean, not failed, "; ".join(failed) or "every metric holds", parts)


@cache
def _scorers(file: str | None) -> list[Callable[[Plain, Plain], Plain | list[Plain] | None]]:
    if file is None:
        return [stock.default_score_bundle]
    StandIn({k: v for k, v in vars(stock).items() if k[0] != "_"}).serve(instead=True)
    sys.path.append(str(Path(file).resolve().parent))
    found = runpy.run_path(file)
    if not (scorers := [found[name] for name in ("score_cases", "score_case") if name in found]):
        raise ValueError(f"{file} has neither `score_cases` nor `score_case`")
    return scorers


def _case(case: ScoredCase, trial: ScoredTrial) -> Plain:
    told = {"id": case.id, "input": case.input, "turns": case.turns, "tags": case.tags}
    told |= {"expected": next(iter(case.expected), ""), "dialogue": bool(trial.exchanges)}
    return {**told, "metadata": dict(case.metadata), "rubric": case.metadata.get("criteria", [])}


def _artifact(trial: ScoredTrial, case: ScoredCase) -> Plain:
    notes = trial.metadata if isinstance(trial.metadata, dict) else {}
    calls = [
        {"name": c.name, "arguments": c.arguments, "result": c.result} for c in trial.tool_calls
    ]
    trace = trial.trace or [f"{each.kind}:{each.name}" for each in trial.trajectory]
    usage = {
        "prompt_tokens": trial.usage.input_tokens,
        "completion_tokens": trial.usage.output_tokens,
    }
    is_single = not (trial.exchanges or any(e.kind == "delegate" for e in trial.trajectory))
    own = notes if is_single else {}
    return {
        "case_id": case.id,
        "final_output": trial.output,
        "structured_output": trial.structured_output or {},
        "tool_calls": own.get("tool_calls") or calls,
        "evidence_records": as_list(trial.evidence),
        "workflow_trace": trace,
        "events": [each for each in own.get("events", ()) if isinstance(each, dict)]
        or [dict(zip(("kind", "name"), each.split(":", 1), strict=False)) for each in trace],
        "skills_used": trial.used.get("skills", []),
        "plugins_used": trial.used.get("plugins", []),
        "mcp_servers_used": trial.used.get("mcps", []),
        "prompt_keys_used": trial.used.get("prompts", []),
        "step_count": own.get("step_count") or len(calls) + 1,
        "latency_ms": round(1000 * (trial.latency or 0)),
        "token_usage": notes.get("token_usage")
        or {k: v for k, v in usage.items() if v is not None},
        "cost_estimate": trial.usage.cost or 0.0,
        "errors": [],
        "metadata": notes,
    }
