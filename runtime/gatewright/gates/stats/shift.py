"""How far a suite's mean share has moved from a stored one, and how uncertain that is."""

from dataclasses import dataclass, replace

import numpy as np

from gatewright.gates.stats.intervals import ENOUGH_TRIALS, case_variances
from gatewright.gates.stats.samples import Counts, Floats, Moments

# Where a thin baseline shows no spread, its mean may be off by about this many trials' worth.
_UNSEEN_TRIALS = 2


@dataclass(frozen=True)
class Shift:
    """The new mean minus the old one, with the parts of its squared standard error."""

    change: float = 0
    old_mean: float = 0
    # What the trials of each side show.
    old_error: float = 0
    new_error: float = 0
    # What the new side would have if it varied as the old one did.
    usual_error: float = 0
    # Scales the error that trials add by failing outright at random.
    failure_error: float = 0
    # How much higher, and how much lower, the old mean may be than its spread shows.
    unseen_above: float = 0
    unseen_below: float = 0
    # The part of the change that no trial measures, since replays have shown it.
    known_change: float = 0

    @classmethod
    def if_measured(cls, old: Moments, new: Moments) -> "Shift | None":
        """Return the shift, or None if no case was measured on both sides."""
        return cls.between(old, new) if (old.size * new.size).any() else None

    @classmethod
    def between(cls, old: Moments, new: Moments, old_sizes: Counts | None = None) -> "Shift":
        """Return the shift over the cases that both sides measured, of which there must be one.

        `old_sizes` are the trials of those cases in the baseline, if `old` has only some of them.
        """
        in_both = (old.size > 0) & (new.size > 0)
        if not in_both.all():
            old = old.where(in_both)
            new = new.where(in_both)
        cases = old.size.size
        old_variance = _share_variances(old, new)
        squared_means = old.mean**2 - old_variance / old.size
        old_mean = float(old.mean.sum()) / cases
        sizes = old.size if old_sizes is None else old_sizes
        old_trials = int(sizes.sum())
        is_thin = sizes.min() < ENOUGH_TRIALS

        def squared_error(variance: Floats, side: Moments) -> float:
            return max(float((variance / side.size).sum()), 0) / cases**2

        return cls(
            change=float((new.mean - old.mean).sum()) / cases,
            old_mean=old_mean,
            old_error=squared_error(old_variance, old),
            new_error=squared_error(_share_variances(new, old), new),
            usual_error=squared_error(old_variance, new),
            failure_error=squared_error(squared_means, new),
            unseen_above=_UNSEEN_TRIALS * (1 - old_mean) / old_trials if is_thin else 0,
            unseen_below=old_mean / old_trials,
        )

    def times(self, share: float) -> "Shift":
        """Return the shift of a suite of which these cases are a share, if the rest stay put."""
        return Shift(
            change=self.change * share,
            old_mean=self.old_mean * share,
            old_error=self.old_error * share**2,
            new_error=self.new_error * share**2,
            usual_error=self.usual_error * share**2,
            failure_error=self.failure_error * share**2,
            unseen_above=self.unseen_above * share,
            unseen_below=self.unseen_below * share,
            known_change=self.known_change * share,
        )

    def plus_known(self, change: float, squared_error: float) -> "Shift":
        """Return the shift with a further change, whose error no more trials can shrink."""
        return replace(
            self,
            change=self.change + change,
            known_change=self.known_change + change,
            old_error=self.old_error + squared_error,
        )

    def new_error_after(self, fall: float) -> float:
        """Return the new side's squared error, were the mean to fall by this much.

        Ten passes do not prove that a case always passes. So, like Wilson's interval, this takes
        the error that would hold if some share of all trials scored 0, unless more was seen.
        """
        fall_of_trials = max(fall + self.known_change, 0)
        share = min(fall_of_trials / self.old_mean, 1) if self.old_mean else 0
        supposed = (1 - share) * (self.usual_error + share * self.failure_error)
        return max(supposed, self.new_error)

    @property
    def old_error_upwards(self) -> float:
        """Return the old side's squared error, where it matters that it may truly be higher."""
        return self.old_error + self.unseen_above**2

    @property
    def old_error_downwards(self) -> float:
        """Return the old side's squared error, where it matters that it may truly be lower."""
        return self.old_error + self.unseen_below**2


def _share_variances(side: Moments, other: Moments) -> Floats:
    variances = case_variances(side, other)
    if side.size.min() > 1:
        return variances
    # A collapse looks like noise to single trials, but no share varies more than this.
    mean = float(side.mean.mean())
    largest = np.full_like(variances, mean * (1 - mean))
    return largest if (largest / side.size).sum() < (variances / side.size).sum() else variances
