"""The report of `gatewright packs`."""

from collections.abc import Iterator, Sequence

from gatewright.output.blocks import Blank, Block, Line, Table, bold
from gatewright.runtime.interface.pack_api import API_LEVEL, API_LEVEL_MIN
from gatewright.runtime.worker.packs import Pack


def packs_blocks(packs: Sequence[Pack]) -> Iterator[Block]:
    """Show each pack, with a table of what it adds."""
    if not packs:
        yield Line("No pack is installed.")
    for pack in packs:
        yield Line(bold(pack.name), f" ({pack.package} {pack.version}, {_state_of(pack)})")
        if pack.parts:
            yield Table(("kind", "name"), _qualified_parts(pack))
        yield Blank()


def packs_json(packs: Sequence[Pack]) -> dict[str, object]:
    """Return the packs, and the API levels that a pack may have, as `--json` prints them."""
    return {
        "api_level": API_LEVEL,
        "api_level_min": API_LEVEL_MIN,
        "packs": [_pack_json(pack) for pack in packs],
    }


def _state_of(pack: Pack) -> str:
    if pack.refusal:
        return "refused"
    if pack.api_level is None:
        return "no API level"
    return f"API level {pack.api_level}"


def _qualified_parts(pack: Pack) -> list[tuple[str, str]]:
    """Return the kind of each part, and the `pack/name` by which a manifest names it."""
    return [(kind, f"{pack.name}/{name}") for kind, name in pack.parts]


def _pack_json(pack: Pack) -> dict[str, object]:
    return {
        "name": pack.name,
        "package": pack.package,
        "version": pack.version,
        "api_level": pack.api_level,
        "refused": pack.refusal.message if pack.refusal else None,
        "parts": [{"kind": kind, "name": name} for kind, name in _qualified_parts(pack)],
    }
