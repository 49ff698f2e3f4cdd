"""Lay a wrong answer to one node, from the stored trial and with no further model call."""

from contextlib import suppress
from dataclasses import replace

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade, find_scorer


def node_at_fault(trial: Trial, case: Case) -> str:
    """The node whose steps break a check, or that lost a right answer, or else that answered."""
    answer, visits = trial.answer, trial.visits
    assert answer and visits
    scored = zip(case.checks, trial.scores, strict=True)
    failed = [check for check, score in scored if not score.passed]

    steps = trial.trajectory or []
    for node in dict.fromkeys(step.node for step in steps if step.kind == "tool" and step.node):
        others = [step for step in steps if step.node != node or step.kind != "tool"]
        if any(_passes(check, answer, replace(trial, trajectory=others)) for check in failed):
            return node

    working = [visit for visit in visits if visit.output and visit.route is None] or visits
    shown = [visit for visit in working if (visit.output or "").strip() in answer.output]
    last = (shown or working)[-1]
    lost_by = last
    for visit in reversed(working[: next(n for n, v in enumerate(working) if v is last) + 1]):
        said = Answer(visit.output or "")
        if visit is not last and all(_passes(check, said, trial) for check in failed):
            return lost_by.node
        if not visit.concurrent:
            lost_by = visit
    return last.node


def _passes(check: Check, answer: Answer, trial: Trial) -> bool:
    """False for a check that would need the judge or a worker."""
    with suppress(Exception):
        grade = find_scorer(check.scorer)(check.config).grade(answer, trial)
        return isinstance(grade, Grade) and grade.passed
    return False
