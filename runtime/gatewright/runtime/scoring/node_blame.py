"""The search for the node of a workload that caused a wrong answer.

It reads the stored trial alone, and makes no further model call.
"""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.trial import Answer, Trial, Visit
from gatewright.runtime.scoring.scorers.base import build_scorer


def node_at_fault(trial: Trial, case: Case) -> str:
    """Return the node whose calls break a check, or that lost a right answer, or that answered."""
    assert trial.answer and trial.visits
    results = zip(case.checks, trial.scores, strict=True)
    failed_checks = [check for check, score in results if not score.passed]

    node = _node_with_failing_calls(trial.answer, trial, failed_checks)
    if node:
        return node
    visits = _visits_up_to_answer(trial.visits, trial.answer)
    return _visit_that_lost_the_answer(visits, trial, failed_checks).node


def _node_with_failing_calls(
    answer: Answer, trial: Trial, failed_checks: Sequence[Check]
) -> str | None:
    """Return the first node without whose tool calls one of the failed checks would pass."""
    steps = trial.trajectory or []
    nodes = dict.fromkeys(call.node for call in trial.tool_calls if call.node)
    for node in nodes:
        other_steps = [step for step in steps if step.node != node or step.kind != "tool"]
        without_node = replace(trial, trajectory=other_steps)
        if any(_passes(check, answer, without_node) for check in failed_checks):
            return node
    return None


def _visits_up_to_answer(visits: list[Visit], answer: Answer) -> list[Visit]:
    """Return the visits that produced output, up to the last whose output is in the answer."""
    producing = [visit for visit in visits if visit.output and visit.route is None] or visits
    for index in reversed(range(len(producing))):
        output = producing[index].output or ""
        if output.strip() in answer.output:
            return producing[: index + 1]
    return producing


def _visit_that_lost_the_answer(
    visits: Sequence[Visit], trial: Trial, failed_checks: Sequence[Check]
) -> Visit:
    """Return the visit after the latest one whose output would have passed, or else the last."""
    following = visits[-1]
    for visit in reversed(visits[:-1]):
        output = Answer(visit.output or "")
        if all(_passes(check, output, trial) for check in failed_checks):
            return following
        # A visit that ran beside the one before it was never given that one's output.
        if not visit.concurrent:
            following = visit
    return visits[-1]


def _passes(check: Check, answer: Answer, trial: Trial) -> bool:
    """Return whether the check passes. One that crashes, or needs a judge or a worker, does not."""
    try:
        grade = build_scorer(check).grade(answer, trial)
    except Exception:
        return False
    return isinstance(grade, Grade) and grade.passed
