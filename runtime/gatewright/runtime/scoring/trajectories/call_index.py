"""An index of a trajectory's calls by the values in their arguments."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence

from gatewright.runtime.interface.trajectory import ActualCall
from gatewright.runtime.scoring.trajectories.call_matcher import Clue, clues_of


class CallIndex:
    """Finds the positions of calls by their clues, and keeps track of which are taken."""

    def __init__(self, calls: Sequence[ActualCall]) -> None:
        self._clues = [clues_of(call) for call in calls]
        self._positions: dict[Clue, list[int]] = defaultdict(list)
        for position, clues in enumerate(self._clues):
            for clue in clues:
                self._positions[clue].append(position)
        # The same lists, from whose fronts the calls that are taken get dropped.
        self._queues = {clue: deque(positions) for clue, positions in self._positions.items()}
        self.taken: set[int] = set()

    def with_all(self, clues: set[Clue]) -> Iterator[int]:
        """Yield each call that has all the clues, taken or not."""
        rarest = min((self._positions.get(clue, []) for clue in clues), key=len)
        return (position for position in rarest if clues <= self._clues[position])

    def free_with_all(self, clues: set[Clue]) -> Iterator[int]:
        """Yield each call that has all the clues and is not taken."""
        for position in min(map(self._queue, clues), key=len):
            if position not in self.taken and clues <= self._clues[position]:
                yield position

    def free_with_rarest(self, clues: Collection[Clue]) -> Iterator[int]:
        """Yield the calls that are not taken, and have the rarest clue that any of them has."""
        # Sorted, so that a tie does not depend on the order of a set.
        queues = [self._queue(clue) for clue in sorted(clues, key=repr)]
        rarest: deque[int] = min(filter(None, queues), key=len, default=deque())
        return (position for position in rarest if position not in self.taken)

    def _queue(self, clue: Clue) -> deque[int]:
        queue = self._queues.get(clue, deque())
        while queue and queue[0] in self.taken:
            queue.popleft()
        return queue
