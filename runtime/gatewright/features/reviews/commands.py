"""The `human-review` commands."""

from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.drafting import DryRun
from gatewright.commands.options import Json, open_project
from gatewright.commands.output import output
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest, counted


def list_(json: Json = False) -> None:
    """List the checkpoints that nobody has answered."""
    from gatewright.features.reviews.checkpoints import every_checkpoint, unanswered
    from gatewright.features.reviews.report import checkpoint_lines

    plan = open_project()
    found = unanswered(plan, every_checkpoint(plan, plan.runs_dir))
    output.say(f"{counted(len(found), 'checkpoint')} open")
    output.show(checkpoint_lines(found))
    output.document({"checkpoints": [each.model_dump() for each in found]})


def answer(
    checkpoint: Annotated[str, Argument(metavar="CHECKPOINT", help="Its id.")],
    decision: Annotated[
        Literal["approve", "reject"] | None, Option(help="For a case, `reject` leaves it out.")
    ] = None,
    guidance: Annotated[
        str | None, Option(metavar="TEXT", help="A short preference. Not an ideal answer.")
    ] = None,
    json: Json = False,
) -> None:
    """Record a decision or short guidance."""
    from gatewright.features.reviews.answers import keep_answers, read_answers
    from gatewright.features.reviews.checkpoints import known_checkpoints
    from gatewright.spec.brief import MOST_GUIDANCE, HumanReview

    if not (decision or (guidance := " ".join((guidance or "").split()))):
        raise BadParameter("give --decision, --guidance or both")
    if len(guidance or "") > MOST_GUIDANCE:
        message = f"say in up to {MOST_GUIDANCE} characters what matters; do not write the answer"
        raise BadParameter(message, param_hint="--guidance")
    if "/answer/" in checkpoint and decision == "approve" and not guidance:
        raise BadParameter(
            "say why, so that the judge can accept the like", param_hint="--guidance"
        )
    plan = open_project()
    if checkpoint not in (known := known_checkpoints(plan)):
        near = closest(checkpoint, known)
        hint = f"did you mean `{near}`?" if near else "`gatewright human-review list` lists them"
        raise BadInput(
            Diagnostic(Code.DANGLING_REFERENCE, f"there is no checkpoint `{checkpoint}`", hint)
        )
    given = HumanReview(checkpoint=checkpoint, decision=decision, guidance=guidance or None)
    keep_answers(plan, [*read_answers(plan), given])
    output.say("Recorded.\n\nNext: gatewright human-review apply")
    output.document(given.model_dump())


def apply(dry_run: DryRun = False, json: Json = False) -> None:
    """Write the recorded answers into their briefs and evals."""
    from gatewright.compiler.resolving.reviews import reviewed
    from gatewright.features.reviews import answers
    from gatewright.output.lines import line
    from gatewright.output.text import shown_path

    plan = open_project()
    pending = answers.read_answers(plan)
    files = [shown_path(answers.manifest_of(plan, each)[0]) for each in pending]
    for eval in plan.evals.values():
        if not reviewed([*eval.cases], eval.id, pending):
            message, hint = (
                f"no case of `{eval.id}` would be left",
                "approve one, or remove the eval",
            )
            raise BadInput(Diagnostic(Code.EMPTY_EVAL, message, hint))
    if not dry_run:
        for each in pending:
            answers.apply_answer(plan, each)
        answers.keep_answers(plan, [])
    verb = "would write" if dry_run else "wrote"
    output.show(
        line(f"{verb} {e.checkpoint} into {file}") for e, file in zip(pending, files, strict=True)
    )
    if not pending:
        output.say("No answer is waiting.")
    applied = [
        {**each.model_dump(), "file": file} for each, file in zip(pending, files, strict=True)
    ]
    output.document({"dry_run": dry_run, "answers": applied})
