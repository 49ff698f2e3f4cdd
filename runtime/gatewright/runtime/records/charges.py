"""The tokens and prices behind a cost, which are kept so that it can be priced again."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]

# The source of a price that a manifest declares is this, followed by the target's id.
MANIFEST_SOURCE_PREFIX = "manifest:"
# Prices are quoted for this many tokens.
_TOKENS_PER_RATE = 1e6


@dataclass(frozen=True, slots=True)
class Tokens:
    """The tokens that some calls to one model used. No token is in two of these counts."""

    calls: Count = 0
    input: Count = 0
    cached_input: Count = 0
    cache_write: Count = 0
    output: Count = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            calls=self.calls + other.calls,
            input=self.input + other.input,
            cached_input=self.cached_input + other.cached_input,
            cache_write=self.cache_write + other.cache_write,
            output=self.output + other.output,
        )


@dataclass(frozen=True, slots=True)
class Rates:
    """A model's price for a million tokens of each kind."""

    model: str
    source: Annotated[
        str, Field(description="A provider in genai-prices, or `manifest:` and a target's id.")
    ]
    input: Rate
    cached_input: Rate
    cache_write: Rate
    output: Rate
    call: Annotated[Rate, Field(description="A fee for each call.")] = 0
    above: Annotated[Count, Field(description="For calls with more input tokens than this.")] = 0

    @property
    def key(self) -> str:
        """Return a name for what is priced, which stays the same when its price changes."""
        tier = f">{self.above}" if self.above else ""
        return f"{self.source}/{self.model}{tier}"

    @property
    def is_declared(self) -> bool:
        """Return whether a manifest states the price, and not the price list."""
        return self.source.startswith(MANIFEST_SOURCE_PREFIX)

    def cost(self, tokens: Tokens) -> float:
        """Return what the tokens and their calls cost at these rates."""
        amount = (
            tokens.input * self.input
            + tokens.cached_input * self.cached_input
            + tokens.cache_write * self.cache_write
            + tokens.output * self.output
        )
        return amount / _TOKENS_PER_RATE + tokens.calls * self.call


@dataclass(frozen=True, slots=True)
class Charge:
    """Tokens, and the rates at which Gatewright priced them."""

    rates: Rates
    tokens: Tokens

    @property
    def cost(self) -> float:
        """Return what the tokens cost."""
        return self.rates.cost(self.tokens)


def sum_tokens_by_key(parts: Iterable[tuple[str, Tokens]]) -> dict[str, Tokens]:
    """Add up the tokens that have the same key, and sort the totals by key."""
    totals: dict[str, Tokens] = {}
    for key, tokens in parts:
        if key in totals:
            totals[key] += tokens
        else:
            totals[key] = tokens
    return dict(sorted(totals.items()))
