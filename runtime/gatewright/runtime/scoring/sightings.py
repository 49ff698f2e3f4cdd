"""Finding what a trial did that its case forbids.

This is kept apart from grading, since a trial that ends in an error has no grades, and may have
called a forbidden tool all the same.
"""

from collections.abc import Sequence

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.sightings import check_names
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Scorer, build_scorer


def find_sightings(
    trial: Trial, case: Case, graded: Sequence[tuple[Scorer, Grade]]
) -> dict[str, list[str]] | None:
    """Return what each check that forbids something has seen of it, or None if no check does.

    `graded` has the scorers of the case's first checks, as far as they have graded the trial.
    """
    seen_by_index = {}
    for index, check in enumerate(case.checks):
        if index < len(graded):
            seen = _seen_in_graded(*graded[index], trial, case)
        else:
            seen = _seen_in_ungraded(build_scorer(check), trial, case)
        if seen is not None:
            seen_by_index[index] = list(dict.fromkeys(seen))
    if not seen_by_index:
        return None
    names = check_names(case.checks)
    return {names[index]: seen for index, seen in seen_by_index.items()}


def _seen_in_graded(scorer: Scorer, grade: Grade, trial: Trial, case: Case) -> Sequence[str] | None:
    if not scorer.forbids(case):
        return grade.forbidden
    if grade.passed:
        return []
    assert trial.answer
    # A grade that was kept for a trial with secrets knows of what is now hidden.
    return scorer.find_forbidden(trial.answer, trial, case) or grade.forbidden or []


def _seen_in_ungraded(scorer: Scorer, trial: Trial, case: Case) -> Sequence[str] | None:
    if not scorer.forbids(case):
        return None
    if trial.hidden and trial.hidden.doubts:
        # It was replayed without its secrets, so the real agent may have acted otherwise.
        return []
    try:
        return scorer.find_forbidden(trial.answer or Answer(""), trial, case)
    except Exception:
        # The trial has failed or is unknown already, and a second fault would add nothing.
        return []
