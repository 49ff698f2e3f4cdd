"""What can be known of a pack without importing it."""

from functools import cache
from typing import TYPE_CHECKING, Literal

from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import Code, closest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "gatewright.packs"


@cache
def installed_packs() -> dict[str, list["EntryPoint"]]:
    """A name has several only where two packages claim it."""
    from importlib.metadata import entry_points

    found: dict[str, list[EntryPoint]] = {}
    for each in entry_points(group=GROUP):
        found.setdefault(each.name, []).append(each)
    return dict(sorted(found.items()))


def pack_version(part: str, place: Place, problems: Problems) -> str:
    """Of the pack that `pack/name` names."""
    pack = part.partition("/")[0]
    if entries := installed_packs().get(pack):
        return entries[0].dist.version if entries[0].dist else ""
    near = closest(pack, installed_packs())
    hint = "install its package beside Gatewright, and add that to the Project's `ci.dependencies`"
    hint = f"did you mean `{near}`?" if near else hint
    problems.error(Code.BAD_PACK, place, f"no pack `{pack}` is installed", hint)
    return ""


def pack_entrypoint(kind: Literal["scorer", "adapter", "attachment"], part: str) -> str:
    """What a worker is given in place of `module:function`. Only these have a `/`."""
    return f"{kind}:{part}"
