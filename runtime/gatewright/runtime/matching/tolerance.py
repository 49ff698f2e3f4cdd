"""Comparisons of numbers within a tolerance.

The arithmetic is exact, so that 0.4 is within 0.1 of 0.3, which it is not in floating point.
"""

from fractions import Fraction


def as_fraction(number: float) -> Fraction:
    """Return a finite number as it is written in decimal, not as it is stored in binary."""
    return Fraction(str(number))


def allowed_distance(expected: float, absolute: float, relative: float) -> Fraction:
    """Return how far a number may be from `expected`, which is the wider of the two tolerances."""
    return max(as_fraction(absolute), as_fraction(relative) * abs(as_fraction(expected)))
