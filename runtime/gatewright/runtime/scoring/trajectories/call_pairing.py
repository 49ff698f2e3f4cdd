"""The one-to-one pairing of expected calls with actual ones.

A few calls are paired from a table that compares each with each. For many, that table would take
too long, so the calls that are as expected are paired first, and only the rest need a table. Both
ways find as many acceptable pairs as there can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from gatewright.runtime.interface.trajectory import ActualCall
from gatewright.runtime.matching.pairing import WeightTable, best_pairs, ordered_pairs
from gatewright.runtime.scoring.trajectories.call_index import CallIndex
from gatewright.runtime.scoring.trajectories.call_matcher import CallMatcher

# The position of an actual call, by that of the expected call that it is paired with.
Pairs = dict[int, int]

_LARGEST_TABLE = 2500
# How many calls are tried for an expected one by a guess from its values.
_MOST_GUESSES = 4


@dataclass(frozen=True)
class CallPairing:
    """Two lists of calls. A row is the position of an expected one, a column of an actual one."""

    matchers: Sequence[CallMatcher]
    calls: Sequence[ActualCall]

    def in_any_order(self) -> Pairs:
        """Return the best pairs, where the order of the calls does not matter."""
        rows = range(len(self.matchers))
        columns = range(len(self.calls))
        if _is_small(rows, columns):
            return self._from_table(rows, columns)

        index = CallIndex(self.calls)
        pairs = self._acceptable_pairs(index)
        rows_left = [row for row in rows if row not in pairs]
        columns_left = [column for column in columns if column not in index.taken]
        if not (rows_left and columns_left):
            return pairs
        if self._could_swap(pairs, rows_left, index):
            return self._from_table(rows, columns)
        if _is_small(rows_left, columns_left):
            return pairs | self._from_table(rows_left, columns_left)
        return pairs | self._near_misses(rows_left, index)

    def in_order(self) -> Pairs:
        """Return the best pairs in which both lists keep their order."""
        rows = range(len(self.matchers))
        columns = range(len(self.calls))
        if _is_small(rows, columns):
            return dict(ordered_pairs(self._weights(rows, columns)))

        pairs = self._acceptable_subsequence()
        if len(pairs) == len(rows):
            return pairs
        pairs = self._acceptable_ends()
        rows_left = [row for row in rows if row not in pairs]
        columns_left = sorted(set(columns) - set(pairs.values()))
        for row, column in ordered_pairs(self._weights(rows_left, columns_left)):
            pairs[rows_left[row]] = columns_left[column]
        return pairs

    def _acceptable_pairs(self, index: CallIndex) -> Pairs:
        """Give each expected call a free one that it accepts. The most demanding choose first."""
        rows = range(len(self.matchers))
        pairs = {}
        for row in sorted(rows, key=lambda row: -len(self.matchers[row].likely_clues)):
            matcher = self.matchers[row]
            guesses = islice(index.free_with_rarest(matcher.likely_clues), _MOST_GUESSES)
            candidates = chain(guesses, index.free_with_all(matcher.required_clues))
            column = next((column for column in candidates if self._accepts(row, column)), None)
            if column is not None:
                pairs[row] = column
                index.taken.add(column)
        return pairs

    def _could_swap(self, pairs: Pairs, rows_left: Sequence[int], index: CallIndex) -> bool:
        """Return whether an unpaired call accepts one that went to a call with other demands."""
        owners = {column: self.matchers[row].expected for row, column in pairs.items()}
        distinct_rows = {repr(self.matchers[row].expected): row for row in rows_left}
        for spelling, row in distinct_rows.items():
            for column in index.with_all(self.matchers[row].required_clues):
                has_other_owner = column in owners and repr(owners[column]) != spelling
                if has_other_owner and self._accepts(row, column):
                    return True
        return False

    def _near_misses(self, rows: Sequence[int], index: CallIndex) -> Pairs:
        """Pair each expected call with the nearest of a few free ones that share a rare value."""
        pairs: Pairs = {}
        for row in rows:
            guesses = index.free_with_rarest(self.matchers[row].likely_clues)
            nearest = self._from_table([row], list(islice(guesses, _MOST_GUESSES)))
            index.taken.update(nearest.values())
            pairs |= nearest
        return pairs

    def _acceptable_subsequence(self) -> Pairs:
        """Give each expected call in turn the next one that it accepts, for as long as one does."""
        pairs: Pairs = {}
        for column in range(len(self.calls)):
            row = len(pairs)
            if row < len(self.matchers) and self._accepts(row, column):
                pairs[row] = column
        return pairs

    def _acceptable_ends(self) -> Pairs:
        """Pair the calls that are as expected at the start of both lists, and at their end."""
        shorter = min(len(self.matchers), len(self.calls))
        pairs = {}
        for position in range(shorter):
            if not self._accepts(position, position):
                break
            pairs[position] = position
        for distance in range(1, shorter - len(pairs) + 1):
            row = len(self.matchers) - distance
            column = len(self.calls) - distance
            if not self._accepts(row, column):
                break
            pairs[row] = column
        return pairs

    def _accepts(self, row: int, column: int) -> bool:
        similarity = self.matchers[row].compare(self.calls[column])
        return similarity is not None and not similarity.differences

    def _from_table(self, rows: Sequence[int], columns: Sequence[int]) -> Pairs:
        best = best_pairs(self._weights(rows, columns))
        return {rows[row]: columns[column] for row, column in best}

    def _weights(self, rows: Sequence[int], columns: Sequence[int]) -> WeightTable:
        weights = []
        for row in rows:
            results = [self.matchers[row].compare(self.calls[column]) for column in columns]
            weights.append([result.pairing_weight if result else 0 for result in results])
        return weights


def _is_small(rows: Sequence[int], columns: Sequence[int]) -> bool:
    return len(rows) * len(columns) <= _LARGEST_TABLE
