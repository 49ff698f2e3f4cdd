"""Notice that a tool which a case fakes has given a result without its fake."""

import re
from collections.abc import Collection, Sequence

from gatewright.runtime.interface.seams import Event, ToolCall, is_within
from gatewright.runtime.targets.base import Call
from gatewright.runtime.worker.fakes.faults import fault_of

# Arguments that do not fit never reach the tool, and the model is told so as if by a result.
_COMPLAINT = re.compile(r"\W*(an |\d+ validation )?error", re.IGNORECASE)


def describe_escape(
    call: Call, first_step: int, reported: Sequence[ToolCall], entered: Collection[str]
) -> str | None:
    """Say why the run must stop, if it must.

    The steps of this turn begin at `first_step`. `entered` has the tools whose fakes it reached.
    """
    steps = [step for step in call.steps[first_step:] if _is_own_call(step, call.node)]
    # Those of earlier turns have been checked, and an agent may report them again.
    earlier = {step.name for step in call.steps[:first_step] if _is_own_call(step, call.node)}
    calls: list[Event | ToolCall] = [*steps, *reported]
    for each in calls:
        if each.name in entered or (each.name in earlier and each in reported):
            continue
        if _has_result(each) and _is_faked(each.name, call):
            return (
                f"the case fakes `{each.name}`, but a call of it got a result without reaching "
                "the fake, so the tool may have run for real; give the `entrypoint` of the "
                "function that answers it under `tools`, or fake it in the agent's code if "
                "another process runs it"
            )
    return None


def _is_own_call(step: Event, node: str | None) -> bool:
    """The members of a workload share one list of steps."""
    return step.kind == "tool" and is_within(step, node)


def _has_result(call: Event | ToolCall) -> bool:
    return call.result is not None and not call.error and not _COMPLAINT.match(str(call.result))


def _is_faked(tool: str, call: Call) -> bool:
    if any(canned.tool == tool for canned in call.request.tool_replies):
        return True
    fault = fault_of(call.request.tool_faults, tool)
    # A text for every tool lets each one run, and is added to those that were found.
    return fault is not None and bool(fault["error"] or fault["tool"] == tool)
