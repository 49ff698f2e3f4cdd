"""A test of pairs of scores that is exact for any scores between 0 and 1, whenever it stops.

Picture a gambler who starts with 1 and, on each pair, stakes a share of her money against some
claim about the mean fall from the old score to the new. If the claim is true, her bets are fair at
best, so the chance that she ever holds 1 / level is at most `level` (Ville's inequality). Her
money is thus evidence against the claim.

One gambler bets that the fall is larger than what is tolerated, and another that it is smaller
than the drop to catch. Cases may fall by different amounts, because each round has every case once
and one stake for all. Whatever hits both trials of a pair alike, such as drift, cancels out.
"""

from typing import NamedTuple

import numpy as np

from gatewright.gates.stats.samples import Floats

# No single pair may cost a gambler more than this share of her money.
_LARGEST_LOSS = 0.9


class Stakes(NamedTuple):
    """The claims that are bet against, and what the gamblers expect before they see a pair."""

    tolerated: float
    drop: float
    # The mean square of a pair's fall, and the number of pairs that this guess is worth.
    expected_square: float
    weight_of_guess: float


class PairedEvidence(NamedTuple):
    """The logs of the two gamblers' money."""

    # That the mean fall is larger than what is tolerated.
    of_fall: float
    # That it is smaller than the drop to catch.
    of_no_drop: float


def weigh_pairs(falls: Floats, stakes: Stakes) -> PairedEvidence:
    """Return the evidence in the falls, which have a row for each case and a column for each round.

    NaN stands for a pair that was not measured. A round's stakes follow from the earlier rounds
    alone. Each is about the one that grows money fastest: the expected gain over its mean square.
    """
    is_measured = ~np.isnan(falls)
    falls = np.where(is_measured, falls, 0)
    earlier_pairs = _earlier_totals(is_measured.astype(float)) + stakes.weight_of_guess
    guessed_squares = stakes.expected_square * stakes.weight_of_guess
    mean_square = (_earlier_totals(falls**2) + guessed_squares) / earlier_pairs
    mean_fall = _earlier_totals(falls) / earlier_pairs

    gain_if_fallen = np.maximum(mean_fall, stakes.drop) - stakes.tolerated
    on_fall = np.minimum(gain_if_fallen / mean_square, _LARGEST_LOSS / (1 + stakes.tolerated))
    on_no_drop = np.minimum(stakes.drop / (mean_square + stakes.drop**2), _LARGEST_LOSS)
    return PairedEvidence(
        of_fall=float(np.log1p(on_fall * (falls - stakes.tolerated))[is_measured].sum()),
        of_no_drop=float(np.log1p(on_no_drop * (stakes.drop - falls))[is_measured].sum()),
    )


def _earlier_totals(values: Floats) -> Floats:
    """Return, for each round, the sum of the values in the rounds before it."""
    of_each_round = values.sum(axis=0)
    totals: Floats = np.cumsum(of_each_round) - of_each_round
    return totals
