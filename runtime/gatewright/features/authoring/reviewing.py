"""Gather what a person needs to review an eval, and what stands in the way of its approval."""

from dataclasses import dataclass

from gatewright.compiler.plan import Eval, Plan, Target
from gatewright.features.health.evals import eval_findings
from gatewright.features.reviews.answers import read_answers
from gatewright.features.reviews.checkpoints import (
    Checkpoint,
    eval_checkpoints,
    unanswered_checkpoints,
)
from gatewright.gates.approval import approval_state
from gatewright.spec.diagnostics import Diagnostic


@dataclass(frozen=True)
class EvalReview:
    """An eval as `evals review` shows it."""

    eval: Eval
    # Whether it is a draft, approved, or edited since its approval.
    state: str
    weaknesses: list[Diagnostic]
    checkpoints: list[Checkpoint]


def review_eval(plan: Plan, eval: Eval) -> EvalReview:
    """Return the eval's state of approval, its weaknesses and its open checkpoints."""
    return EvalReview(
        eval=eval,
        state=approval_state(plan, eval),
        checkpoints=unanswered_checkpoints(plan, eval_checkpoints(plan, eval.id)),
        weaknesses=list(eval_findings(gated_target(plan, eval.id), eval)),
    )


def reasons_not_to_approve(plan: Plan, eval: Eval) -> list[str]:
    """Return what must be mended before the eval can be approved."""
    weaknesses = eval_findings(None, eval)
    reasons = [weakness.message for weakness in weaknesses if weakness.severity == "error"]
    if any(answer.checkpoint.startswith(f"eval/{eval.id}/") for answer in read_answers(plan)):
        reasons.append("some answers are not applied yet: run `gatewright human-review apply`")
    return reasons


def gated_target(plan: Plan, eval_id: str) -> Target | None:
    """Return the target of the first gate that uses the eval."""
    for gate in plan.gates.values():
        if gate.eval.id == eval_id:
            return gate.target
    return None
