"""What can be known of a pack without importing it."""

from functools import cache
from typing import TYPE_CHECKING, Literal

from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import Code, closest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_ENTRY_POINT_GROUP = "gatewright.packs"


@cache
def installed_packs() -> dict[str, list["EntryPoint"]]:
    """Return the entry points of each pack, by name. There are several if packages share a name."""
    from importlib.metadata import entry_points

    packs: dict[str, list[EntryPoint]] = {}
    for entry_point in entry_points(group=_ENTRY_POINT_GROUP):
        packs.setdefault(entry_point.name, []).append(entry_point)
    return dict(sorted(packs.items()))


def pack_version(part: str, place: Place, problems: Problems) -> str:
    """Return the version of the pack that `pack/name` names. Report one that is not installed."""
    pack = part.partition("/")[0]
    entry_points = installed_packs().get(pack)
    if entry_points:
        distribution = entry_points[0].dist
        return distribution.version if distribution else ""

    hint = "install its package beside Gatewright, and add that to the Project's `ci.dependencies`"
    meant = closest(pack, installed_packs())
    if meant:
        hint = f"did you mean `{meant}`?"
    problems.error(Code.BAD_PACK, place, f"no pack `{pack}` is installed", hint)
    return ""


def pack_entrypoint(kind: Literal["scorer", "adapter", "attachment"], part: str) -> str:
    """Return what a worker is given in place of `module:function`, which never holds a `/`."""
    return f"{kind}:{part}"
