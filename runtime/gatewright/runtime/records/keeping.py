"""Hold the small records of very many trials and cases in bounded memory."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from gatewright.spec.spill import Address, read_spilled, spill

# A named tuple, which never changes.
_RecordT = TypeVar("_RecordT", bound=tuple[Any, ...])

MOST_DIFFERENT = 20_000


class Keeper(Generic[_RecordT]):
    """Keeps equal records once. When it has many that differ, further ones go to the spill file."""

    def __init__(self) -> None:
        self._shared: dict[_RecordT, _RecordT] = {}
        self._in_memory = 0

    def keep(self, record: _RecordT) -> _RecordT | int:
        """Return what to hold in the record's place, which `records` turns back into it."""
        try:
            equal = self._shared.get(record)
        except TypeError:
            # It holds a mapping, and cannot be shared.
            return self._keep_new(record)
        if equal is not None:
            return equal
        if self._in_memory < MOST_DIFFERENT:
            self._shared[record] = record
        return self._keep_new(record)

    def records(self, kept: Iterable[_RecordT | int]) -> list[_RecordT]:
        """Return the records for what `keep` gave."""
        return [read_spilled(Address(each)) if isinstance(each, int) else each for each in kept]

    def _keep_new(self, record: _RecordT) -> _RecordT | int:
        if self._in_memory < MOST_DIFFERENT:
            self._in_memory += 1
            return record
        address = spill(record)
        return record if address is None else address


class RecordsByCase(Mapping[str, tuple[_RecordT, ...]]):
    """Some records for each case, in the order in which they were added."""

    def __init__(self, keeper: Keeper[_RecordT]) -> None:
        self._keeper = keeper
        # A tuple takes less memory than a list, and an empty one none.
        self._kept: dict[str, tuple[_RecordT | int, ...]] = {}

    def add(self, case_id: str, records: Iterable[_RecordT]) -> None:
        """Add records to those of a case."""
        self._kept[case_id] = self._kept.get(case_id, ()) + tuple(map(self._keeper.keep, records))

    def add_all(self, other: "RecordsByCase[_RecordT]") -> None:
        """Add the records of another such mapping, which has the same keeper."""
        for case_id, kept in other._kept.items():
            self._kept[case_id] = self._kept.get(case_id, ()) + kept

    def count(self, case_id: str) -> int:
        """Return how many records a case has, without reading them."""
        return len(self._kept[case_id])

    def __getitem__(self, case_id: str) -> tuple[_RecordT, ...]:
        return tuple(self._keeper.records(self._kept[case_id]))

    def __contains__(self, case_id: object) -> bool:
        return case_id in self._kept

    def __iter__(self) -> Iterator[str]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)


class Spillable:
    """The base of a dataclass with slots, whose large fields may wait in the spill file.

    Such fields read as ever, but give a copy.
    """

    __slots__ = ("_address",)
    spilled_fields: ClassVar[tuple[str, ...]]
    # How many records of the class have asked to be spilled.
    _asked: ClassVar[int] = 0

    def spill_if_many(self, most_in_memory: int) -> None:
        """Move the large fields out of memory, unless this is among the first records to ask."""
        type(self)._asked += 1
        if self._asked <= most_in_memory or hasattr(self, "_address"):
            return
        address = spill({name: getattr(self, name) for name in self.spilled_fields})
        if address is None:
            return
        # The dataclass may be frozen.
        object.__setattr__(self, "_address", address)
        for name in self.spilled_fields:
            object.__delattr__(self, name)

    # A type checker would allow any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in self.spilled_fields:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return _read_fields(self._address)[name]


# A record's fields are mostly read one after the other.
_read_fields = lru_cache(maxsize=16)(read_spilled)
