"""What several runs have spent together."""

from collections.abc import Iterable

from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.runs import Spent


def total_spent(parts: Iterable[Spent]) -> Spent:
    """Return the sum of the parts, rounded for storing."""
    usage = total_usage(Usage(tokens=part.tokens, cost=part.cost) for part in parts)
    return Spent.of(usage.tokens, usage.cost, is_free=False)
