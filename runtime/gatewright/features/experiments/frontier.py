"""The frontier: the arms that no other matches in score for less."""

from collections.abc import Sequence
from typing import NamedTuple

from gatewright.features.experiments.results import ArmResult
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.results import Summary

# The first that is known of every arm is the one that is used.
_PREFERRED_RESOURCES: tuple[Resource, ...] = ("cost", "tokens", "latency")


class Frontier(NamedTuple):
    """Arms, of which those on the frontier are marked, and what their scores were weighed by."""

    arms: list[ArmResult]
    # None if there is no frontier.
    resource: Resource | None


class _TradeOff(NamedTuple):
    score: float
    spent: float

    def dominates(self, other: "_TradeOff") -> bool:
        """Return whether this is at least as good and as cheap, and better in one of the two."""
        return self != other and self.score >= other.score and self.spent <= other.spent


def find_frontier(arms: Sequence[ArmResult]) -> Frontier:
    """Mark the arms that no other dominates. Those that spent nothing measurable take no part."""
    summaries = {
        arm.name: arm.summary for arm in arms if arm.summary and any(arm.summary.usage.values())
    }
    for resource in _PREFERRED_RESOURCES:
        trade_offs = _trade_offs(summaries, resource)
        if trade_offs:
            best = _undominated(trade_offs)
            marked = [arm.model_copy(update={"on_frontier": arm.name in best}) for arm in arms]
            return Frontier(marked, resource)
    return Frontier(list(arms), None)


def _trade_offs(summaries: dict[str, Summary], resource: Resource) -> dict[str, _TradeOff]:
    """Return each arm's score and spending, or nothing if one arm lacks the resource."""
    trade_offs = {}
    for name, summary in summaries.items():
        spent = summary.usage.get(resource)
        if spent is None:
            return {}
        trade_offs[name] = _TradeOff(summary.score or 0, spent)
    return trade_offs


def _undominated(trade_offs: dict[str, _TradeOff]) -> set[str]:
    return {
        name
        for name, trade_off in trade_offs.items()
        if not any(other.dominates(trade_off) for other in trade_offs.values())
    }
