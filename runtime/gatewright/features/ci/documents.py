"""The documents that jobs hand on to each other. They come from jobs that ran untrusted code."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from gatewright.gates.verdict import GateResult, Verdicts

DocumentT = TypeVar("DocumentT", bound=BaseModel)

_MOST_BYTES = 128 * 2**20
# What the files say of a gate is taken from the planning job, where no agent ran.
_FIELDS_FROM_THE_PLAN = ("reason", "lowered", "accepted", "lowered_results", "recordings")


def read_document(file: Path, model: type[DocumentT]) -> DocumentT | None:
    """Return the document in a file, or None if that is absent, too large, or something else."""
    try:
        if not file.is_file() or file.stat().st_size > _MOST_BYTES:
            return None
        return model.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        return None


def join_job_results(pending: Verdicts, folder: Path) -> Verdicts:
    """Return the verdicts with the result that each gate's job left in `folder`, if it did."""
    results = [_reported_result(result, folder) or result for result in pending.gates]
    return pending.model_copy(update={"gates": results})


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
