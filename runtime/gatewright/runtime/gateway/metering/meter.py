"""The layer that records each model call as a step, with what it cost."""

from dataclasses import replace
from functools import partial

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer, MeteredCall
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.gateway.metering.prices import charge_for
from gatewright.runtime.interface.seams import Completion, Event, Usage
from gatewright.runtime.records.charges import Charge
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.base import as_list


def meter_layer(setup: RunSetup) -> GatewayLayer:
    """Return the layer, which every run has."""
    # The list of prices is slow to load, which must not count as the first trials' latency.
    for target in setup.target.parts:
        if target.model:
            charge_for(Usage(0, 0), target.model.name, target)

    def wrap(seams: Seams, attempt: Attempt) -> Seams:
        return Seams(partial(_send, setup.target, seams, attempt), seams.hook)

    return wrap


async def _send(
    target: Target, seams: Seams, attempt: Attempt, request: ModelRequest
) -> Completion:
    completion = await seams.model(request)
    if not request.is_billed:
        return completion
    charge = _charge_for_call(request, completion, request.calling_target(target))
    if charge:
        completion = replace(completion, usage=replace(completion.usage, cost=charge.cost))
    call = MeteredCall(completion.usage, charge, request.is_openai_route, _offered_tools(request))
    attempt.gateway.metered.append(call)
    if attempt.gateway.replay:
        attempt.gateway.replay.count_usage(completion.usage)
    name = completion.model or request.model or "model"
    await seams.hook(Event("model", name, usage=completion.usage, node=request.node))
    return completion


def _charge_for_call(
    request: ModelRequest, completion: Completion, target: Target
) -> Charge | None:
    """Price a call whose provider gave no cost.

    A request may name an alias or an Azure deployment. Then the reply names the model.
    """
    usage = completion.usage
    if usage.cost is not None:
        return None
    url = request.upstream_url
    if not request.model:
        return charge_for(usage, completion.model or "", target, url)
    charge = charge_for(usage, request.model, target, url)
    if charge:
        return charge
    charge = charge_for(usage, completion.model or "", target, url)
    # A local server may give the declared name whichever model is asked for.
    if charge and charge.rates.is_declared:
        return None
    return charge


def _offered_tools(request: ModelRequest) -> list[str]:
    """Return the names of the tools that Gatewright's own client offered."""
    if request.client:
        return []
    names = []
    for tool in as_list(request.body.get("tools")):
        function = tool.get("function") if isinstance(tool, dict) else None
        if isinstance(function, dict) and "name" in function:
            names.append(str(function["name"]))
    return names
