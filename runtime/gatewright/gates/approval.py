"""The approval of an eval. It is tied to the eval's content, so any later edit voids it."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from gatewright.compiler.plan import Eval, Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.surfaces import content_fingerprint
from gatewright.spec.fingerprint import fingerprint

APPROVALS = "approvals"
State = Literal["approved", "draft", "edited"]


class Approval(Record):
    """A statement that an eval, exactly as it is, may decide a check."""

    format: Literal[1]
    eval: str
    fingerprint: str = Field(description="Of its cases, checks, splits and scorers' code.")
    cases: int


def approve(plan: Plan, eval: Eval) -> Path:
    """Write an approval of the eval as it is, and return its file."""
    file = approval_file(plan, eval)
    require_inside(file, plan.repository)
    approval = Approval(
        format=1, eval=eval.id, fingerprint=eval_fingerprint(eval), cases=len(eval.cases)
    )
    write_atomically(file, approval.model_dump_json(indent=2).encode() + b"\n")
    return file


def approval_state(plan: Plan, eval: Eval) -> State:
    """Return whether the eval is approved, was edited since, or has no readable approval."""
    try:
        approval = Approval.model_validate_json(approval_file(plan, eval).read_text("utf-8-sig"))
        is_unchanged = approval.fingerprint == eval_fingerprint(eval)
    except (OSError, ValueError):
        return "draft"
    return "approved" if is_unchanged else "edited"


def why_unapproved(plan: Plan, eval: Eval, is_required: bool = False) -> str | None:
    """Return why the eval may not decide a check, or None if it may.

    Approval is demanded only of a generated eval, or where a gate asks for it.
    """
    if not (eval.is_generated or is_required):
        return None
    state = approval_state(plan, eval)
    if state == "approved":
        return None
    problem = "is a draft" if state == "draft" else "was edited after its approval"
    return f"eval `{eval.id}` {problem}: review it, then run `gatewright evals approve {eval.id}`"


def approval_file(plan: Plan, eval: Eval) -> Path:
    """Return the file that holds the eval's approval, if it has one."""
    return plan.root / APPROVALS / f"{eval.id}.json"


def eval_fingerprint(eval: Eval) -> str:
    """Return a fingerprint of all that an approval covers."""
    cases = {case.id: [case.fingerprint, case.min_trials] for case in eval.cases}
    code = {metric: list(map(content_fingerprint, files)) for metric, files in eval.code.items()}
    splits = {name: sorted(ids) for name, ids in eval.splits.items()}
    return fingerprint([cases, eval.scoring, code, splits])
