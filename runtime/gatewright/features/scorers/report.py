"""Reports of scorers: their lints, and a judge's calibration."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gatewright.features.scorers.probing import Remark
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

if TYPE_CHECKING:
    from gatewright.features.scorers.calibration import Calibration


def remark_lines(remarks: Sequence[Remark], checked: str) -> Iterator[Block]:
    for each in remarks:
        yield line(
            (f"{each.subject}: ", "bold"), word(each.severity), ": ", excerpt(each.message, 600)
        )
    errors = sum(each.severity == "error" for each in remarks)
    yield line(
        f"{checked}: {counted(errors, 'error')}, {counted(len(remarks) - errors, 'warning')}"
    )


def calibration_lines(found: "Calibration") -> Iterator[Block]:
    def interval(ends: tuple[float, float]) -> str:
        return f"(95%: {ends[0]:.3f} to {ends[1]:.3f})"

    yield (line(("The judge against people's labels", "bold"), f" ({found.source})"))
    yield Blank()
    yield from table(
        [
            ("", "judge passes", "judge fails"),
            ("person passes", f"{found.true_passes:,}", f"{found.false_fails:,}"),
            ("person fails", f"{found.false_passes:,}", f"{found.true_fails:,}"),
        ]
    )
    yield Blank()
    kappa = "undefined: there is only one label"
    if found.kappa is not None and found.kappa_interval:
        kappa = f"{found.kappa:.3f} {interval(found.kappa_interval)}"
    agreed = f"{found.agreed:,} of {found.rows:,}, {found.agreement:.3f}"
    why = excerpt(next(iter(found.unknown.values()), ""))
    yield from facts(
        {
            "agreement": f"{agreed} {interval(found.agreement_interval)}",
            "kappa": kappa,
            "differ": listed(found.disagreements, 10) or None,
            "no label": counted(found.unlabelled, "row") if found.unlabelled else None,
            "unknown": f"{listed(found.unknown)}: {why}" if found.unknown else None,
        }.items()
    )
