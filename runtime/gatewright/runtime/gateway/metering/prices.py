"""What tokens cost. An unknown price gives an unknown cost, never 0."""

from dataclasses import replace

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.metering.price_list import find_listing, tier_for
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.charges import MANIFEST_SOURCE_PREFIX, Charge, Rates, Tokens


def with_cost(usage: Usage, model: str, target: Target) -> Usage:
    """Fill in the cost, if it is missing and the model's price is known."""
    if usage.cost is not None:
        return usage
    charge = charge_for(usage, model, target)
    return replace(usage, cost=charge.cost) if charge else usage


def charge_for(usage: Usage, model: str, target: Target, url: str | None = None) -> Charge | None:
    """Price one call by the manifest, or else by the list that genai-prices bundles.

    `url` is where the call went, if that is not the target's declared endpoint.
    """
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    rates = _declared_rates(model, target) or _listed_rates(model, target, url, usage.input_tokens)
    if rates is None:
        return None
    cached_tokens = min(usage.cached_tokens or 0, usage.input_tokens)
    written_tokens = min(usage.cache_write_tokens or 0, usage.input_tokens - cached_tokens)
    tokens = Tokens(
        calls=1,
        input=usage.input_tokens - cached_tokens - written_tokens,
        cached_input=cached_tokens,
        cache_write=written_tokens,
        output=usage.output_tokens,
    )
    return Charge(rates, tokens)


def current_rates(rates: Rates, *, off_peak: bool = False) -> Rates:
    """Return what today's list asks for the same thing, or `rates` if it does not have it."""
    if rates.is_declared:
        return rates
    listing = find_listing(rates.model, provider=rates.source)
    if listing is None:
        return rates
    tiers = listing.off_peak if off_peak else listing.peak
    return replace(tier_for(tiers, rates.above + 1), above=rates.above)


def _declared_rates(model: str, target: Target) -> Rates | None:
    if target.model is None or target.model.name != model:
        return None
    price = target.model.price
    if price is None:
        return None
    return Rates(
        model=model,
        source=f"{MANIFEST_SOURCE_PREFIX}{target.id}",
        input=price.input,
        cached_input=price.input if price.cached_input is None else price.cached_input,
        cache_write=price.input if price.cache_write is None else price.cache_write,
        output=price.output,
    )


def _listed_rates(model: str, target: Target, url: str | None, input_tokens: int) -> Rates | None:
    if not url and target.endpoint:
        url = target.endpoint.base_url
    listing = find_listing(model, url=url)
    return tier_for(listing.peak, input_tokens) if listing else None
