"""The keys of the tasks that one worker has carried out, which may be one for every case."""

from array import array
from bisect import bisect_left
from heapq import merge

MOST_IN_SET = 8000


class SeenKeys:
    """A set of hashes. All but the latest are packed into an array, at a ninth of the memory."""

    def __init__(self) -> None:
        self._latest: set[int | None] = set()
        self._packed = array("q")

    def __contains__(self, key: int | None) -> bool:
        if key in self._latest:
            return True
        if key is None or not self._packed:
            return False
        place = bisect_left(self._packed, key)
        return place < len(self._packed) and self._packed[place] == key

    def add(self, key: int | None) -> bool:
        """Add a key, and return whether it was there already."""
        if key in self:
            return True
        self._latest.add(key)
        # The set grows with the array, so that all the packing takes linear time.
        if len(self._latest) > MOST_IN_SET + len(self._packed) // 8:
            hashes = sorted(each for each in self._latest if each is not None)
            self._packed = array("q", merge(self._packed, hashes))
            self._latest &= {None}
        return False
