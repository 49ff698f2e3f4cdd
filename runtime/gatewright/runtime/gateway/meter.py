"""The attachment that records each model call as a step, with what it cost."""

from dataclasses import replace

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer, MeteredCall
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.prices import charge_for, priced
from gatewright.runtime.gateway.seams import Seams
from gatewright.runtime.interface.seams import Completion, Event, Usage
from gatewright.runtime.records.charges import Charge
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.base import as_list


def meter(setup: RunSetup) -> GatewayLayer:
    # The list of prices is slow to load, which must not count as the first trials' latency.
    for target in setup.target.parts:
        if target.model:
            priced(Usage(0, 0), target.model.name, target)

    def attach(seams: Seams, attempt: Attempt) -> Seams:
        async def send(request: ModelRequest) -> Completion:
            completion = await seams.model(request)
            if not request.is_billed:
                return completion
            charge = _charge(request, completion, (request.caller or setup).target)
            usage = replace(completion.usage, cost=charge.cost) if charge else completion.usage
            attempt.gateway.metered.append(
                MeteredCall(usage, charge, request.is_openai_route, _offered_tools(request))
            )
            name = completion.model or request.model or "model"
            await seams.hook(Event("model", name, usage=usage, node=request.node))
            return completion if usage is completion.usage else replace(completion, usage=usage)

        return Seams(send, seams.hook)

    return attach


def _charge(request: ModelRequest, completion: Completion, target: Target) -> Charge | None:
    """A request may name an alias or an Azure deployment. Then the reply names the model."""
    if completion.usage.cost is not None:
        return None
    url = request.upstream_url
    if request.model and (charge := charge_for(completion.usage, request.model, target, url)):
        return charge
    charge = charge_for(completion.usage, completion.model or "", target, url)
    # A local server may give the declared name whichever model is asked for.
    return None if charge and charge.rates.is_declared and request.model else charge


def _offered_tools(request: ModelRequest) -> list[str]:
    tools = request.body.get("tools") if request.client is None else None
    functions = [each.get("function") for each in as_list(tools) if isinstance(each, dict)]
    return [str(each["name"]) for each in functions if isinstance(each, dict) and "name" in each]
