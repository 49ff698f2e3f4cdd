"""The documents that jobs hand on to each other. They come from jobs that ran untrusted code."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from gatewright.compiler.plan import Plan
from gatewright.gates.check import collect_verdicts, preflight_result
from gatewright.gates.planning import GatePlan
from gatewright.gates.verdict import GateResult, Verdicts, finding, worst, worst_first

DocumentT = TypeVar("DocumentT", bound=BaseModel)

_MOST_BYTES = 128 * 2**20
# What the files say of a gate is taken from the planning job, where no agent ran.
_FIELDS_FROM_THE_PLAN = ("reason", "lowered", "accepted", "recordings")


def read_document(file: Path, model: type[DocumentT]) -> DocumentT | None:
    """Return the document in a file, or None if that is absent, too large, or something else."""
    try:
        if not file.is_file() or file.stat().st_size > _MOST_BYTES:
            return None
        return model.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        return None


def pending_verdicts(plan: Plan, gate_plan: GatePlan) -> Verdicts:
    """Return the verdicts as they stand if no job reports back: no gate that is due has passed."""
    results = [
        _without_job_result(preflight_result(plan, gate_plan, planned.preflight))
        for planned in gate_plan.gates_to_run
    ]
    return collect_verdicts(plan, gate_plan, results)


def join_job_results(pending: Verdicts, folder: Path) -> Verdicts:
    """Return the verdicts with the result that each gate's job left in `folder`, if it did."""
    results = [_reported_result(result, folder) or result for result in pending.gates]
    return pending.model_copy(update={"gates": results})


def _without_job_result(result: GateResult) -> GateResult:
    no_result = finding("job", "unknown", "its job left no result; see that job's log")
    findings = worst_first([no_result, *result.findings])
    verdict = worst([no_result.verdict, result.verdict])
    return result.model_copy(update={"findings": findings, "verdict": verdict})


def _reported_result(pending: GateResult, folder: Path) -> GateResult | None:
    if not pending.runs:
        return None
    document = read_document(folder / f"{pending.id}.json", Verdicts)
    if document is None:
        return None
    for result in document.gates:
        if result.id == pending.id:
            from_the_plan = {name: getattr(pending, name) for name in _FIELDS_FROM_THE_PLAN}
            return result.model_copy(update=from_the_plan)
    return None
