"""Square what a target says that it did with what passed through the seams."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.meter import total
from gatewright.runtime.gateway.prices import priced
from gatewright.runtime.interface.seams import Event, Seams, ToolCall, Usage
from gatewright.runtime.targets.base import Call


async def pass_on_tool_calls(
    calls: Sequence[ToolCall], steps: Sequence[Event], seams: Seams, target: Target
) -> None:
    """Calls in the reply become steps, except those that the agent has emitted already."""
    # What a provider's last reply asks for is new, whatever it called before.
    is_whole = not target.traits.is_model_loop
    reported = (step for step in steps if step.kind == "tool" and not step.observed)
    emitted = [step.name for step in reported if is_whole]
    for call in calls:
        if call.name in emitted:
            emitted.remove(call.name)
        else:
            await seams.hook(Event("tool", call.name, call.arguments, call.result, call.error))


def usage_of(own: Usage, steps: Sequence[Event], target: Target) -> Usage:
    """The larger count wins: an agent may know of calls that were not metered, or overlook some."""
    calls = [step.usage for step in steps if step.usage]
    metered = total(calls)
    if calls and (own.tokens is None or own.tokens <= (metered.tokens or -1)):
        # The declared model's price says nothing of another model, or of a mix of them.
        if len({step.name for step in steps if step.usage}) > 1 and own.cost is None:
            return metered
        own = metered if own.cost is None else replace(metered, cost=own.cost)
    return priced(own, target.model.name, target) if target.model else own


def visits_usage(call: Call) -> Usage:
    """A node that made no model call and reported nothing is left out."""
    return total(visit.usage for visit in call.visits or () if visit.usage)
