"""The findings of a gate, as reports show them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatewright.gates.verdict import Finding


def finding_label(finding: "Finding", blocks: bool) -> str:
    """Return the word that stands before a finding. `blocks` says if its gate stops the merge."""
    if finding.verdict == "inconclusive" and not blocks:
        return "warning"
    return "note" if finding.verdict == "pass" else finding.verdict
