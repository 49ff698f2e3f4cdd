"""The findings of a gate, as reports show them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatewright.gates.verdict import Finding


_LABELS_BY_VERDICT = {"pass": "note", "inconclusive": "warning"}


def finding_label(finding: "Finding") -> str:
    """Return the word that stands before a finding: `fail`, `unknown`, `warning` or `note`."""
    return _LABELS_BY_VERDICT.get(finding.verdict, finding.verdict)
