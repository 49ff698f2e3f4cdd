"""Estimates of a suite's figures, with the noise that each would have if the truth lay elsewhere.

A few trials can agree by chance, and then show no noise at all. So a value is doubted with the
noise that there would be if it were the true one, and not with the noise that was seen.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import hypot, inf, log1p, sqrt

import numpy as np

from gatewright.gates.stats.intervals import ShareNoise, case_variances, degrees_of_freedom
from gatewright.gates.stats.ratio import log_ratio
from gatewright.gates.stats.samples import Counts, Floats, Moments
from gatewright.runtime.records.arithmetic import EPSILON

# A share's noise changes on the way from its estimate to a doubted value. With the noise at this
# part of the way, the normal likelihood ratio is closest to the exact one of passes and failures.
_PART_OF_THE_WAY = 2 / 3
# A rare trial, such as one that retries, is taken to spend up to this many times the mean.
_RARE_SPENDING = 10
# The truth may lie nearer to a doubted value than expected, or further from it. These are the
# multiples of the expected distance that are tried, and the weight of each.
_DOUBLINGS = np.arange(-12, 13)
_MULTIPLES = 2.0**_DOUBLINGS
_WEIGHTS = 1 / (1 + abs(_DOUBLINGS)) ** 3
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum())


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A figure as the trials show it."""

    value: float
    # Gives its squared standard error if the truth were higher by so much, or lower.
    squared_error: Callable[[float], float]
    # The run's trials behind it, for each case.
    sizes: Counts
    # Whether any two trials of one case have differed, in the run or in what it is compared with.
    has_varied: bool
    # For a change: its standard error if the other side varied only as the run's own trials do.
    own_error: float = 0
    # How much higher it could be through cases that were not measured.
    unknown: float = 0
    # The degrees of freedom of its error, where a few trials may decide that.
    freedom: float = inf
    # How much one rare, bad trial would raise it, where `squared_error` does not allow for that.
    rare_rise: float = 0
    # Whether it is a time so short that the machine's own delays make up its noise.
    is_too_short_to_time: bool = False

    @property
    def trials(self) -> int:
        """Return the number of the run's trials behind it."""
        return int(self.sizes.sum())

    @property
    def standard_error(self) -> float:
        """Return the standard error that the trials showed."""
        return sqrt(self.squared_error(0))

    def times(self, factor: float) -> "Estimate":
        """Return the estimate of a multiple of a share, or of its change."""
        return replace(
            self,
            value=factor * self.value,
            own_error=factor * self.own_error,
            squared_error=lambda shift: factor**2 * self.squared_error(shift / factor),
        )

    def log_evidence(self, distance: float, squared_error: float, expected: float) -> float:
        """Return the log of the likelihood ratio against a value at this distance from it.

        `expected` is how far from that value the truth is likeliest to lie, if it is not there.
        """
        if squared_error == 0:
            return inf
        if distance <= 0 or squared_error == inf:
            return -inf
        if self.freedom < inf:
            # An error that is itself an estimate proves less: this is Student's t as a normal.
            squared_z = self.freedom * log1p(distance**2 / squared_error / self.freedom)
            squared_error = distance**2 / squared_z
        log_ratios = [
            log_ratio(distance, squared_error, doubted=0, favoured=favoured)
            for favoured in (expected * _MULTIPLES).tolist()
        ]
        return float(np.logaddexp.reduce(_LOG_WEIGHTS + log_ratios))


def estimate_share(new: Moments, old: Moments) -> Estimate:
    """Estimate a suite's mean share. Each case has a trial in `new`, but need not in `old`."""
    return estimate_from_noise(*_share_noise(new, old), new, old)


