"""Averaging and rounding that give the same stored figures whatever the order of the trials."""

from collections.abc import Iterable
from math import fsum

# Scores are stored to this many decimal places.
PLACES = 6
# A smaller difference between two scores is no difference.
EPSILON = 10.0**-PLACES

# Floating-point arithmetic leaves residues beyond this decimal place, such as 1e-17 in place of 0.
_RELIABLE_PLACES = 12
_SIGNIFICANT_DIGITS = 7


def mean(values: Iterable[float]) -> float:
    """Return the mean of at least one value. The sum is exact, so their order does not matter."""
    values = list(values)
    return fsum(values) / len(values)


def without_residue(value: float) -> float:
    """Return the value without the tiny errors that floating-point arithmetic leaves."""
    return round(value, _RELIABLE_PLACES)


def round_significant(value: float) -> float:
    """Round an amount, such as a cost or a number of tokens, to seven significant digits."""
    rounded = float(f"{without_residue(value):.{_SIGNIFICANT_DIGITS}g}")
    # Adding zero turns -0.0 into 0.0.
    return rounded + 0
