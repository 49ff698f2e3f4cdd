"""The applying of what people have said of an eval's cases."""

from collections.abc import Sequence

from pydantic import JsonValue

from gatewright.compiler.plan import Case, Check
from gatewright.spec.brief import HumanReview
from gatewright.spec.fingerprint import fingerprint


def case_checkpoint(eval: str, case: str) -> str:
    """Return the name of the checkpoint that asks whether a case itself is sound."""
    return f"eval/{eval}/case/{case}"


def answer_checkpoint(eval: str, case: str) -> str:
    """Return the name of the checkpoint that asks whether an answer the judge failed will do."""
    return f"eval/{eval}/answer/{case}"


def apply_reviews(cases: list[Case], eval: str, reviews: Sequence[HumanReview]) -> list[Case]:
    """Return the cases that were not rejected, with any guidance added to their rubrics."""
    by_checkpoint = {review.checkpoint: review for review in reviews}
    kept = []
    for case in cases:
        case_review = by_checkpoint.get(case_checkpoint(eval, case.id))
        if case_review and case_review.decision == "reject":
            continue
        answer_review = by_checkpoint.get(answer_checkpoint(eval, case.id))
        own_reviews = [review for review in (case_review, answer_review) if review]
        guidance = " ".join(review.guidance for review in own_reviews if review.guidance)
        kept.append(_case_with_guidance(case, guidance))
    return kept


def _case_with_guidance(case: Case, guidance: str) -> Case:
    if not guidance or not any(check.scorer == "rubric" for check in case.checks):
        return case
    checks = tuple(_check_with_guidance(check, guidance) for check in case.checks)
    return case._replace(checks=checks, fingerprint=fingerprint([case.fingerprint, guidance]))


def _check_with_guidance(check: Check, guidance: str) -> Check:
    if check.scorer != "rubric" or not isinstance(check.config, list):
        return check
    criteria: list[JsonValue] = [
        {**criterion, "text": f"{criterion['text']} (A reviewer's guidance: {guidance})"}
        for criterion in check.config
        if isinstance(criterion, dict)
    ]
    return check._replace(config=criteria)
