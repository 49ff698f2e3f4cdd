"""The report of a judge's calibration."""

from collections.abc import Iterator

from gatewright.features.scorers.agreement import Calibration
from gatewright.output.blocks import Blank, Block, Facts, Heading, Span, Table
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

_MOST_DISAGREEMENTS_LISTED = 10


def calibration_blocks(calibration: Calibration) -> Iterator[Block]:
    """Show the judge's verdicts against people's labels, and how well the two agree."""
    yield Heading("The judge against people's labels", Span(f" ({calibration.source})"))
    yield Blank()
    rows = [
        ("person passes", f"{calibration.true_passes:,}", f"{calibration.false_fails:,}"),
        ("person fails", f"{calibration.false_passes:,}", f"{calibration.true_fails:,}"),
    ]
    yield Table(("", "judge passes", "judge fails"), rows)
    yield Blank()
    yield Facts(
        {
            "agreement": _agreement_text(calibration),
            "kappa": _kappa_text(calibration),
            "differ": listed(calibration.disagreements, _MOST_DISAGREEMENTS_LISTED) or None,
            "no label": counted(calibration.unlabelled, "row") if calibration.unlabelled else None,
            "unknown": _unknown_text(calibration),
        }
    )


def _agreement_text(calibration: Calibration) -> str:
    share = _with_interval(calibration.agreement, calibration.agreement_interval)
    return f"{calibration.agreed:,} of {calibration.rows:,}, {share}"


def _kappa_text(calibration: Calibration) -> str:
    if calibration.kappa is None or calibration.kappa_interval is None:
        return "undefined: there is only one label"
    return _with_interval(calibration.kappa, calibration.kappa_interval)


def _unknown_text(calibration: Calibration) -> str | None:
    if not calibration.unknown:
        return None
    first_reason = next(iter(calibration.unknown.values()))
    return f"{listed(calibration.unknown)}: {excerpt(first_reason)}"


def _with_interval(value: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{value:.3f} (95%: {low:.3f} to {high:.3f})"
