"""Give a scorer the trial and the case as Agent Workbench does, as plain mappings in its keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from gatewright.features.workbench.agent_output import USED_KEYS
from gatewright.features.workbench.stand_ins.utils import Plain, as_list
from gatewright.runtime.interface.grading import ScoredCase, ScoredTrial

_MILLISECONDS_PER_SECOND = 1000


def as_workbench_case(case: ScoredCase, trial: ScoredTrial) -> Plain:
    """Return the case for a scorer. It has only the first of the accepted answers."""
    return {
        "id": case.id,
        "input": case.input,
        "turns": case.turns,
        "tags": case.tags,
        "expected": case.expected[0] if case.expected else "",
        "dialogue": bool(trial.exchanges),
        "metadata": dict(case.metadata),
        "rubric": case.metadata.get("criteria", []),
    }


def as_run_artifact(trial: ScoredTrial, case: ScoredCase) -> Plain:
    """Return the trial as a run artifact, which is that tool's record of an answer."""
    metadata = trial.metadata if isinstance(trial.metadata, dict) else {}
    # The metadata has the calls, events and step count as the agent wrote them. In a dialogue or
    # a workload those cover only one reply, so the whole trial's steps are used.
    as_written = metadata if _is_one_reply(trial) else {}
    tool_calls = _tool_calls(trial)
    trace = trial.trace or [f"{step.kind}:{step.name}" for step in trial.trajectory]
    used = {key: trial.used.get(kind, []) for kind, key in USED_KEYS.items()}
    return {
        "case_id": case.id,
        "final_output": trial.output,
        "structured_output": trial.structured_output or {},
        "tool_calls": as_written.get("tool_calls") or tool_calls,
        "evidence_records": as_list(trial.evidence),
        "workflow_trace": trace,
        "events": _events(as_written, trace),
        **used,
        # The answer is a step too.
        "step_count": as_written.get("step_count") or len(tool_calls) + 1,
        "latency_ms": round(_MILLISECONDS_PER_SECOND * (trial.latency or 0)),
        "token_usage": metadata.get("token_usage") or _token_usage(trial),
        "cost_estimate": trial.usage.cost or 0.0,
        "errors": [],
        "metadata": metadata,
    }


def _is_one_reply(trial: ScoredTrial) -> bool:
    has_delegated = any(step.kind == "delegate" for step in trial.trajectory)
    return not trial.exchanges and not has_delegated


def _tool_calls(trial: ScoredTrial) -> list[Plain]:
    return [
        {"name": call.name, "arguments": call.arguments, "result": call.result}
        for call in trial.tool_calls
    ]


def _events(as_written: Mapping[str, Any], trace: Sequence[str]) -> list[Plain]:
    """Return the agent's own events, or else one for each step of the trace."""
    events = [event for event in as_written.get("events", ()) if isinstance(event, dict)]
    return events or [_event_for(step) for step in trace]


def _event_for(step: str) -> Plain:
    kind, colon, name = step.partition(":")
    return {"kind": kind, "name": name} if colon else {"kind": kind}


def _token_usage(trial: ScoredTrial) -> dict[str, int]:
    counts = {
        "prompt_tokens": trial.usage.input_tokens,
        "completion_tokens": trial.usage.output_tokens,
    }
    return {key: count for key, count in counts.items() if count is not None}
