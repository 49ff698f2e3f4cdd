"""Telling an attempt that was made while the provider had a bad day."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from math import sqrt
from statistics import fmean, pstdev
from typing import NamedTuple

from gatewright.gates.bars import Bar
from gatewright.gates.rules.sequential.drift import most_drift

# A mean is taken to be above zero once it is so many of its standard errors.
_ERRORS_TO_SHOW_A_BAD_DAY = 3
_ERRORS_TO_BLAME_THE_CHANGE = 2


class ScoredPair(NamedTuple):
    """The scores of the old and the new agent in one pair."""

    case: str
    old: float
    new: float


def is_bad_day(pairs: Sequence[ScoredPair], bar: Bar) -> bool:
    """Return whether the old agent had fallen too far to compare with, and the new one no further.

    Such pairs are no evidence either way. They would keep an innocent change red after the provider
    has recovered, and their ties would hide a real drop.
    """
    recorded = bar.mean_reference.results.cases if bar.mean_reference else {}
    falls: dict[str, list[float]] = defaultdict(list)
    for pair in pairs:
        if pair.case in recorded:
            falls[pair.case].append(recorded[pair.case].score - pair.old)

    # A case without pairs is taken not to have fallen.
    allowed = most_drift(bar.rules.drop_to_catch, is_waived=True) * len(recorded)
    if sum(map(fmean, falls.values())) <= allowed:
        return False
    if not _is_above_zero(list(chain(*falls.values())), _ERRORS_TO_SHOW_A_BAD_DAY):
        return False
    losses = [pair.old - pair.new for pair in pairs]
    return not _is_above_zero(losses, _ERRORS_TO_BLAME_THE_CHANGE)


def _is_above_zero(values: Sequence[float], errors: float) -> bool:
    return fmean(values) > errors * pstdev(values) / sqrt(len(values))
