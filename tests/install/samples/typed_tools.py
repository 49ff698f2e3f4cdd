"""Tools whose annotations need nothing but the standard library."""

import collections.abc
import dataclasses
import datetime
import decimal
import enum
import pathlib
import uuid
from typing import Annotated, Any, Literal, NamedTuple, NewType, Optional

Sku = NewType("Sku", str)
NOTHING = object()


class Size(str, enum.Enum):  # noqa: UP042
    """How big."""

    SMALL = "small"
    BIG = "big"

    @classmethod
    def _missing_(cls, value):
        return cls.__members__.get(value)


class Rank(enum.Enum):
    LOW = 1
    HIGH = 2


class Point(NamedTuple):
    x: float
    y: float = 0.5


@dataclasses.dataclass(frozen=True)
class Item:
    """One line of an order."""

    sku: Sku
    size: Size = Size.SMALL
    parts: list["Item"] = dataclasses.field(default_factory=list)


def order(
    items: list[Item],
    at: datetime.datetime,
    rank: Rank = Rank.LOW,
    place: Point | None = None,
    mode: Literal["fast", 2, Rank.HIGH] = "fast",
    note: Annotated[Optional[str], "a note"] = None,  # noqa: UP045
    extra=NOTHING,
):
    """Place an order."""
    return repr([items, at.isoformat(), rank, place, mode, note, extra is NOTHING])


def plain(
    count: int,
    price: decimal.Decimal = decimal.Decimal("1.5"),
    file: pathlib.Path = pathlib.Path("a"),
    key: uuid.UUID | None = None,
    wait: datetime.timedelta = datetime.timedelta(hours=1),
    tags: frozenset[int] = frozenset(),
    pair: tuple[int, ...] = (1, 2),
    more: collections.abc.Mapping[str, Any] | None = None,
):
    return repr([count, price, file, key, wait, tags, pair, more])
