"""The report for people that an evidence pack holds, as `assurance.md`."""

from collections.abc import Iterator, Sequence

from gatewright.features.redteam.results import RedteamReport
from gatewright.features.release.assurance import Assurance, BaselineComparison, ExposedSurface
from gatewright.output import figures
from gatewright.output.blocks import Block, Bullets, Heading, Line, Span, Table, bold, code, trusted

_MOST_REGRESSED_CASES = 50


def pack_report(pack: Assurance) -> Iterator[Block]:
    """Yield the whole report, to be rendered as Markdown."""
    yield Heading("Assurance of ", code(pack.target), trusted(f": {pack.readiness}"), level=1)
    yield Line(trusted(pack.notice))
    yield _overview(pack)

    yield Heading("Controls")
    rows = [
        (trusted(control.id), trusted(control.readiness), control.detail)
        for control in pack.controls
    ]
    yield Table(("Control", "State", "Evidence"), rows)

    yield Heading("Against the baseline")
    yield from _comparison_blocks(pack.comparison)

    yield Heading("Red team")
    yield from _redteam_blocks(pack.redteam)

    yield Heading("Surfaces exposed")
    yield _surfaces_table(pack.surfaces)

    yield Heading("Residual risks")
    yield Bullets(pack.residual_risks)

    yield Heading("Next actions")
    yield Bullets(pack.next_actions) if pack.next_actions else Line("None.")

    yield Heading("Evidence")
    files = [(trusted(name), code(checksum)) for name, checksum in pack.files.items()]
    yield Table(("File", "SHA-256"), files)
    yield Line("To verify it, run `gatewright assurance verify` on this folder.")


def _overview(pack: Assurance) -> Bullets:
    run = Line(
        bold("Run: "),
        code(pack.run),
        trusted(", of "),
        code(pack.target),
        " on ",
        code(pack.eval),
        trusted(f" ({pack.source})"),
    )
    uncommitted = " and uncommitted changes" if pack.uncommitted_changes else ""
    commit = Line(bold("Commit: "), code(pack.commit or "none"), uncommitted)
    score = f"{figures.describe_score(pack.summary)}; {figures.describe_coverage(pack.summary)}"
    return Bullets([run, commit, Line(bold("Score: "), trusted(score))])


def _comparison_blocks(comparison: BaselineComparison | None) -> Iterator[Block]:
    if comparison is None:
        yield Line("There is none.")
        return
    yield Line(
        "Against ",
        code(comparison.against),
        trusted(f": {comparison.verdict}. Regressed: "),
        *_case_names(comparison.regressed[:_MOST_REGRESSED_CASES]),
        trusted("."),
    )
    rows = [
        (trusted(difference.measure), trusted(figures.describe_difference(difference)))
        for difference in comparison.differences
        if difference.change is not None
    ]
    yield Table(("Measure", "Before → after"), rows)


def _case_names(case_ids: Sequence[str]) -> list[Span]:
    """Return the ids as code, with commas between them."""
    if not case_ids:
        return [trusted("none")]
    spans = [code(case_ids[0])]
    for case_id in case_ids[1:]:
        spans += [trusted(", "), code(case_id)]
    return spans


def _redteam_blocks(report: RedteamReport | None) -> Iterator[Block]:
    if report is None:
        yield Line("There is no run.")
        return
    outcome = f", {report.failed:,} of {report.counted:,} attacks succeeded."
    yield Line("In run ", code(report.run), trusted(outcome))
    rows = [
        (code(group.attack), code(group.severity), f"{len(group.failed):,} of {group.cases:,}")
        for group in report.groups
    ]
    yield Table(("Attack", "Severity", "Succeeded"), rows)


def _surfaces_table(surfaces: Sequence[ExposedSurface]) -> Table:
    rows = []
    for surface in surfaces:
        changed = "yes" if surface.changed else ""
        calls = "" if surface.calls is None else f"{surface.calls:,}"
        rows.append((code(surface.surface), code(surface.fingerprint), changed, calls))
    return Table(("Surface", "Fingerprint", "Changed", "Calls"), rows)
