"""What tokens cost. An unknown price gives an unknown cost, never 0."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.charges import MANIFEST_SOURCE_PREFIX, Charge, Rates, Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


class _Listing(NamedTuple):
    """A model's prices on one day, each as its tiers from the lowest up."""

    peak: tuple[Rates, ...]
    off_peak: tuple[Rates, ...]


def priced(usage: Usage, model: str, target: Target) -> Usage:
    """Fill in the cost, if it is missing and the model's price is known."""
    if usage.cost is None and (charge := charge_for(usage, model, target)):
        return replace(usage, cost=charge.cost)
    return usage


def charge_for(usage: Usage, model: str, target: Target, url: str | None = None) -> Charge | None:
    """Price one call by the manifest, or else by the list that genai-prices bundles.

    `url` is where the call went, if that is not the target's declared endpoint.
    """
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    rates = _declared_rates(model, target)
    if rates is None:
        url = url or (target.endpoint.base_url if target.endpoint else None)
        if (listing := _listing(model, url, None, _today())) is None:
            return None
        rates = _tier(listing.peak, usage.input_tokens)
    cached = min(usage.cached_tokens or 0, usage.input_tokens)
    written = min(usage.cache_write_tokens or 0, usage.input_tokens - cached)
    tokens = Tokens(
        calls=1,
        input=usage.input_tokens - cached - written,
        cached_input=cached,
        cache_write=written,
        output=usage.output_tokens,
    )
    return Charge(rates, tokens)


def listed_now(rates: Rates, *, off_peak: bool = False) -> Rates:
    """Return what today's list asks for the same thing, or `rates` if it does not have it."""
    listing = None if rates.is_declared else _listing(rates.model, None, rates.source, _today())
    if listing is None:
        return rates
    tiers = listing.off_peak if off_peak else listing.peak
    return replace(_tier(tiers, rates.above + 1), above=rates.above)


def _today() -> date:
    return datetime.now(UTC).date()


def _declared_rates(model: str, target: Target) -> Rates | None:
    if not (target.model and target.model.name == model and (price := target.model.price)):
        return None
    return Rates(
        model=model,
        source=f"{MANIFEST_SOURCE_PREFIX}{target.id}",
        input=price.input,
        cached_input=price.input if price.cached_input is None else price.cached_input,
        cache_write=price.input if price.cache_write is None else price.cache_write,
        output=price.output,
    )


def _tier(tiers: tuple[Rates, ...], input_tokens: int) -> Rates:
    return next((tier for tier in reversed(tiers) if input_tokens > tier.above), tiers[0])


@lru_cache(maxsize=256)
def _listing(model: str, url: str | None, provider: str | None, day: date) -> _Listing | None:
    """Look a model up at its provider, or else at its maker.

    Some providers charge less at night. A cost must not depend on when a gate runs, so it is
    always taken at the peak.
    """
    from genai_prices import Usage as NoUsage
    from genai_prices import calc_price

    try:
        if url:
            found = calc_price(NoUsage(), model, provider_api_url=url)
        else:
            found = calc_price(NoUsage(), model, provider_id=provider)
    except LookupError:
        return _listing(model, None, None, day) if url else None
    moments = [
        datetime.combine(day, time(hour, minute), UTC) for hour in range(24) for minute in (0, 30)
    ]
    prices = {tuple(_tiers(model, found.provider.id, found.model.get_prices(m))) for m in moments}
    by_price = sorted(prices, key=lambda tiers: (tiers[0].input, tiers[0].output))
    return _Listing(peak=by_price[-1], off_peak=by_price[0])


def _tiers(model: str, provider: str, price: "ModelPrice") -> Iterator[Rates]:
    """A call whose input passes the start of a tier pays that tier's rates for all its tokens."""
    from genai_prices.types import TieredPrices

    def rate(name: str, above: int, default: float = 0) -> float:
        listed = getattr(price, name)
        if isinstance(listed, TieredPrices):
            reached = [tier.price for tier in listed.tiers if tier.start <= above]
            listed = reached[-1] if reached else listed.base
        return default if listed is None else float(listed)

    tiered = [each for each in vars(price).values() if isinstance(each, TieredPrices)]
    for above in sorted({0, *(tier.start for each in tiered for tier in each.tiers)}):
        for_input = rate("input_mtok", above)
        yield Rates(
            model=model,
            source=provider,
            input=for_input,
            cached_input=rate("cache_read_mtok", above, for_input),
            cache_write=rate("cache_write_mtok", above, for_input),
            output=rate("output_mtok", above),
            call=rate("requests_kcount", above) / 1000,
            above=above,
        )
