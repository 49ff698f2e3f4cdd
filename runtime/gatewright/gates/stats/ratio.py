"""Weighing an estimate between two values that the truth might have, as often as one likes.

An interval that is looked at after every round misses the truth far more often than it claims.
A likelihood ratio does not wear out like that. If the doubted value is the true one, the chance
that the ratio against it *ever* reaches 1 / level is at most `level` (Ville's inequality).

The estimate is taken to be normal. Its squared error may include a part that never shrinks, such
as a stored baseline's own noise. The chance is then an average over baselines.
"""

from math import inf, log


def log_ratio(estimate: float, squared_error: float, *, doubted: float, favoured: float) -> float:
    """Return the log of how much likelier the estimate is if the truth is `favoured`."""
    midpoint = (doubted + favoured) / 2
    lean = (favoured - doubted) * (estimate - midpoint)
    if squared_error > 0:
        return lean / squared_error
    return inf if lean > 0 else -inf


def is_proof(log_evidence: float, level: float) -> bool:
    """Return whether so much evidence comes by luck with a chance of at most `level`."""
    return log_evidence >= -log(level)
