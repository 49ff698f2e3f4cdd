"""The list of installed packs."""

from collections.abc import Iterator, Sequence

from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import line, table
from gatewright.runtime.worker.packs import Pack


def pack_lines(packs: Sequence[Pack]) -> Iterator[Block]:
    if not packs:
        yield line("No pack is installed.")
    for pack in packs:
        level = "no API level" if pack.api_level is None else f"API level {pack.api_level}"
        state = "refused" if pack.refusal else level
        yield line((pack.name, "bold"), f" ({pack.package} {pack.version}, {state})")
        if pack.parts:
            yield from table([("kind", "name"), *((k, f"{pack.name}/{n}") for k, n in pack.parts)])
        yield Blank()


def pack_json(pack: Pack) -> dict[str, object]:
    return {
        "name": pack.name,
        "package": pack.package,
        "version": pack.version,
        "api_level": pack.api_level,
        "refused": pack.refusal.message if pack.refusal else None,
        "parts": [{"kind": kind, "name": f"{pack.name}/{name}"} for kind, name in pack.parts],
    }
