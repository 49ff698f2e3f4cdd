"""Checkpoints: the questions that only a person can settle. None asks for an ideal answer."""

import re
from collections.abc import Iterable, Iterator

from gatewright.compiler.plan import Case, Plan
from gatewright.compiler.resolving.reviews import answer_checkpoint, case_checkpoint
from gatewright.features.reviews.answers import read_answers
from gatewright.features.reviews.origins import FROM_FAILURE, FROM_TRACE, MODEL_WRITTEN
from gatewright.gates.approval import approval_state
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.stored_cases import input_text
from gatewright.spec.brief import BriefManifest
from gatewright.spec.cuts import keep_start
from gatewright.spec.fingerprint import fingerprint

# How the text starts that a new brief has in place of what is still to write.
PLACEHOLDER_MARK = "[TODO"

_QUOTED_CHARACTERS = 200
_FINGERPRINT_DIGITS = 6
_SUBJECTIVE_WORD = re.compile(
    r"(?i)\b(helpful|friendly|polite|concise|brief|clear|professional|natural|appropriate|good"
    r"|better|reasonable|empath\w+|tone|warm|rude|verbose|useful|quality|vague)\b"
)


class Checkpoint(Record):
    """A question for a person, who answers it with `human-review answer`."""

    id: str
    question: str
    # What the decision `reject` does.
    if_rejected: str | None = None


def unanswered_checkpoints(plan: Plan, checkpoints: Iterable[Checkpoint]) -> list[Checkpoint]:
    """Return the checkpoints that have no answer, whether applied or still waiting."""
    answered = _answered_ids(plan)
    return [checkpoint for checkpoint in checkpoints if checkpoint.id not in answered]


def answerable_ids(plan: Plan) -> set[str]:
    """Return the ids of all the checkpoints that a person may answer.

    Any case may be reviewed, whether or not it was asked about. Any answer may be given again.
    """
    ids = _answered_ids(plan)
    for eval_id, eval in plan.evals.items():
        for case in eval.cases:
            ids.add(case_checkpoint(eval_id, case.id))
            ids.add(answer_checkpoint(eval_id, case.id))
    for brief in plan.manifests.briefs:
        ids.update(checkpoint.id for checkpoint in brief_checkpoints(brief.manifest))
    return ids


def brief_checkpoints(brief: BriefManifest) -> Iterator[Checkpoint]:
    """Yield a question on each subjective word of a brief, and on surfaces if it prefers none."""
    for text in (*brief.desired, *brief.worse_signals):
        word = _SUBJECTIVE_WORD.search(text)
        if word and PLACEHOLDER_MARK not in text:
            yield Checkpoint(
                id=f"brief/{brief.id}/meaning/{fingerprint(text)[:_FINGERPRINT_DIGITS]}",
                question=f"{_quoted(text)}: what counts as {word[0].lower()} here?",
            )
    if not brief.preferred_surfaces:
        yield Checkpoint(
            id=f"brief/{brief.id}/surfaces",
            question="No surface is preferred. May a change touch any of them?",
        )


def eval_checkpoints(plan: Plan, eval_id: str) -> Iterator[Checkpoint]:
    """Yield a question on each doubtful case of an eval. Approving the eval settles them all."""
    eval = plan.eval(eval_id)
    if approval_state(plan, eval) == "approved" or eval.is_redteam:
        return
    for case in eval.cases:
        doubt = _doubt_about(case)
        if doubt:
            yield Checkpoint(
                id=case_checkpoint(eval_id, case.id),
                question=f"{_quoted(input_text(case))}: {doubt}",
                if_rejected="the case is left out",
            )


def failed_answer_checkpoint(eval_id: str, case_id: str, output: str | None) -> Checkpoint:
    """Return the question whether a person would accept an answer that the judge failed."""
    answer = f"the answer {_quoted(output)}" if output else "the answer"
    return Checkpoint(
        id=answer_checkpoint(eval_id, case_id),
        question=f"The judge failed {answer} to `{case_id}`. Would you accept it, and why?",
    )


def _answered_ids(plan: Plan) -> set[str]:
    reviews = read_answers(plan)
    for eval in plan.manifests.evals:
        reviews += eval.manifest.reviews
    for brief in plan.manifests.briefs:
        reviews += brief.manifest.reviews
    return {review.checkpoint for review in reviews}


def _doubt_about(case: Case) -> str | None:
    if MODEL_WRITTEN in case.tags:
        return "a model wrote this. Is it a fair question, and are its checks right?"
    if FROM_TRACE in case.tags:
        return "this comes from a trace. Did the agent do the right thing there?"
    if any(check.scorer == "rubric" for check in case.checks):
        return "a model will judge this. Does its rubric say what you would accept?"
    if FROM_FAILURE in case.tags:
        return "this rewords a failure. Do its checks still hold?"
    return None


def _quoted(text: str) -> str:
    return f"`{keep_start(text, _QUOTED_CHARACTERS)}`"
