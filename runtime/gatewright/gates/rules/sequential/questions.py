"""What a statistical gate asks of its suite as a whole, and which cases can answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gatewright.gates.rules.draws import Draws
from gatewright.gates.rules.levels import FalseAlarmLevels
from gatewright.gates.rules.limits.bounds import Limit
from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.rules.sequential.means import MeanTest
from gatewright.gates.stats.samples import Counts, Flags, Sample
from gatewright.spec.gate import GateManifest

# Cases are left out of the pairs only if all that they could lose is this small.
_NEGLIGIBLE_SHARE_OF_DROP = 0.2


@dataclass(frozen=True)
class SuiteQuestions:
    """All that is asked of the suite as a whole."""

    rules: GateManifest
    before: Sample
    levels: FalseAlarmLevels
    means: Sequence[MeanTest]
    limits: Sequence[Limit]
    # Gives the baseline as the limits are to see it, which can depend on the trials so far.
    before_for_limits: Callable[[], Sample]
    # The fewest trials that each case asks for.
    least: Counts
    # The cases that need one trial only, unless they score in it or forbid something.
    is_idle: Flags
    # How far the old agent may have fallen from its baseline.
    most_drift: float
    # Whether an incremental check may run untouched cases, where nothing else can settle it.
    may_widen: bool

    @property
    def drop(self) -> float:
        """Return the fall in the mean score that a pass rules out."""
        return self.means[0].drop if self.means else self.rules.drop_to_catch

    def awake_cases(self, draws: Draws, least: Counts) -> Flags:
        """Return the cases that are worth a trial in every round. An idle one's first tells."""
        if self.is_idle.all() or not self.is_idle.any():
            return np.ones_like(self.is_idle)
        first = draws.alone(draws.allowed_alone(least))
        has_woken = (first.score.mean > 0) & (self.before.score.size > 0)
        return ~self.is_idle | has_woken | first.has_prohibition

    def cases_to_pair(self, scope: Scope, is_awake: Flags) -> Flags:
        """Return the cases that get pairs for the mean, since the others cannot have fallen."""
        negligible = _NEGLIGIBLE_SHARE_OF_DROP * self.drop
        is_known = self.before.score.size > 0
        may_have_fallen = is_known & scope.changed_cases(negligible)
        is_paired = may_have_fallen & is_awake
        if is_paired.any() and _unseen_mean(self.before) <= negligible:
            return is_paired
        return may_have_fallen if may_have_fallen.any() else is_known


def _unseen_mean(before: Sample) -> float:
    """Estimate what the cases that never scored truly add to the mean.

    By Good and Turing's rule, that is as much as the cases that scored just once seem to add.
    """
    scored_once = (before.scores > 0).sum(axis=1) == 1
    return float(before.score.mean[scored_once].sum()) / int((before.score.size > 0).sum())
