"""The findings on regressions and gains that deterministic and statistical gates share."""

from collections.abc import Sequence

from gatewright.gates.rules.judgement import Judgement
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.gate import GateManifest


def report_regressed(rules: GateManifest, case_ids: Sequence[str], judgement: Judgement) -> None:
    """Mark the cases as regressed, and hold their number to `max_regressed_cases`."""
    if not case_ids:
        return
    for case_id in case_ids:
        judgement.changes[case_id] = "regressed"
    most = rules.max_regressed_cases
    allowed = f" ({most} allowed)" if most else ""
    message = f"{counted(len(case_ids), 'case')} regressed{allowed}: {listed(case_ids)}"
    judgement.add("max_regressed_cases", "fail" if len(case_ids) > most else "pass", message)


def report_gain(rules: GateManifest, gain: str, judgement: Judgement) -> None:
    """Add the advice to protect a gain by refreshing the baseline."""
    advice = f"refresh the baseline to keep the gain, with `gatewright baseline update {rules.id}`"
    judgement.add("gain", "pass", f"{gain}: {advice}")
