"""The questions that only a person can settle. None asks for an ideal answer."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.plan import Case, Plan
from gatewright.compiler.resolving.reviews import answer_checkpoint, case_checkpoint
from gatewright.features.diagnosis.diagnose import Diagnosis, diagnose
from gatewright.features.reviews.answers import read_answers
from gatewright.features.reviews.origins import FROM_FAILURE, FROM_TRACE, MODEL_WRITTEN
from gatewright.gates.approval import approval_state
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.trial import Record
from gatewright.runtime.running.selection import input_text
from gatewright.spec.brief import BriefManifest
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.fingerprint import fingerprint

_SUBJECTIVE = re.compile(
    r"(?i)\b(helpful|friendly|polite|concise|brief|clear|professional|natural|appropriate|good"
    r"|better|reasonable|empath\w+|tone|warm|rude|verbose|useful|quality|vague)\b"
)


class Checkpoint(Record):
    id: str
    question: str
    # What the decision `reject` does.
    if_rejected: str | None = None


def unanswered(plan: Plan, checkpoints: Iterable[Checkpoint]) -> list[Checkpoint]:
    answered = _answered(plan)
    return [each for each in checkpoints if each.id not in answered]


def known_checkpoints(plan: Plan) -> set[str]:
    """Any case may be reviewed, whether or not it was asked about, and any answer given again."""
    names = case_checkpoint, answer_checkpoint
    cases = {
        name(id, c.id) for id, eval in plan.evals.items() for c in eval.cases for name in names
    }
    briefs = {each.id for brief in plan.manifests.briefs for each in of_brief(brief.manifest)}
    return cases | briefs | _answered(plan)


def _answered(plan: Plan) -> set[str]:
    reviews = [each for eval in plan.manifests.evals for each in eval.manifest.reviews]
    reviews += [each for brief in plan.manifests.briefs for each in brief.manifest.reviews]
    return {each.checkpoint for each in (*reviews, *read_answers(plan))}


def of_eval(plan: Plan, id: str) -> Iterator[Checkpoint]:
    """Approval settles them all."""
    eval = plan.eval(id)
    for case in (
        eval.cases if approval_state(plan, eval) != "approved" and not eval.is_redteam else ()
    ):
        if doubt := _doubt(case):
            question = f"`{input_text(case)[:200]}`: {doubt}"
            name = case_checkpoint(id, case.id)
            yield Checkpoint(id=name, question=question, if_rejected="the case is left out")


def _doubt(case: Case) -> str | None:
    if MODEL_WRITTEN in case.tags:
        return "a model wrote this. Is it a fair question, and are its checks right?"
    if FROM_TRACE in case.tags:
        return "this comes from a trace. Did the agent do the right thing there?"
    if any(check.scorer == "rubric" for check in case.checks):
        return "a model will judge this. Does its rubric say what you would accept?"
    return (
        "this rewords a failure. Do its checks still hold?" if FROM_FAILURE in case.tags else None
    )


def of_brief(brief: BriefManifest) -> Iterator[Checkpoint]:
    for text in (*brief.desired, *brief.worse_signals):
        if (word := _SUBJECTIVE.search(text)) and "[TODO" not in text:
            question = f"`{text[:200]}`: what counts as {word[0].lower()} here?"
            yield Checkpoint(
                id=f"brief/{brief.id}/meaning/{fingerprint(text)[:6]}", question=question
            )
    if not brief.preferred_surfaces:
        question = "No surface is preferred. May a change touch any of them?"
        yield Checkpoint(id=f"brief/{brief.id}/surfaces", question=question)


def of_diagnosis(found: Diagnosis) -> Iterator[Checkpoint]:
    """For each case that only its judge has failed."""
    others = {id for cause in found.causes if cause.kind != "rubric" for id in cause.cases}
    outputs = {case.id: case.output for case in found.broken}
    for cause in (each for each in found.causes if each.kind == "rubric"):
        outputs.setdefault(cause.example.case, cause.example.output)
        for id in (id for id in cause.cases if id not in others):
            said = f" `{(outputs.get(id) or '')[:200]}`" if outputs.get(id) else ""
            question = f"The judge failed the answer{said} to `{id}`. Would you accept it, and why?"
            yield Checkpoint(id=answer_checkpoint(found.eval, id), question=question)


def every_checkpoint(plan: Plan, runs_dir: Path) -> Iterator[Checkpoint]:
    for brief in plan.manifests.briefs:
        yield from of_brief(brief.manifest)
    for id in plan.evals:
        yield from of_eval(plan, id)
    # There may be no run.
    with suppress(BadInput):
        yield from of_diagnosis(diagnose(StoredRun.named(plan, runs_dir, "latest")))
