"""People's answers to checkpoints, from when they are given until they are applied."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from gatewright.compiler.manifest_edits import END, Edit, edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.runtime.records.trial import Record
from gatewright.spec.brief import HumanReview
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location


class Answers(Record):
    """Those that `human-review apply` has yet to write into manifests."""

    format: Literal[1]
    answers: list[HumanReview]


def answers_file(plan: Plan) -> Path:
    return plan.root / "reviews" / "answers.json"


def read_answers(plan: Plan) -> list[HumanReview]:
    if not (file := answers_file(plan)).is_file():
        return []
    try:
        return Answers.model_validate_json(file.read_text("utf-8-sig", "replace")).answers
    except ValidationError as error:
        message, hint = f"cannot read the answers: {error.errors()[0]['msg']}", "mend or delete it"
        raise BadInput(Diagnostic(Code.BAD_VALUE, message, hint, Location(file))) from None


def keep_answers(plan: Plan, answers: Sequence[HumanReview]) -> None:
    """Of two to one checkpoint, the later."""
    require_inside(file := answers_file(plan), plan.repository)
    kept = Answers(format=1, answers=[*{each.checkpoint: each for each in answers}.values()])
    if answers:
        write_atomically(file, kept.model_dump_json(indent=2, exclude_none=True).encode() + b"\n")
    else:
        file.unlink(missing_ok=True)


def manifest_of(plan: Plan, answer: HumanReview) -> tuple[Path, str, str]:
    """The file, kind and id of the manifest that it belongs in."""
    kind, id, *_ = *answer.checkpoint.split("/"), ""
    declared = plan.brief(id) if kind == "brief" else plan.declared_eval(id)
    return declared.file, kind.title(), id


def apply_answer(plan: Plan, answer: HumanReview) -> None:
    file, kind, id = manifest_of(plan, answer)
    reviews = (plan.brief(id) if kind == "Brief" else plan.declared_eval(id)).manifest.reviews
    edits: list[Edit] = [(("reviews", END), answer.model_dump(exclude_none=True))]
    for index, earlier in enumerate(reviews):
        if earlier.checkpoint == answer.checkpoint:
            changed = [(key, value) for key, value in answer if value != getattr(earlier, key)]
            edits = [(("reviews", index, key), value) for key, value in changed]
    edit_manifest(file, kind, id, edits)