def estimate_from_noise(
    falling: ShareNoise, rising: ShareNoise, new: Moments, old: Moments
) -> Estimate:
    """Estimate a share from its noise, and from that of its shortfall from 1."""

    def squared_error(shift: float) -> float:
        noise = rising if shift > 0 else falling
        if shift and abs(shift) >= noise.mean - EPSILON:
            # At a true share of 0 or 1, no trial could differ.
            return 0
        return noise.squared_error(_PART_OF_THE_WAY * abs(shift))

    return Estimate(
        value=falling.mean,
        squared_error=squared_error,
        sizes=new.size,
        has_varied=shares_vary(new, old),
    )


def estimate_share_change(new: Moments, old: Moments) -> Estimate:
    """Estimate the change in a suite's mean share. Each case has a trial on both sides."""
    falling, rising = _share_noise(new, old)
    # The old trials may have agreed by luck, so they are taken to vary at least as the new do.
    variances = (case_variances(old, new), new.variance)
    old_error = max(_squared_error(variance, 1 / old.size) for variance in variances)

    def squared_error(shift: float) -> float:
        noise = rising if shift > 0 else falling
        move = _PART_OF_THE_WAY * min(abs(shift), noise.mean)
        return max(noise.squared_error(move), noise.seen) + old_error

    return Estimate(
        value=falling.mean - float(old.mean.mean()),
        squared_error=squared_error,
        sizes=new.size,
        has_varied=shares_vary(new, old),
        own_error=_own_error(new, old),
    )


def estimate_amount(new: Moments, old: Moments) -> Estimate:
    """Estimate a suite's mean amount. Each case has a trial in `new`, but need not in `old`."""
    mean = float(new.mean.mean())
    weights = 1 / new.size
    new_variance = case_variances(new, old)
    # For their size, the amounts are taken to vary at least as they did before.
    old_total = float(old.mean.sum())
    scale = float(new.mean[old.size > 0].sum()) / old_total if old_total else 0
    new_error = _squared_error(new_variance, weights)
    old_error = scale**2 * _squared_error(old.variance, weights)
    noisier = (new_variance, new.size) if new_error >= old_error else (old.variance, old.size)
    seen_error = inf if _is_one_trial_a_side(new, old) else max(new_error, old_error)

    def squared_error(shift: float) -> float:
        # A higher mean would come with more of the large amounts that make the noise.
        return seen_error * (1 + shift / mean) if shift > 0 and mean else seen_error

    return Estimate(
        value=mean,
        squared_error=squared_error,
        sizes=new.size,
        has_varied=_amounts_vary(new, old),
        freedom=degrees_of_freedom(noisier[0] * weights, noisier[1]),
        rare_rise=(_RARE_SPENDING - 1) * mean / int(new.size.sum()),
    )


def estimate_growth(new: Moments, old: Moments) -> Estimate:
    """Estimate the growth in a suite's mean amount. Each case has a trial on both sides."""
    new_mean = float(new.mean.mean())
    old_mean = float(old.mean.mean())
    if old_mean == 0:
        # Any amount is an endless growth, which no standard error describes.
        error = inf if _amounts_vary(new) else 0
        return Estimate(
            value=inf if new_mean else 0,
            squared_error=lambda _: error,
            sizes=new.size,
            has_varied=False,
        )
    factor = new_mean / old_mean
    relative_error, freedom = _relative_error(new, old)
    return Estimate(
        # Stored means are rounded, which must not break a bound of 0.
        value=0 if abs(factor - 1) < EPSILON else factor - 1,
        # The error grows with the factor. Taken half way, this is close to a test of logarithms.
        squared_error=lambda shift: relative_error * max(factor + shift / 2, EPSILON) ** 2,
        sizes=new.size,
        has_varied=_amounts_vary(new, old),
        own_error=_own_error(new, old) / old_mean,
        freedom=freedom,
        rare_rise=(_RARE_SPENDING - 1) * factor / int(new.size.sum()),
    )


