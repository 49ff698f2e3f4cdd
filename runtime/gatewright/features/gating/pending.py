"""The verdicts of a check that has been planned, and has not yet run."""

from gatewright.compiler.plan import Plan
from gatewright.gates.check import collect_verdicts, preflight_result
from gatewright.gates.planning import GatePlan
from gatewright.gates.verdict import GateResult, Verdicts, finding, worst, worst_first


def pending_verdicts(plan: Plan, gate_plan: GatePlan, why_unknown: str) -> Verdicts:
    """Return the verdicts as they stand if no gate reports back: none that is due has passed."""
    results = [
        _without_result(preflight_result(plan, gate_plan, planned.preflight), why_unknown)
        for planned in gate_plan.gates_to_run
    ]
    return collect_verdicts(plan, gate_plan, results)


def _without_result(result: GateResult, why_unknown: str) -> GateResult:
    no_result = finding("job", "unknown", why_unknown)
    findings = worst_first([no_result, *result.findings])
    verdict = worst([no_result.verdict, result.verdict])
    return result.model_copy(update={"findings": findings, "verdict": verdict})
