"""People's answers to checkpoints, from when they are given until they are applied."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.manifest_edits import END, Edit, edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.paths import REVIEW_ANSWERS
from gatewright.compiler.resolving.reviews import apply_reviews
from gatewright.runtime.records.base import Record
from gatewright.spec.brief import BriefManifest, HumanReview
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location
from gatewright.spec.evals import EvalManifest


class Answers(Record):
    """The answers that `human-review apply` has yet to write into manifests."""

    format: Literal[1]
    answers: list[HumanReview]


def read_answers(plan: Plan) -> list[HumanReview]:
    """Return the answers that are recorded and not yet applied."""
    file = _answers_file(plan)
    if not file.is_file():
        return []
    try:
        return Answers.model_validate_json(file.read_text("utf-8-sig", "replace")).answers
    except ValidationError as error:
        message = f"cannot read the answers: {error.errors()[0]['msg']}"
        diagnostic = Diagnostic(Code.BAD_VALUE, message, "mend or delete it", Location(file))
        raise BadInput(diagnostic) from None


def record_answer(plan: Plan, answer: HumanReview) -> None:
    """Store an answer until it is applied. It replaces an earlier one to the same checkpoint."""
    by_checkpoint = {review.checkpoint: review for review in [*read_answers(plan), answer]}
    stored = Answers(format=1, answers=list(by_checkpoint.values()))
    file = _answers_file(plan)
    require_inside(file, plan.repository)
    write_atomically(file, stored.model_dump_json(indent=2, exclude_none=True).encode() + b"\n")


def require_cases_left(plan: Plan, answers: Sequence[HumanReview]) -> None:
    """Raise BadInput if the answers reject every case of an eval."""
    for eval in plan.evals.values():
        if not apply_reviews(list(eval.cases), eval.id, answers):
            message = f"no case of `{eval.id}` would be left"
            raise BadInput(Diagnostic(Code.EMPTY_EVAL, message, "approve one, or remove the eval"))


def apply_answers(plan: Plan, answers: Sequence[HumanReview]) -> None:
    """Write each answer into its brief or eval, and remove the file in which they waited."""
    for answer in answers:
        declared = manifest_for(plan, answer)
        manifest = declared.manifest
        edit_manifest(declared.file, manifest.kind, manifest.id, _edits(answer, manifest.reviews))
    file = _answers_file(plan)
    require_inside(file, plan.repository)
    file.unlink(missing_ok=True)


def manifest_for(
    plan: Plan, answer: HumanReview
) -> Declared[BriefManifest] | Declared[EvalManifest]:
    """Return the manifest that an answer belongs in. A checkpoint's id starts with `KIND/ID`."""
    kind, _, rest = answer.checkpoint.partition("/")
    id = rest.partition("/")[0]
    if kind == "brief":
        return plan.brief(id)
    return plan.declared_eval(id)


def _edits(answer: HumanReview, reviews: Sequence[HumanReview]) -> list[Edit]:
    """Return the edits that add the answer, or that update an earlier one where it stands."""
    for index, earlier in reversed(list(enumerate(reviews))):
        if earlier.checkpoint == answer.checkpoint:
            return [
                (("reviews", index, key), value)
                for key, value in answer
                if value != getattr(earlier, key)
            ]
    return [(("reviews", END), answer.model_dump(exclude_none=True))]


def _answers_file(plan: Plan) -> Path:
    return plan.root / REVIEW_ANSWERS
