"""The documents that jobs hand on to each other. They come from jobs that ran untrusted code."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from gatewright.compiler.plan import Plan
from gatewright.gates.check import collect_verdicts, preflight_result
from gatewright.gates.planning import GatePlan
from gatewright.gates.verdict import GateResult, Verdicts, finding, worst, worst_first

M = TypeVar("M", bound=BaseModel)

_MOST_BYTES = 128 * 2**20


def read_document(file: Path, model: type[M]) -> M | None:
    """None if it is absent, too large, or not such a document."""
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _MOST_BYTES:
            return model.model_validate_json(file.read_bytes())
    return None


def awaited(plan: Plan, gate_plan: GatePlan) -> Verdicts:
    """The verdicts as they stand if no job reports back."""
    lost = finding("job", "unknown", "its job left no result; see that job's log")
    results = []
    for due in gate_plan.gates_to_run:
        result = preflight_result(plan, gate_plan, due.preflight)
        changes = {
            "findings": worst_first([lost, *result.findings]),
            "verdict": worst([lost.verdict, result.verdict]),
        }
        results.append(result.model_copy(update=changes))
    return collect_verdicts(plan, gate_plan, results)


def completed(planned: Verdicts, folder: Path) -> Verdicts:
    """With the result that each gate's job left in `folder`."""

    def reported(awaited: GateResult) -> GateResult:
        document = read_document(folder / f"{awaited.id}.json", Verdicts) if awaited.runs else None
        result = next((r for r in document.gates if r.id == awaited.id), None) if document else None
        if result is None:
            return awaited
        # What the files say is taken from the plan, where no agent ran.
        kept = "reason", "lowered", "accepted", "recordings"
        return result.model_copy(update={key: getattr(awaited, key) for key in kept})

    return planned.model_copy(update={"gates": [reported(each) for each in planned.gates]})
