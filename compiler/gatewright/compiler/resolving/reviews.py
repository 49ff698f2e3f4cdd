"""Apply what people have said of an eval's cases."""

from collections.abc import Sequence

from pydantic import JsonValue

from gatewright.compiler.plan import Case, Check
from gatewright.spec.brief import HumanReview
from gatewright.spec.fingerprint import fingerprint


def case_checkpoint(eval: str, case: str) -> str:
    """Whether the case itself is sound."""
    return f"eval/{eval}/case/{case}"


def answer_checkpoint(eval: str, case: str) -> str:
    """Whether an answer that the judge failed is acceptable."""
    return f"eval/{eval}/answer/{case}"


def reviewed(cases: list[Case], eval: str, reviews: Sequence[HumanReview]) -> list[Case]:
    """Without those that were rejected, and with any guidance beside the rubric."""
    by_checkpoint, kept = {each.checkpoint: each for each in reviews}, []
    for case in cases:
        own, other = (
            by_checkpoint.get(name(eval, case.id)) for name in (case_checkpoint, answer_checkpoint)
        )
        if own and own.decision == "reject":
            continue
        told = " ".join(each.guidance for each in (own, other) if each and each.guidance)
        if told and any(check.scorer == "rubric" for check in case.checks):
            checks = tuple(_guided(check, told) for check in case.checks)
            case = case._replace(checks=checks, fingerprint=fingerprint([case.fingerprint, told]))
        kept.append(case)
    return kept


def _guided(check: Check, guidance: str) -> Check:
    if check.scorer != "rubric" or not isinstance(check.config, list):
        return check
    criteria: list[JsonValue] = [
        {**each, "text": f"{each['text']} (A reviewer's guidance: {guidance})"}
        for each in check.config
        if isinstance(each, dict)
    ]
    return check._replace(config=criteria)
