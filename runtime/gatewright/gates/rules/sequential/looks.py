"""How many rounds of trials a statistical gate runs before each look, and when it must stop.

The trials that it takes to tell a drop from no change grow with the inverse square of the drop.
So each size here is a number of trials in all for a drop of 1, and is a hundred times as large at
the default of 0.1. It is spread over the cases, however many there are.
"""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

_TRIALS_BETWEEN_LOOKS = 0.24
_MOST_TRIALS_TO_SCREEN = 6
_MOST_TRIALS_ALONE = 20
_MOST_PAIRS = 16
# However many cases there are, a test may take this many rounds.
_FEWEST_ROUNDS_ALLOWED = 10
# Later looks are further apart: by this share of the rounds so far.
_GROWTH = 0.15
# A re-run adds at least this share to the pairs that it continues, so it can undo a false alarm.
_GROWTH_ON_RERUN = 0.5


class Look(NamedTuple):
    """A point at which the test judges the trials so far."""

    # Those of earlier attempts included.
    rounds: int
    is_last: bool


class LookPlan:
    """The looks of a check in which each round has so many cases."""

    def __init__(self, drop_to_catch: float, case_count: int) -> None:
        self._rounds_per_unit = 1 / (drop_to_catch**2 * max(case_count, 1))
        self._step = self._rounds(_TRIALS_BETWEEN_LOOKS)
        self.most_rounds_to_screen = max(self._rounds(_MOST_TRIALS_TO_SCREEN), 2)
        self.most_rounds_alone = max(self._rounds(_MOST_TRIALS_ALONE), _FEWEST_ROUNDS_ALLOWED)
        self.most_rounds_of_pairs = max(self._rounds(_MOST_PAIRS), _FEWEST_ROUNDS_ALLOWED)

    def next_rounds(self, rounds: int) -> int:
        """Return the rounds of the look that follows one with so many."""
        return rounds + max(self._step, int(rounds * _GROWTH))

    def looks_in_pairs(self, carried: int, room: int) -> Iterator[Look]:
        """Yield the looks at pairs. `room` is the most new rounds that `max_trials` allows."""
        last = carried + min(self.most_rounds_of_pairs, room)
        rounds = max(self.next_rounds(carried), carried + int(carried * _GROWTH_ON_RERUN))
        while rounds < last:
            yield Look(rounds, is_last=False)
            rounds = self.next_rounds(rounds)
        yield Look(last, is_last=True)

    def _rounds(self, trials_for_drop_of_one: float) -> int:
        return ceil(round(trials_for_drop_of_one * self._rounds_per_unit, 6))
