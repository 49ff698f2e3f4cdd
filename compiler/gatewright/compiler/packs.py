"""What can be known of a pack without importing it."""

from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from gatewright.compiler.repository.installed import InstalledPackages, gatewright_packages
from gatewright.spec.packs import packs_on

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class FoundPack(NamedTuple):
    """The copy of a pack that the code of one environment gets."""

    version: str
    # Whether that environment lacks it, so that it is the copy beside Gatewright.
    is_lent: bool


@cache
def installed_packs(packages: InstalledPackages) -> dict[str, list["EntryPoint"]]:
    """Return the entry points of each pack among these packages, by name."""
    return packs_on(packages.folders)


def find_pack(part: str, packages: InstalledPackages) -> FoundPack | None:
    """Return the pack of `pack/name` among these packages, or else the one beside Gatewright."""
    for place in (packages, gatewright_packages()):
        entry_points = installed_packs(place).get(pack_name(part))
        if entry_points:
            distribution = entry_points[0].dist
            version = distribution.version if distribution else ""
            return FoundPack(version, is_lent=place is not packages)
    return None


def pack_name(part: str) -> str:
    """Return the pack that `pack/name`, or a worker's `kind:pack/name`, belongs to."""
    return part.partition("/")[0].rpartition(":")[2]


def pack_entrypoint(kind: Literal["scorer", "adapter", "attachment"], part: str) -> str:
    """Return what a worker is given in place of `module:function`, which never holds a `/`."""
    return f"{kind}:{part}"
