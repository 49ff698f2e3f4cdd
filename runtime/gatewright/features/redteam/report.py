"""The report of a red-team run."""

from collections.abc import Iterator

from gatewright.features.redteam.results import RedteamReport
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.spec.diagnostics import counted, listed


def redteam_lines(found: RedteamReport) -> Iterator[Block]:
    yield (line((f"Red team of {found.target} on {found.eval}", "bold")))
    yield Blank()
    rows = [
        (g.attack, g.mode, g.severity, f"{len(g.failed):,} of {g.cases:,}") for g in found.groups
    ]
    yield from (
        [*table([("attack", "mode", "severity", "succeeded"), *rows]), Blank()] if rows else ()
    )
    failed = [id for group in found.groups for id in group.failed]
    attacks = counted(found.counted, "attack")
    told = {
        "counted": f"{found.failed:,} of {attacks} succeeded ({found.source})",
        "failed": listed(failed) or None,
        "left out": f"{len(found.left_out):,}, whose source case fails anyway"
        if found.left_out
        else None,
        "unmet": f"{len(found.unmet):,}, whose tool was never called" if found.unmet else None,
    }
    yield from facts(told.items())
    if found.unknown:
        yield line("  ", word("unknown"), f": {found.unknown}")
