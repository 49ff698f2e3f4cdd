"""Finding the few suspects that matter among many, by halving."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def smallest_group(suspects: Sequence[_T], mends: Callable[[Sequence[_T]], bool]) -> list[_T]:
    """Return a small group of the suspects that `mends`, given that all of them together do.

    Each member takes about log2(n) questions to find. Every group that is asked about keeps the
    order of `suspects`.
    """
    group: list[_T] = []
    candidates = list(suspects)
    while candidates and not (group and mends(group)):
        last = _last_needed(candidates, group, mends)
        group.insert(0, candidates[last])
        candidates = candidates[:last]
    # Files that only work as a pair can have led the search past a single culprit.
    return next(([suspect] for suspect in group if mends([suspect])), group)


def _last_needed(
    candidates: Sequence[_T], group: Sequence[_T], mends: Callable[[Sequence[_T]], bool]
) -> int:
    """Return the index that ends the shortest start of the candidates which completes the group."""

    def is_enough(last: int) -> bool:
        return mends([*candidates[: last + 1], *group])

    return bisect_left(range(len(candidates) - 1), True, key=is_enough)
