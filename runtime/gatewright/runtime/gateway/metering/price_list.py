"""Look a model's rates up in the list that genai-prices bundles, which is slow to load."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from gatewright.runtime.records.charges import Rates

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


class PriceListing(NamedTuple):
    """A model's prices on one day, each as its tiers from the lowest up.

    Some providers charge less at night. A cost must not depend on when a gate runs, so it is
    always taken at the peak.
    """

    peak: tuple[Rates, ...]
    off_peak: tuple[Rates, ...]


def find_listing(
    model: str, *, url: str | None = None, provider: str | None = None
) -> PriceListing | None:
    """Return today's prices at the provider with this URL or id, or else at the model's maker."""
    return _listing_on(datetime.now(UTC).date(), model, url, provider)


def tier_for(tiers: tuple[Rates, ...], input_tokens: int) -> Rates:
    """Return the highest tier whose start a call's input passes. All its tokens pay those rates."""
    for tier in reversed(tiers):
        if input_tokens > tier.above:
            return tier
    return tiers[0]


@lru_cache(maxsize=256)
def _listing_on(
    day: date, model: str, url: str | None, provider: str | None
) -> PriceListing | None:
    import genai_prices

    no_usage = genai_prices.Usage()
    try:
        if url:
            entry = genai_prices.calc_price(no_usage, model, provider_api_url=url)
        else:
            entry = genai_prices.calc_price(no_usage, model, provider_id=provider)
    except LookupError:
        return _listing_on(day, model, None, None) if url else None

    prices = set()
    for moment in _half_hours_of(day):
        prices.add(_read_tiers(model, entry.provider.id, entry.model.get_prices(moment)))
    cheapest_first = sorted(prices, key=lambda tiers: (tiers[0].input, tiers[0].output))
    return PriceListing(peak=cheapest_first[-1], off_peak=cheapest_first[0])


def _half_hours_of(day: date) -> Iterator[datetime]:
    for hour in range(24):
        for minute in (0, 30):
            yield datetime.combine(day, time(hour, minute), UTC)


def _read_tiers(model: str, provider: str, price: "ModelPrice") -> tuple[Rates, ...]:
    from genai_prices.types import TieredPrices

    starts = {0}
    for rate in vars(price).values():
        if isinstance(rate, TieredPrices):
            starts.update(tier.start for tier in rate.tiers)

    tiers = []
    for start in sorted(starts):
        input_rate = _rate_from(start, price.input_mtok)
        rates = Rates(
            model=model,
            source=provider,
            input=input_rate,
            cached_input=_rate_from(start, price.cache_read_mtok, default=input_rate),
            cache_write=_rate_from(start, price.cache_write_mtok, default=input_rate),
            output=_rate_from(start, price.output_mtok),
            call=_rate_from(start, price.requests_kcount) / 1000,
            above=start,
        )
        tiers.append(rates)
    return tuple(tiers)


def _rate_from(start: int, rate: Any, default: float = 0) -> float:
    """Return a listed rate, which may have tiers, as it is from this many input tokens on."""
    from genai_prices.types import TieredPrices

    if isinstance(rate, TieredPrices):
        reached = [tier.price for tier in rate.tiers if tier.start <= start]
        rate = reached[-1] if reached else rate.base
    return default if rate is None else float(rate)
