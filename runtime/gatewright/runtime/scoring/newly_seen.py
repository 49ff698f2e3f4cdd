"""Grades without the steps that release 0.1.0 could not see.

A baseline from that release knows only the steps that the agent reported. The gateway shows more,
which can cost a check on counts, order or exactness its points although the agent is unchanged.
"""

from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.trial import Answer, EarlierGrade, Trial
from gatewright.runtime.scoring.scorers.base import Scorer


def grade_as_release_0_1(
    scorer: Scorer, answer: Answer, trial: Trial, grade: Grade
) -> EarlierGrade | None:
    """Return the grade without the newly seen steps, if they have cost `grade` anything."""
    if not (trial.newly_seen and trial.newly_seen.steps):
        return None
    if grade.passed and grade.value == 1:
        return None
    earlier = scorer.grade_without_newly_seen(answer, trial)
    if earlier is None:
        return None
    earlier_grade = EarlierGrade(earlier.value, earlier.passed, _part_values(earlier))
    return earlier_grade if _has_fallen(earlier_grade, grade) else None


def _has_fallen(earlier: EarlierGrade, grade: Grade) -> bool:
    if earlier.value > grade.value or (earlier.passed and not grade.passed):
        return True
    return any(earlier.parts.get(name, 0) > value for name, value in _part_values(grade).items())


def _part_values(grade: Grade) -> dict[str, float]:
    parts = grade.parts or {}
    return {name: part.value for name, part in parts.items()}
