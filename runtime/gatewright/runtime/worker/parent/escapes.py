"""Notice that a tool which a case fakes has given a result without its fake."""

import re
from collections.abc import Collection, Sequence

from gatewright.runtime.contract.nodes import is_within
from gatewright.runtime.contract.request import Request
from gatewright.runtime.contract.tool_faults import fault_of
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Event, ToolCall

# Arguments that do not fit never reach the tool, and the model is told so as if by a result.
_COMPLAINT = re.compile(r"\W*(an |\d+ validation )?error", re.IGNORECASE)


def describe_escape(
    attempt: Attempt, first_step: int, reported: Sequence[ToolCall], reached: Collection[str]
) -> str | None:
    """Return why the run must stop, if it must.

    The steps of this turn begin at `first_step`. `reached` has the tools whose fakes it reached.
    """
    # Those of earlier turns have been checked, and an agent may report them again.
    earlier = {step.name for step in _own_calls(attempt.steps[:first_step], attempt.node)}
    calls: list[Event | ToolCall] = [*_own_calls(attempt.steps[first_step:], attempt.node)]
    calls.extend(call for call in reported if call.name not in earlier)
    for call in calls:
        if call.name not in reached and _has_result(call) and _is_faked(call.name, attempt.request):
            return (
                f"the case fakes `{call.name}`, but a call of it got a result without reaching "
                "the fake, so the tool may have run for real; give the `entrypoint` of the "
                "function that answers it under `tools`, or fake it in the agent's code if "
                "another process runs it"
            )
    return None


def _own_calls(steps: Sequence[Event], node: str | None) -> list[Event]:
    """Return a node's calls of tools. The members of a workload share one list of steps."""
    return [step for step in steps if step.kind == "tool" and is_within(step, node)]


def _has_result(call: Event | ToolCall) -> bool:
    return call.result is not None and not call.error and not _COMPLAINT.match(str(call.result))


def _is_faked(tool: str, request: Request) -> bool:
    if any(canned.tool == tool for canned in request.tool_replies):
        return True
    fault = fault_of(request.tool_faults, tool)
    # A text for every tool lets each one run, and is added to those that were found.
    return fault is not None and bool(fault["error"] or fault["tool"] == tool)
