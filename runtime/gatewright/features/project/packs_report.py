"""The report of `gatewright packs`."""

from collections.abc import Iterator

from gatewright.compiler.repository.interpreter import Interpreter
from gatewright.features.project.packs_listing import PackListing
from gatewright.output.blocks import Blank, Block, Line, Table, bold
from gatewright.runtime.interface.pack_api import API_LEVEL, API_LEVEL_MIN
from gatewright.runtime.setup.interpreter_check import describe
from gatewright.runtime.worker.parent.pack_tasks import ListedPack


def packs_blocks(listing: PackListing) -> Iterator[Block]:
    """Show each pack, where it is installed, and a table of what it adds."""
    if not listing.packs:
        yield Line("No pack is installed.")
    for pack, interpreter in listing.packs:
        yield Line(bold(pack.name), f" ({pack.package} {pack.version}, {_state_of(pack)})")
        yield Line(f"installed for {describe(interpreter)}")
        if pack.parts:
            yield Table(("kind", "name"), _qualified_parts(pack))
        yield Blank()


def packs_json(listing: PackListing) -> dict[str, object]:
    """Return the packs, and the API levels that a pack may have, as `--json` prints them."""
    return {
        "api_level": API_LEVEL,
        "api_level_min": API_LEVEL_MIN,
        "packs": [_pack_json(pack, interpreter) for pack, interpreter in listing.packs],
    }


def _state_of(pack: ListedPack) -> str:
    if pack.refusal:
        return "refused"
    if pack.api_level is None:
        return "no API level"
    return f"API level {pack.api_level}"


def _qualified_parts(pack: ListedPack) -> list[tuple[str, str]]:
    """Return the kind of each part, and the `pack/name` by which a manifest names it."""
    return [(kind, f"{pack.name}/{name}") for kind, name in pack.parts]


def _pack_json(pack: ListedPack, interpreter: Interpreter) -> dict[str, object]:
    return {
        "name": pack.name,
        "package": pack.package,
        "version": pack.version,
        "python": str(interpreter.executable),
        "api_level": pack.api_level,
        "refused": pack.refusal.message if pack.refusal else None,
        "parts": [{"kind": kind, "name": name} for kind, name in _qualified_parts(pack)],
    }
