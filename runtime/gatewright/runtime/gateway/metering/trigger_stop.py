"""End a trigger eval's trial as soon as it has shown whether the skill is used.

The agent's next model call is answered here, with a last word. So it ends of its own accord, at
the same point in a replay, and the rest of its task costs nothing.
"""

from gatewright.runtime.contract.skill_use import skills_loaded_by
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.calls.completions import with_raw_body
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import ChatProtocol
from gatewright.runtime.interface.seams import Completion, Usage
from gatewright.runtime.setup.run_setup import RunSetup

# A coding agent that has made this many model calls without the skill is doing without it.
_MOST_CALLS = 10
_LAST_WORD = "(The trial ends here, since it has shown whether the skill is used.)"


def trigger_stop_layer(setup: RunSetup) -> GatewayLayer | None:
    """Return the layer, unless the target is a workload, whose other nodes need real answers."""
    target = setup.target
    if target.graph:
        return None

    def layer(seams: Seams, attempt: Attempt) -> Seams:
        trigger = attempt.request.trigger
        if trigger is None:
            return seams

        def is_decided() -> bool:
            calls = sum(step.kind == "model" for step in attempt.steps)
            if target.traits.is_coding_agent and calls >= _MOST_CALLS:
                return True
            return trigger.is_among(skills_loaded_by(attempt.steps, target))

        async def send(request: ModelRequest) -> Completion:
            if not (isinstance(protocol_of(request.path), ChatProtocol) and is_decided()):
                return await seams.model(request)
            last_word = Completion(_LAST_WORD, [], model=request.model or "", usage=Usage(0, 0))
            return with_raw_body(request, last_word)

        return Seams(send, seams.hook)

    return layer
