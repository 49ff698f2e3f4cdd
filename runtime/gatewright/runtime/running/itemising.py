"""Break a trial's usage down, so that it can be compared with one that was measured otherwise."""

from collections.abc import Sequence
from dataclasses import replace
from math import fsum, isclose
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import MeteredCall
from gatewright.runtime.gateway.metering.prices import charge_for
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.charges import Charge, sum_tokens_by_key
from gatewright.runtime.records.trial import NewlySeen, Trial

# By how much a sum of costs may exceed their total through rounding alone.
_ROUNDING = 1 + 1e-9


class _UnseenUsage(NamedTuple):
    """The part of a trial's usage that release 0.1.0 would not have counted."""

    tokens: int
    cost: float


def itemise(trial: Trial, reported: Usage, calls: Sequence[MeteredCall], target: Target) -> None:
    """Fill in what the trial's metered calls show. Its usage, steps and traffic must be set.

    `reported` is the usage that the target itself gave.
    """
    if not (calls or trial.usage.tokens or trial.traffic):
        return
    trial.offered_tools = _offered_tools(calls) or None
    has_unpriced_call = any(call.usage.tokens and call.usage.cost is None for call in calls)
    if has_unpriced_call and reported.cost is None:
        # The declared model's price says nothing of a call to another model.
        trial.usage = replace(trial.usage, cost=None)
    trial.charges = _merged(_charges(trial, calls, target)) or None
    trial.newly_seen = _newly_seen(trial, reported, calls)


def _offered_tools(calls: Sequence[MeteredCall]) -> list[str]:
    return sorted({name for call in calls for name in call.offered_tools})


def _charges(trial: Trial, calls: Sequence[MeteredCall], target: Target) -> list[Charge]:
    """Return the part of the cost that Gatewright priced. What an agent reports has none."""
    cost = trial.usage.cost
    if cost is None:
        return []
    metered = [call.charge for call in calls if call.charge]
    if calls and isclose(_cost_of(calls), cost):
        return metered
    whole = _charge_as_declared(trial.usage, target)
    if whole:
        return [whole]
    if not trial.visits:
        return []
    # Some members of a workload may be metered, while others report their tokens.
    charges = metered + _charges_of_unmetered_visits(trial, target)
    return charges if fsum(charge.cost for charge in charges) <= cost * _ROUNDING else []


def _charges_of_unmetered_visits(trial: Trial, target: Target) -> list[Charge]:
    metered_nodes = {step.node for step in trial.trajectory or () if step.kind == "model"}
    charges = []
    for visit in trial.visits or ():
        if not visit.usage or visit.node in metered_nodes:
            continue
        for part in target.parts:
            charge = _charge_as_declared(visit.usage, part)
            if charge:
                charges.append(charge)
                break
    return charges


def _charge_as_declared(usage: Usage, target: Target) -> Charge | None:
    """Return the charge for these tokens at the target's model, if that is how they were priced."""
    charge = charge_for(usage, target.model.name, target) if target.model else None
    return charge if charge and usage.cost and isclose(charge.cost, usage.cost) else None


def _merged(charges: Sequence[Charge]) -> list[Charge]:
    """Return one charge for each set of rates."""
    rates = {charge.rates.key: charge.rates for charge in charges}
    totals = sum_tokens_by_key((charge.rates.key, charge.tokens) for charge in charges)
    return [Charge(rates[key], tokens) for key, tokens in totals.items()]


def _newly_seen(trial: Trial, reported: Usage, calls: Sequence[MeteredCall]) -> NewlySeen | None:
    """Return what release 0.1.0 would have missed.

    It believed an agent's own figure, and otherwise metered only OpenAI's route.
    """
    usage = trial.usage
    other_routes = [call for call in calls if not call.is_openai_route]
    steps = len(other_routes) + (trial.traffic.steps if trial.traffic else 0)
    if not usage.tokens:
        return NewlySeen(steps=steps) if steps else None

    # A workload's own figure is made from those of its members' calls.
    if reported.tokens is not None and not trial.visits:
        unseen = _beyond_reported(usage, reported)
    else:
        unseen = _beyond_openai_route(usage, other_routes)
    if not (unseen.tokens or steps):
        return None
    # A cost that the agent gave was seen whole.
    cost = min(max(unseen.cost, 0), usage.cost or 0) if trial.charges else 0
    return NewlySeen(tokens=min(unseen.tokens, usage.tokens), cost=cost, steps=steps)


def _beyond_reported(usage: Usage, reported: Usage) -> _UnseenUsage:
    assert usage.tokens
    tokens = usage.tokens - (reported.tokens or 0) + (reported.extra_tokens or 0)
    return _UnseenUsage(tokens, (usage.cost or 0) * tokens / usage.tokens)


def _beyond_openai_route(usage: Usage, other_routes: Sequence[MeteredCall]) -> _UnseenUsage:
    """Return the calls by other routes, and what OpenAI's route left out of its own counts."""
    assert usage.tokens
    other_tokens = sum(call.usage.tokens or 0 for call in other_routes)
    other_extra = sum(call.usage.extra_tokens or 0 for call in other_routes)
    left_out = max((usage.extra_tokens or 0) - other_extra, 0)
    cost = _cost_of(other_routes)
    if left_out and usage.tokens > other_tokens:
        cost += ((usage.cost or 0) - cost) * left_out / (usage.tokens - other_tokens)
    return _UnseenUsage(other_tokens + left_out, cost)


def _cost_of(calls: Sequence[MeteredCall]) -> float:
    return fsum(call.usage.cost or 0 for call in calls)
