"""The `human-review` commands, which gather the checkpoints of briefs, evals and runs."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.drafting import DryRun
from gatewright.commands.options import Json, open_project
from gatewright.commands.result import CommandResult
from gatewright.output.blocks import Blank, Line
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest, counted

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan
    from gatewright.features.reviews.checkpoints import Checkpoint
    from gatewright.spec.brief import Decision


def list_(json: Json = False) -> CommandResult:
    """List the checkpoints that nobody has answered."""
    from gatewright.features.reviews.checkpoints import unanswered_checkpoints
    from gatewright.features.reviews.report import checkpoint_blocks

    plan = open_project()
    checkpoints = unanswered_checkpoints(plan, _all_checkpoints(plan))
    count = Line(f"{counted(len(checkpoints), 'checkpoint')} open")
    return CommandResult(
        blocks=[count, *checkpoint_blocks(checkpoints)],
        document={"checkpoints": [checkpoint.model_dump() for checkpoint in checkpoints]},
    )


def answer(
    checkpoint: Annotated[str, Argument(metavar="CHECKPOINT", help="Its id.")],
    decision: Annotated[
        Literal["approve", "reject"] | None, Option(help="For a case, `reject` leaves it out.")
    ] = None,
    guidance: Annotated[
        str | None, Option(metavar="TEXT", help="A short preference. Not an ideal answer.")
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Record a decision or short guidance."""
    from gatewright.features.reviews.answers import record_answer
    from gatewright.spec.brief import HumanReview

    guidance = _checked_guidance(checkpoint, decision, guidance or "")
    plan = open_project()
    _require_checkpoint(plan, checkpoint)
    review = HumanReview(checkpoint=checkpoint, decision=decision, guidance=guidance)
    record_answer(plan, review)
    blocks = (Line("Recorded."), Blank(), Line("Next: gatewright human-review apply"))
    return CommandResult(blocks, review)


def apply(dry_run: DryRun = False, json: Json = False) -> CommandResult:
    """Write the recorded answers into their briefs and evals."""
    from gatewright.features.reviews import answers
    from gatewright.output.text import shown_path

    plan = open_project()
    pending = answers.read_answers(plan)
    files = [shown_path(answers.manifest_for(plan, review).file) for review in pending]
    answers.require_cases_left(plan, pending)
    if not dry_run:
        answers.apply_answers(plan, pending)

    verb = "would write" if dry_run else "wrote"
    lines = []
    applied = []
    for review, file in zip(pending, files, strict=True):
        lines.append(Line(f"{verb} {review.checkpoint} into {file}"))
        applied.append({**review.model_dump(), "file": file})
    if not pending:
        lines.append(Line("No answer is waiting."))
    return CommandResult(lines, {"dry_run": dry_run, "answers": applied})


def _all_checkpoints(plan: "Plan") -> "Iterator[Checkpoint]":
    """Yield the checkpoints of every brief, of every eval, and of the latest run."""
    from gatewright.features.diagnosis.checkpoints import diagnosis_checkpoints
    from gatewright.features.diagnosis.diagnose import diagnose
    from gatewright.features.reviews.checkpoints import brief_checkpoints, eval_checkpoints
    from gatewright.gates.stored.stored_run import StoredRun

    for brief in plan.manifests.briefs:
        yield from brief_checkpoints(brief.manifest)
    for eval_id in plan.evals:
        yield from eval_checkpoints(plan, eval_id)
    # There may be no run.
    with suppress(BadInput):
        latest = StoredRun.named(plan, plan.runs_dir, "latest")
        yield from diagnosis_checkpoints(diagnose(latest))


def _checked_guidance(checkpoint: str, decision: "Decision | None", guidance: str) -> str | None:
    """Return the guidance to record, or raise BadParameter if it is missing or too long."""
    from gatewright.spec.brief import MAX_GUIDANCE_LENGTH

    guidance = " ".join(guidance.split())
    if not decision and not guidance:
        raise BadParameter("give --decision, --guidance or both")
    if len(guidance) > MAX_GUIDANCE_LENGTH:
        message = (
            f"say in up to {MAX_GUIDANCE_LENGTH} characters what matters; do not write the answer"
        )
        raise BadParameter(message, param_hint="--guidance")
    overrules_judge = "/answer/" in checkpoint and decision == "approve"
    if overrules_judge and not guidance:
        message = "say why, so that the judge can accept the like"
        raise BadParameter(message, param_hint="--guidance")
    return guidance or None


def _require_checkpoint(plan: "Plan", checkpoint: str) -> None:
    from gatewright.features.reviews.checkpoints import answerable_ids

    ids = answerable_ids(plan)
    if checkpoint in ids:
        return
    nearest = closest(checkpoint, ids)
    hint = f"did you mean `{nearest}`?" if nearest else "`gatewright human-review list` lists them"
    message = f"there is no checkpoint `{checkpoint}`"
    raise BadInput(Diagnostic(Code.DANGLING_REFERENCE, message, hint))
