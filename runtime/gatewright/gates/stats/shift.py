"""How far a suite's mean share has moved from a stored one, and how uncertain that is."""

from dataclasses import dataclass

import numpy as np

from gatewright.gates.stats.intervals import ENOUGH_TRIALS, case_variances
from gatewright.gates.stats.samples import Floats, Moments

# Where a thin baseline shows no spread, its mean may be off by about this many trials' worth.
_UNSEEN_TRIALS = 2


@dataclass(frozen=True)
class Shift:
    """The new mean minus the old one, with the parts of its squared standard error."""

    change: float
    old_mean: float
    old_trials: int
    # What the trials of each side show.
    old_error: float
    new_error: float
    # What the new side would have if it varied as the old one did.
    usual_error: float
    # Scales the error that trials add by failing outright at random.
    failure_error: float
    is_old_side_thin: bool

    @classmethod
    def between(cls, old: Moments, new: Moments) -> "Shift":
        """Return the shift over the cases that both sides measured, of which there must be one."""
        in_both = (old.size > 0) & (new.size > 0)
        if not in_both.all():
            old = old.where(in_both)
            new = new.where(in_both)
        cases = old.size.size
        old_variance = _share_variances(old, new)
        squared_means = old.mean**2 - old_variance / old.size

        def squared_error(variance: Floats, side: Moments) -> float:
            return max(float((variance / side.size).sum()), 0) / cases**2

        return cls(
            change=float((new.mean - old.mean).sum()) / cases,
            old_mean=float(old.mean.sum()) / cases,
            old_trials=int(old.size.sum()),
            old_error=squared_error(old_variance, old),
            new_error=squared_error(_share_variances(new, old), new),
            usual_error=squared_error(old_variance, new),
            failure_error=squared_error(squared_means, new),
            is_old_side_thin=bool(old.size.min() < ENOUGH_TRIALS),
        )

    def new_error_after(self, fall: float) -> float:
        """Return the new side's squared error, were the mean to fall by this much.

        Ten passes do not prove that a case always passes. So, like Wilson's interval, this takes
        the error that would hold if some share of all trials scored 0, unless more was seen.
        """
        share = min(fall / self.old_mean, 1) if self.old_mean else 0
        supposed = (1 - share) * (self.usual_error + share * self.failure_error)
        return max(supposed, self.new_error)

    @property
    def old_error_upwards(self) -> float:
        """Return the old side's squared error, where it matters that it may truly be higher."""
        if not self.is_old_side_thin:
            return self.old_error
        return self.old_error + (_UNSEEN_TRIALS * (1 - self.old_mean) / self.old_trials) ** 2

    @property
    def old_error_downwards(self) -> float:
        """Return the old side's squared error, where it matters that it may truly be lower."""
        return self.old_error + (self.old_mean / self.old_trials) ** 2


def _share_variances(side: Moments, other: Moments) -> Floats:
    variances = case_variances(side, other)
    if side.size.min() > 1:
        return variances
    # A collapse looks like noise to single trials, but no share varies more than this.
    mean = float(side.mean.mean())
    largest = np.full_like(variances, mean * (1 - mean))
    return largest if (largest / side.size).sum() < (variances / side.size).sum() else variances
