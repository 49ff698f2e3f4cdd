"""What `promote` and the `assurance` commands print."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.features.baselines.report import baseline_diff_blocks
from gatewright.features.release.assurance import Assurance
from gatewright.features.release.promotion import Promotion
from gatewright.output.blocks import Blank, Block, Facts, Heading, Line, Table, state
from gatewright.output.text import excerpt, shown_path

_REFUSAL_CHARACTERS = 1000
_DETAIL_CHARACTERS = 200


def promotion_blocks(promotion: Promotion) -> Iterator[Block]:
    """Yield how the baseline changed, or why the run was refused."""
    if promotion.baseline:
        yield from baseline_diff_blocks(promotion.baseline)
        return
    yield Heading(f"Run {promotion.run} is not promoted")
    yield Blank()
    for refusal in promotion.refusals:
        message = excerpt(refusal.message, _REFUSAL_CHARACTERS)
        yield Line(state(refusal.verdict), ": ", message, indent=2)


def assurance_blocks(pack: Assurance, folder: Path) -> Iterator[Block]:
    """Yield a pack's controls, risks and next actions, and the folder that it was written to."""
    yield Heading(f"Assurance of {pack.target}: ", state(pack.readiness))
    yield Blank()
    rows = [
        (control.id, control.readiness, excerpt(control.detail, _DETAIL_CHARACTERS))
        for control in pack.controls
    ]
    yield Table(("control", "state", ""), rows)
    yield Blank()
    yield Facts({"risks": pack.residual_risks, "next": pack.next_actions})
    yield Blank()
    yield Line(pack.notice, indent=2)
    yield Blank()
    yield Line(f"wrote {shown_path(folder)}")


def verification_blocks(faults: Sequence[str], not_checked: Sequence[str]) -> Iterator[Block]:
    """Yield each fault of a pack, what was taken on trust, and the conclusion."""
    for fault in faults:
        yield Line(state("fail"), ": ", fault)
    for caveat in not_checked:
        yield Line(state("warning"), ": ", caveat)
    if faults:
        yield Line("The pack is not as it was written.")
    else:
        yield Line("The pack is as it was written.")