def estimate_stddev(scores: Floats) -> Estimate:
    """Estimate the standard deviation of the mean score between runs of one trial a case.

    That is the root of the sum of the cases' variances, over the number of cases. Each case needs
    two trials.
    """
    moments = Moments.of(scores)
    mean, variance, size = moments
    # A variance is a mean of squared deviations, so their own variance says how uncertain it is.
    squared_deviations = Moments.of((scores - mean[:, None]) ** 2)
    errors = squared_deviations.variance / size + 2 * variance**2 / (size * (size - 1))
    total = float(variance.sum())
    cases = size.size
    has_varied = shares_vary(moments)
    value = sqrt(total) / cases
    largest_jump = float((np.nanmax(scores, axis=1) - np.nanmin(scores, axis=1)).max())

    def squared_error(shift: float) -> float:
        if not has_varied:
            return 0
        # More variance would come from more trials that stray, as far as any has been seen to.
        added_variance = max((cases * (value + shift)) ** 2 - total, 0)
        error_of_total = float(errors.sum()) + added_variance * largest_jump**2 / size.mean()
        return float(error_of_total / (4 * (total + added_variance / 2) * cases**2))

    # One trial that scores 1 less than the others adds 1 / size to its case's variance.
    rare_stddev = sqrt(1 / float(size.mean())) / cases
    return Estimate(
        value=value if has_varied else 0,
        squared_error=squared_error,
        sizes=size,
        has_varied=has_varied,
        rare_rise=hypot(value, rare_stddev) - value,
    )


def shares_vary(*sides: Moments) -> bool:
    """Return whether any case's shares vary by more than rounding explains, on any of the sides."""
    return any(side.variance.max() >= EPSILON**2 for side in sides)


def _share_noise(new: Moments, old: Moments) -> tuple[ShareNoise, ShareNoise]:
    """Return the noise of the new share, and that of its shortfall from 1."""
    variance = case_variances(new, old)
    falling = ShareNoise.of(new.mean, variance, new.size)
    return falling, ShareNoise.of(1 - new.mean, variance, new.size)


def _own_error(new: Moments, old: Moments) -> float:
    return sqrt(_squared_error(new.variance, 1 / new.size + 1 / old.size))


def _relative_error(new: Moments, old: Moments) -> tuple[float, float]:
    """Return the squared relative error of a ratio of mean amounts, and its degrees of freedom.

    One side may have missed its rare large amounts, so the variances of both are pooled. Each
    side's own count where that gives more, so an outlier adds to the error as to the mean.
    """
    if _is_one_trial_a_side(new, old):
        return inf, inf
    new_variance = _relative_variances(new, old)
    old_variance = _relative_variances(old, new)
    pooled = (new_variance * new.size + old_variance * old.size) / (new.size + old.size)
    pooled_errors = pooled / new.size + pooled / old.size
    own_errors = np.concatenate([new_variance / new.size, old_variance / old.size])
    if pooled_errors.sum() > own_errors.sum():
        return float(pooled_errors.sum()), degrees_of_freedom(pooled_errors, new.size + old.size)
    trials = np.concatenate([new.size, old.size])
    return float(own_errors.sum()), degrees_of_freedom(own_errors, trials)


def _relative_variances(side: Moments, other: Moments) -> Floats:
    """Return the variance of each case's amounts, over the square of all the cases' means."""
    total = float(side.mean.sum())
    return np.maximum(case_variances(side, other), 0) / (total**2 or 1)


def _amounts_vary(*sides: Moments) -> bool:
    return any((side.variance > (EPSILON * side.mean) ** 2).any() for side in sides)


def _is_one_trial_a_side(new: Moments, old: Moments) -> bool:
    """Return whether the trials are too few to say anything of the noise."""
    return bool(new.size.sum() == 1 and old.size.sum() <= 1)


def _squared_error(variance: Floats, weights: Floats) -> float:
    """Return the squared error of a suite's mean, to which each variance adds by its weight."""
    return max(float(variance @ weights), 0) / weights.size**2
