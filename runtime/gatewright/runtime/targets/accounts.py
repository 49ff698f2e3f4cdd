"""Square what a target says that it did with what passed through the seams."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.gateway.metering.prices import with_cost
from gatewright.runtime.interface.seams import Event, ToolCall, Usage


async def pass_on_tool_calls(
    calls: Sequence[ToolCall], steps: Sequence[Event], seams: Seams, target: Target
) -> None:
    """Make steps of the calls in a reply, except those that the agent has emitted already."""
    emitted = []
    # What a provider's last reply asks for is new, whatever it called before.
    if not target.traits.is_model_loop:
        emitted = [step.name for step in steps if step.kind == "tool" and not step.observed]
    for call in calls:
        if call.name in emitted:
            emitted.remove(call.name)
        else:
            await seams.hook(Event("tool", call.name, call.arguments, call.result, call.error))


def usage_of(reported: Usage, steps: Sequence[Event], target: Target) -> Usage:
    """Return what a target spent, by its own report or by its steps.

    The larger count wins, since an agent may know of calls that were not metered, or overlook some.
    """
    metered_steps = [step for step in steps if step.usage]
    if not metered_steps:
        return _with_cost(reported, target)
    metered = total_usage(step.usage for step in metered_steps if step.usage)
    if reported.tokens is not None and reported.tokens > (metered.tokens or -1):
        return _with_cost(reported, target)
    if reported.cost is not None:
        return _with_cost(replace(metered, cost=reported.cost), target)
    # The declared model's price says nothing of another model, or of a mix of them.
    models = {step.name for step in metered_steps}
    return metered if len(models) > 1 else _with_cost(metered, target)


def visits_usage(attempt: Attempt) -> Usage:
    """Return what a workload's nodes spent. One that reported nothing at all is left out."""
    return total_usage(visit.usage for visit in attempt.visits or () if visit.usage)


def _with_cost(usage: Usage, target: Target) -> Usage:
    return with_cost(usage, target.model.name, target) if target.model else usage
