"""The checks that were corrected since release 0.1.0, and those of its grades that still stand."""

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.trial import Score, Trial
from gatewright.runtime.scoring.hidden_grading import Undecided
from gatewright.runtime.scoring.judge_material import judge_material, material_of_release_0_1
from gatewright.runtime.scoring.prompt_redaction import SupportsRedaction
from gatewright.runtime.scoring.score import KnownGrade
from gatewright.spec.corrections import CORRECTIONS


def keeping_sound_grades(
    trial: Trial, case: Case, redactor: SupportsRedaction, known_grade: KnownGrade | None
) -> KnownGrade:
    """Return what keeps each grade of release 0.1.0 that today's check could not better.

    So a judge is not paid twice for one question, and a check that lacks a secret is not unknown.
    """
    old_grades = {score.metric: _as_grade(score) for score in trial.scores}
    corrected = set(CORRECTIONS)
    has_rubric = any(check.scorer == "rubric" for check in case.checks)
    if has_rubric and _judge_saw_all(trial, case, redactor):
        corrected.remove("rubric")

    def sound_grade(check: Check) -> Grade | None:
        old_grade = old_grades.get(check.metric)
        if old_grade and check.scorer not in corrected:
            return old_grade
        try:
            return known_grade(check) if known_grade else None
        except Undecided:
            if old_grade is None:
                raise
            return old_grade

    return sound_grade


def _judge_saw_all(trial: Trial, case: Case, redactor: SupportsRedaction) -> bool:
    assert trial.answer
    shown_then = material_of_release_0_1(trial.answer, trial, case, redactor)
    return shown_then == judge_material(trial.answer, trial, case, redactor)


def _as_grade(score: Score) -> Grade:
    parts = {
        name: Grade(part.value, part.passed, part.reason)
        for name, part in (score.parts or {}).items()
    }
    return Grade(
        score.value, score.passed, score.reason, parts or None, score.details, score.provenance
    )
