"""Grade a bare text by a case's only check, without making a trial for it first."""

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.bare_trials import bare_trial
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.scoring.scorers.base import build_scorer

# These read only the answer, and forbid nothing.
_SCORERS_OF_ANSWERS = {"contains", "equals", "number", "required_terms"}
_UNREAD_TRIAL = bare_trial(case="", number=0, seed=0, output="", latency=0)


def grade_text(output: str, case: Case) -> tuple[Grade | None, int]:
    """Return the grade and the scorer's version. There is none if that needs `score_trial`."""
    checks = case.checks
    if len(checks) != 1 or checks[0].scorer not in _SCORERS_OF_ANSWERS:
        return None, 0
    try:
        scorer = build_scorer(checks[0])
        grade = scorer.grade(Answer(output), _UNREAD_TRIAL)
    except Exception:
        return None, 0
    return grade if isinstance(grade, Grade) else None, scorer.version


def has_full_marks(grade: Grade) -> bool:
    """Return whether such a grade is a pass with nothing to store but its reason."""
    return grade.passed and grade.value == 1 and not (grade.parts or grade.details)
