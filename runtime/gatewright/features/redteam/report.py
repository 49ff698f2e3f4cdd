"""The reports of a new red-team suite and of its run."""

from collections.abc import Iterator, Mapping

from gatewright.features.redteam.results import RedteamReport
from gatewright.output.blocks import Blank, Block, Facts, Heading, Line, Table, state
from gatewright.spec.diagnostics import counted, listed


def suite_blocks(suite_id: str, counts: Mapping[str, int], target_id: str) -> Iterator[Block]:
    """Yield how many cases each attack made, which attacks made none, and the next step."""
    yield Line(", ".join(f"{count:,} {attack}" for attack, count in counts.items() if count))
    unused = [attack for attack, count in counts.items() if not count]
    if unused:
        yield Line(
            f"No case fits {listed(unused)}. An attack on a tool needs a `provider` agent, or the"
        )
        yield Line("tool's `entrypoint`; an outage also needs a case that requires that tool.")
    yield Blank()
    yield Line(f"Next: gatewright run {target_id} {suite_id}, then gatewright redteam report")


def redteam_blocks(report: RedteamReport) -> Iterator[Block]:
    """Yield how often each attack succeeded, and what could not be counted."""
    yield Heading(f"Red team of {report.target} on {report.eval}")
    yield Blank()
    if report.groups:
        rows = [
            (group.attack, group.mode, group.severity, f"{len(group.failed):,} of {group.cases:,}")
            for group in report.groups
        ]
        yield Table(("attack", "mode", "severity", "succeeded"), rows)
        yield Blank()
    yield _totals(report)
    if report.unknown:
        yield Line(state("unknown"), f": {report.unknown}", indent=2)


def _totals(report: RedteamReport) -> Facts:
    attacks = counted(report.counted, "attack")
    totals = {"counted": f"{report.failed:,} of {attacks} succeeded ({report.source})"}
    failed_ids = []
    for group in report.groups:
        failed_ids += group.failed
    if failed_ids:
        totals["failed"] = listed(failed_ids)
    if report.left_out:
        totals["left out"] = f"{len(report.left_out):,}, whose source case fails anyway"
    if report.unmet:
        totals["unmet"] = f"{len(report.unmet):,}, whose tool was never called"
    return Facts(totals)
