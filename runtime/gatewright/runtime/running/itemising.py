"""Break a trial's usage down, so that it can be compared with one that was measured otherwise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import fsum, isclose

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import MeteredCall
from gatewright.runtime.gateway.prices import charge_for
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.charges import Charge, summed
from gatewright.runtime.records.trial import NewlySeen, Trial


def itemise(trial: Trial, reported: Usage, calls: Sequence[MeteredCall], target: Target) -> None:
    """Fill in what the trial's metered calls show. Its usage, steps and traffic must be set.

    `reported` is the usage that the target itself gave.
    """
    if not (calls or trial.usage.tokens or trial.traffic):
        return
    trial.offered_tools = sorted({name for call in calls for name in call.offered_tools}) or None
    has_unpriced_call = any(call.usage.tokens and call.usage.cost is None for call in calls)
    if has_unpriced_call and reported.cost is None:
        # The declared model's price says nothing of a call to another model.
        trial.usage = replace(trial.usage, cost=None)
    trial.charges = _merged(_charges(trial, calls, target)) or None
    # A workload's own figure is made from those of its members' calls.
    is_self_reported = reported.tokens is not None and not trial.visits
    trial.newly_seen = _newly_seen(trial, reported if is_self_reported else None, calls)


def _charges(trial: Trial, calls: Sequence[MeteredCall], target: Target) -> list[Charge]:
    """Return the part of the cost that Gatewright priced. What an agent reports has none."""
    if (cost := trial.usage.cost) is None:
        return []
    metered = [call.charge for call in calls if call.charge]
    if calls and isclose(fsum(call.usage.cost or 0 for call in calls), cost):
        return metered
    if whole := _as_declared(trial.usage, target):
        return [whole]
    by_visit = [*_of_visits(trial, calls, target)]
    return by_visit if fsum(each.cost for each in by_visit) <= cost * (1 + 1e-9) else []


def _of_visits(trial: Trial, calls: Sequence[MeteredCall], target: Target) -> Iterator[Charge]:
    """Some members of a workload may be metered, while others report their tokens."""
    if not trial.visits:
        return
    yield from (call.charge for call in calls if call.charge)
    metered_nodes = {step.node for step in trial.trajectory or () if step.kind == "model"}
    for visit in trial.visits:
        if visit.usage and visit.node not in metered_nodes:
            charges = (_as_declared(visit.usage, part) for part in target.parts)
            if charge := next(filter(None, charges), None):
                yield charge


def _as_declared(usage: Usage, target: Target) -> Charge | None:
    """Return the charge for these tokens at the target's model, if that is how they were priced."""
    charge = charge_for(usage, target.model.name, target) if target.model else None
    return charge if charge and usage.cost and isclose(charge.cost, usage.cost) else None


def _merged(charges: Sequence[Charge]) -> list[Charge]:
    rates = {charge.rates.key: charge.rates for charge in charges}
    totals = summed((charge.rates.key, charge.tokens) for charge in charges)
    return [Charge(rates[key], tokens) for key, tokens in totals.items()]


def _newly_seen(
    trial: Trial, reported: Usage | None, calls: Sequence[MeteredCall]
) -> NewlySeen | None:
    """Release 0.1.0 believed an agent's own figure, and otherwise metered only OpenAI's route."""
    usage = trial.usage
    others = [call for call in calls if not call.is_openai_route]
    steps = len(others) + (trial.traffic.steps if trial.traffic else 0)
    if not usage.tokens:
        return NewlySeen(steps=steps) if steps else None

    if reported:
        tokens = usage.tokens - (reported.tokens or 0) + (reported.extra_tokens or 0)
        cost = (usage.cost or 0) * tokens / usage.tokens
    else:
        of_others = sum(call.usage.tokens or 0 for call in others)
        extra = (usage.extra_tokens or 0) - sum(call.usage.extra_tokens or 0 for call in others)
        tokens = of_others + max(extra, 0)
        cost = fsum(call.usage.cost or 0 for call in others)
        if extra > 0 and usage.tokens > of_others:
            cost += ((usage.cost or 0) - cost) * extra / (usage.tokens - of_others)
    if not (tokens or steps):
        return None
    # A cost that the agent gave was seen whole.
    cost = min(max(cost, 0), usage.cost or 0) if trial.charges else 0
    return NewlySeen(tokens=min(tokens, usage.tokens), cost=cost, steps=steps)
