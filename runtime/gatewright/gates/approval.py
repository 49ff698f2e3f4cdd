"""The approval of an eval. It is of the content, so any later edit voids it."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from gatewright.compiler.plan import Eval, Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.runtime.records.surfaces import content_fingerprint
from gatewright.runtime.records.trial import Record
from gatewright.spec.fingerprint import fingerprint

APPROVALS = "approvals"
State = Literal["approved", "draft", "edited"]


class Approval(Record):
    """A statement that an eval, exactly as it is, may decide a check."""

    format: Literal[1]
    eval: str
    fingerprint: str = Field(description="Of its cases, checks, splits and scorers' code.")
    cases: int


def eval_fingerprint(eval: Eval) -> str:
    cases = {case.id: [case.fingerprint, case.min_trials] for case in eval.cases}
    code = {name: [*map(content_fingerprint, files)] for name, files in eval.code.items()}
    splits = {name: sorted(ids) for name, ids in eval.splits.items()}
    return fingerprint([cases, eval.scoring, code, splits])


def approval_file(plan: Plan, eval: Eval) -> Path:
    return plan.root / APPROVALS / f"{eval.id}.json"


def approval_state(plan: Plan, eval: Eval) -> State:
    with suppress(OSError, ValueError):
        held = Approval.model_validate_json(approval_file(plan, eval).read_text("utf-8-sig"))
        return "approved" if held.fingerprint == eval_fingerprint(eval) else "edited"
    return "draft"


def why_unapproved(plan: Plan, eval: Eval, is_required: bool = False) -> str | None:
    """Approval is demanded only of a generated eval, or where a gate asks for it."""
    if (
        not (eval.is_generated or is_required)
        or (state := approval_state(plan, eval)) == "approved"
    ):
        return None
    how = "is a draft" if state == "draft" else "was edited after its approval"
    return f"eval `{eval.id}` {how}: review it, then run `gatewright evals approve {eval.id}`"


def approve(plan: Plan, eval: Eval) -> Path:
    require_inside(file := approval_file(plan, eval), plan.repository)
    mark = eval_fingerprint(eval)
    approval = Approval(format=1, eval=eval.id, fingerprint=mark, cases=len(eval.cases))
    write_atomically(file, approval.model_dump_json(indent=2).encode() + b"\n")
    return file
