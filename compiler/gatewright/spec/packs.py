"""How a package declares a pack. Workers read this too, so it needs the standard library only."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_ENTRY_POINT_GROUP = "gatewright.packs"


def packs_on(import_path: Iterable[object]) -> dict[str, list["EntryPoint"]]:
    """Return the entry points of each pack, by name. There are several if packages share a name."""
    from importlib.metadata import distributions

    packs: dict[str, list[EntryPoint]] = {}
    for distribution in distributions(path=[str(folder) for folder in import_path]):
        for entry_point in distribution.entry_points.select(group=_ENTRY_POINT_GROUP):
            rivals = packs.setdefault(entry_point.name, [])
            # Of two copies of one package, Python takes the first.
            if not any(rival.dist and rival.dist.name == distribution.name for rival in rivals):
                rivals.append(entry_point)
    return dict(sorted(packs.items()))
