"""Pricing both sides of a comparison from one list, so that only the agent can change a cost."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from math import fsum, log
from typing import TypeVar

from gatewright.gates.comparing.comparison import CasePair
from gatewright.runtime.gateway.metering.prices import current_rates
from gatewright.runtime.records.case_results import CaseResult, Spread
from gatewright.runtime.records.charges import Rates
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.trial_figures import TrialFigures

R = TypeVar("R", bound=Results)

_COST_PLACES = 12


def repriced(before: R, after: Results, is_unchanged: bool = False) -> R:
    """Return `before`, with the cost that it would have had at the prices of `after`.

    `is_unchanged` says that both are known to be of the same agent.
    """
    if before.prices:
        return _repriced_exactly(before, after.prices)
    if before.is_from_0_1 and after.prices:
        is_same_agent = is_unchanged or before.has_surfaces_of(after)
        return _repriced_by_estimate(before, after, is_same_agent)
    return before


def repriced_trial(
    trial: TrialFigures, old_prices: Mapping[str, Rates], new_prices: Mapping[str, Rates]
) -> TrialFigures:
    """Return a trial of one run, with the cost that it would have had at another's prices."""
    tokens, cost, latency, steps = trial.usage
    if cost is None or not trial.models:
        return trial
    for key, used in trial.models:
        rates = old_prices[key]
        cost += _current_rates(rates, new_prices).cost(used) - rates.cost(used)
    return trial._replace(usage=(tokens, max(cost, 0), latency, steps))


def _repriced_exactly(results: R, new_prices: Mapping[str, Rates]) -> R:
    prices = {key: _current_rates(rates, new_prices) for key, rates in results.prices.items()}
    if prices == results.prices:
        return results
    cases = {
        case_id: _repriced_case(case, results.prices, prices)
        for case_id, case in results.cases.items()
    }
    return results.model_copy(update={"cases": cases, "prices": prices})


def _current_rates(rates: Rates, prices: Mapping[str, Rates]) -> Rates:
    if rates.key in prices:
        return prices[rates.key]
    # A manifest's `price` that was added, removed or moved holds for both sides too.
    for other in prices.values():
        if other.model == rates.model and (other.is_declared or rates.is_declared):
            return replace(other, source=rates.source, above=rates.above)
    return current_rates(rates)


def _repriced_case(
    case: CaseResult, old_prices: Mapping[str, Rates], new_prices: Mapping[str, Rates]
) -> CaseResult:
    if not (case.models and case.answered and "cost" in case.usage):
        return case
    total_change = fsum(
        new_prices[key].cost(tokens) - old_prices[key].cost(tokens)
        for key, tokens in case.models.items()
    )
    cost = case.usage["cost"]
    new_mean = max(cost.mean + total_change / case.answered, 0)
    if cost.mean == 0:
        return _with_cost(case, replace(cost, mean=new_mean))
    return _with_cost(case, _scaled(cost, new_mean / cost.mean))


def _repriced_by_estimate(before: R, after: Results, is_same_agent: bool) -> R:
    """Reprice results of release 0.1.0, which kept tokens and cost but no models or prices."""
    pairs = _priced_pairs(before, after)
    if is_same_agent:
        # The same agent calls the same models, so a token of it costs what one costs now.
        factors = {
            case_id: _token_cost(pair.after) / _token_cost(pair.before)
            for case_id, pair in pairs.items()
        }
    elif pairs and _declared_models(before) == _declared_models(after):
        factors = dict.fromkeys(pairs, _off_peak_factor(pairs.values(), after.prices))
    else:
        return before

    cases = dict(before.cases)
    for case_id, factor in factors.items():
        case = cases[case_id]
        cases[case_id] = _with_cost(case, _scaled(case.usage["cost"], factor))
    return before.model_copy(update={"cases": cases})


def _priced_pairs(before: Results, after: Results) -> dict[str, CasePair]:
    """Return the cases for which both sides know what a token cost."""
    pairs = {}
    for case_id, old in before.cases.items():
        new = after.cases.get(case_id)
        if new and new.models and _token_cost(old) and _token_cost(new):
            pairs[case_id] = CasePair(old, new)
    return pairs


def _off_peak_factor(pairs: Collection[CasePair], prices: Mapping[str, Rates]) -> float:
    """Return peak over off-peak prices if the old costs fit the off-peak ones better, or else 1."""

    def total_cost(rates_for: Callable[[Rates], Rates]) -> float:
        costs = []
        for pair in pairs:
            for key, tokens in (pair.after.models or {}).items():
                costs.append(rates_for(prices[key]).cost(tokens))
        return fsum(costs)

    off_peak_cost = total_cost(partial(current_rates, off_peak=True))
    factor = total_cost(current_rates) / off_peak_cost if off_peak_cost else 1
    old_cost = fsum(_token_cost(pair.before) for pair in pairs)
    new_cost = fsum(_token_cost(pair.after) for pair in pairs)
    rise = new_cost / old_cost
    fits_better = abs(log(rise / factor)) < abs(log(rise))
    return factor if fits_better else 1


def _declared_models(results: Results) -> dict[str, str]:
    return {
        name: fingerprint
        for name, fingerprint in results.surfaces.items()
        if name.partition(":")[0] == "model"
    }


def _token_cost(case: CaseResult) -> float:
    """Return the cost of a token among those that release 0.1.0 saw, or 0 if that is unknown."""
    usage = case.usage | (case.usage_in_0_1 or {})
    tokens = usage.get("tokens")
    cost = usage.get("cost")
    if cost and tokens and tokens.mean:
        return cost.mean / tokens.mean
    return 0


def _scaled(cost: Spread, factor: float) -> Spread:
    deviation = cost.sd
    if deviation:
        deviation = round(deviation * factor, _COST_PLACES)
    return Spread(round(cost.mean * factor, _COST_PLACES), deviation)


def _with_cost(case: CaseResult, cost: Spread) -> CaseResult:
    return replace(case, usage={**case.usage, "cost": cost})
