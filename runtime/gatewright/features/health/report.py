"""Reports of `check` and `status`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from gatewright.features.health.concerns import Concern
from gatewright.features.health.status import GateStatus
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import STYLES, facts, line, table
from gatewright.output.text import excerpt, shown_path
from gatewright.spec.readiness import FindingSeverity

_MOST_OF_A_KIND = 20


def concern_lines(found: Sequence[Concern]) -> Iterator[Block]:
    seen: Counter[str] = Counter()
    for each in found:
        seen[each.code] += 1
        if seen[each.code] <= _MOST_OF_A_KIND:
            where = f"{shown_path(at.file)}:{at.line}: " if (at := each.location) else ""
            label = f"{each.severity}[{each.code}]", f"bold {STYLES.get(each.severity, '')}"
            yield line((where, "bold"), label, ": ", excerpt(each.message, 600))
            yield (line(("  = hint: ", "dim"), each.hint))
            yield Blank()
    for name, count in seen.items():
        if count > _MOST_OF_A_KIND:
            yield line(f"{count - _MOST_OF_A_KIND:,} more of {name}; --json lists them all")
    counts = Counter(each.severity for each in found)
    yield line(
        ", ".join(f"{counts[name]:,} {name}" for name in reversed(get_args(FindingSeverity)))
    )


def concern_json(each: Concern) -> dict[str, object]:
    at = each.location
    where = {"file": shown_path(at.file) if at else None, "line": at.line if at else None}
    told = {key: getattr(each, key) for key in ("code", "category", "severity", "message", "hint")}
    return told | where


def status_lines(found: Sequence[GateStatus], steps: Sequence[str]) -> Iterator[Block]:
    def last(each: GateStatus) -> str:
        if (run := each.last_run) is None:
            return "-"
        told = run.verdict or ("smoke" if run.smoke else figures.share(run.score))
        return told if run.is_current else f"{told} (outdated)"

    rows = [
        (
            e.id,
            e.baseline,
            f"{figures.share(e.summary.score)} ({e.source})" if e.summary else "-",
            last(e),
        )
        for e in found
    ]
    yield from table([("gate", "baseline", "score", "last run"), *rows], indent="")
    for each in (each for each in found if each.next_step):
        told = {
            "draft": each.unapproved,
            "stale": "; ".join(each.stale) or None,
            "surfaces": figures.drift(each.surfaces or None),
            "next": each.next_step,
        }
        yield Blank()
        yield (line((each.id, "bold")))
        yield from (facts(told.items()))
    if steps:
        yield Blank()
        yield (line(("For CI", "bold")))
        yield from (facts(("next", step) for step in steps))
    elif not any(each.next_step for each in found):
        yield Blank()
        yield (line("Nothing is left to do."))
