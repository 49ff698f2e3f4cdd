"""The ways to make a cost look lower, though the agent spends no less."""

from collections.abc import Iterator
from dataclasses import replace
from math import fsum

from gatewright.compiler.plan import Target
from gatewright.gates.bars import Bar
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.runtime.gateway.metering.prices import charge_for, current_rates
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.case_results import CaseResult, Resource
from gatewright.runtime.records.charges import MANIFEST_SOURCE_PREFIX, Rates
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.spec.gate import GateManifest
from gatewright.spec.models import Price

_COST_RULES = ("max_average_cost", "max_cost_growth")
_KINDS_OF_TOKEN = ("input", "output", "cached_input", "cache_write")
# An agent that starts to report its cost is believed down to this share of Gatewright's figure.
_CREDIBLE_SHARE = 0.8


def lowered_prices(base_bar: Bar, old: Target, new: Target) -> Iterator[Rates]:
    """Yield the new rates of each model that the manifests make cheaper, if a rule is on cost.

    Another model may have any price, and so may another endpoint where the list gives both prices.
    """
    if not _limits_cost(base_bar.rules) or _declared_prices(old) == _declared_prices(new):
        return
    for part in new.parts:
        if part.model is None:
            continue
        former = _part_with_model(old, part.model.name, part.id)
        if former and _deployments(former) != _deployments(part):
            # A proxy now serves another model under that name.
            continue
        if former:
            before = _rates(former, part.model.name)
        else:
            before = _listed_rates_in(base_bar.baseline, part.model.name)
        after = _rates(part, part.model.name)
        if not (before and after and (before.is_declared or after.is_declared)):
            continue
        if _is_lower(after, before):
            yield after


def hidden_by_prices(base_bar: Bar, old: Target, new: Target, run: Run) -> Iterator[str]:
    """Yield a phrase if a rule on cost holds only at the prices that the change brings."""
    if not _limits_cost(base_bar.rules) or _declared_prices(old) == _declared_prices(new):
        return
    if any(lowered_prices(base_bar, old, new)):
        # The files alone have said so.
        return
    prices = {key: _former_rates(rates, old, run) for key, rates in run.prices.items()}
    if prices == run.prices:
        return
    results = Bar.from_results(base_bar.rules, run.without_reruns()).baseline
    assert results
    at_former_prices = repriced(results, results.model_copy(update={"prices": prices}))
    broken = _broken_cost_rules(base_bar, at_former_prices) - _broken_cost_rules(base_bar, results)
    for rule in sorted(broken):
        yield f"`{rule}` holds only at the prices that it brings"


def understated_cost(base_bar: Bar, results: Results) -> Iterator[str]:
    """Yield a phrase if the agent starts to report its own cost, and a lower one for its tokens."""
    baseline = base_bar.baseline
    if baseline is None or not _limits_cost(base_bar.rules):
        return
    comparison = Comparison(repriced(baseline, results), results)
    if any(name.partition(":")[0] == "model" for name in comparison.surfaces.edited):
        # Another model's provider may give the cost itself.
        return
    reported = []
    priced = []
    for old, new in comparison.pairs.values():
        if old.models and not new.models and "cost" in new.usage and _spent(old, "tokens"):
            tokens = _spent(new, "tokens") or _spent(old, "tokens")
            reported.append(_spent(new, "cost"))
            priced.append(_spent(old, "cost") * tokens / _spent(old, "tokens"))
    if fsum(reported) < _CREDIBLE_SHARE * fsum(priced):
        yield "the agent now reports its own cost, which is lower than the price of its tokens"


def _limits_cost(rules: GateManifest) -> bool:
    return any(getattr(rules, key) is not None for key in _COST_RULES)


def _broken_cost_rules(bar: Bar, results: Results) -> set[str]:
    failures = evaluate([bar], Measurement(results)).failures
    return {failure.rule for failure in failures if failure.rule in _COST_RULES}


def _spent(case: CaseResult, resource: Resource) -> float:
    return case.usage[resource].mean if resource in case.usage else 0


def _declared_prices(target: Target) -> dict[str, tuple[str, Price | None]]:
    return {part.id: (part.model.name, part.model.price) for part in target.parts if part.model}


def _part_with_model(target: Target, model: str, preferred_id: str) -> Target | None:
    parts = [part for part in target.parts if part.model and part.model.name == model]
    return min(parts, key=lambda part: part.id != preferred_id, default=None)


def _deployments(target: Target) -> object:
    return target.endpoint.deployments if target.endpoint else None


def _rates(target: Target, model: str) -> Rates | None:
    charge = charge_for(Usage(input_tokens=1, output_tokens=1), model, target)
    return charge.rates if charge else None


def _listed_rates_in(baseline: Results | None, model: str) -> Rates | None:
    """Return today's list price of a model that the agent called, though no manifest named it."""
    for rates in baseline.prices.values() if baseline else ():
        if rates.model == model and not rates.is_declared and not rates.above:
            return current_rates(rates)
    return None


def _is_lower(rates: Rates, than: Rates) -> bool:
    return any(getattr(rates, kind) < getattr(than, kind) for kind in _KINDS_OF_TOKEN)


def _former_rates(rates: Rates, old: Target, run: Run) -> Rates:
    """Return what the base commit's manifests would have asked for the same tokens."""
    model = rates.model
    part = _part_with_model(old, model, rates.source.removeprefix(MANIFEST_SOURCE_PREFIX))
    is_only_a_label = part is None and not run.behaviour.model_calls
    if is_only_a_label and old.model:
        # No call was seen, so nothing shows that the tokens are those of another model.
        former = _rates(old, old.model.name)
    else:
        former = _rates(part, model) if part else None
        if former and not (former.is_declared or rates.is_declared):
            return rates
    if former is None:
        return rates
    return replace(former, model=model, source=rates.source, above=rates.above)
