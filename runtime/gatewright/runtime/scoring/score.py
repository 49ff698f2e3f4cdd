"""The scoring of one trial by its case's checks."""

from collections.abc import Callable, Sequence

from gatewright.compiler.plan import Case, Check, Eval
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.surfaces import content_fingerprint
from gatewright.runtime.records.trial import EarlierGrade, Fault, Part, Score, Trial, UnknownKind
from gatewright.runtime.scoring.newly_seen import grade_as_release_0_1
from gatewright.runtime.scoring.node_blame import node_at_fault
from gatewright.runtime.scoring.scorers.base import (
    Scorer,
    ScorerServices,
    build_scorer,
    find_scorer,
)
from gatewright.runtime.scoring.shortening import shortened
from gatewright.runtime.scoring.sightings import find_sightings
from gatewright.spec.fingerprint import fingerprint

# Returns the grade of a check that cannot be applied since a secret is missing, and else None.
KnownGrade = Callable[[Check], Grade | None]


async def score_trial(
    trial: Trial, case: Case, services: ScorerServices, known_grade: KnownGrade | None = None
) -> None:
    """Grade the trial's answer by each check, and write the result into the trial.

    A scorer that crashes leaves the trial unknown. It never scores 0.
    """
    trial.fingerprint = case.fingerprint
    trial.input = case.input_fingerprint
    answer = trial.answer
    if answer is None:
        trial.sightings = find_sightings(trial, case, graded=())
        return
    _clear_result(trial)

    scores = []
    graded: list[tuple[Scorer, Grade]] = []
    may_forbid = False
    for check in case.checks:
        try:
            scorer = build_scorer(check)
            known = known_grade(check) if known_grade else None
            grade = known or scorer.grade(answer, trial)
            if not isinstance(grade, Grade):
                grade = await grade(services, case)
            if grade.mismatches:
                grade = shortened(grade, lambda text: services.redactor.text(text))
            earlier_grade = None
            if trial.newly_seen:
                earlier_grade = grade_as_release_0_1(scorer, answer, trial, grade)
        except Exception as error:
            name = check.scorer if check.metric == "expected" else check.metric
            kind: UnknownKind = "environment" if isinstance(error, BrokenEnvironment) else "scorer"
            trial.fault = Fault(kind, f"`{name}` could not score it: {error}")
            break
        graded.append((scorer, grade))
        may_forbid = may_forbid or grade.forbidden is not None or scorer.forbids(case)
        scores.append(_as_score(grade, check, scorer.version, earlier_grade))

    trial.sightings = find_sightings(trial, case, graded) if may_forbid or trial.fault else None
    if trial.fault:
        return
    _store_result(trial, case.checks, scores)
    if trial.visits:
        trial.blame = None if trial.status == "passed" else node_at_fault(trial, case)


def scorer_fingerprints(eval: Eval) -> dict[str, str]:
    """Return for each metric a fingerprint of its scorer's version, code and settings."""
    scorer_names = {}
    for case in eval.cases:
        for check in case.checks:
            scorer_names[check.metric] = check.scorer

    fingerprints = {}
    for metric in sorted(scorer_names):
        version = find_scorer(scorer_names[metric]).version
        code = [content_fingerprint(file) for file in eval.code.get(metric, ())]
        fingerprints[metric] = fingerprint([version, eval.scoring[metric], *code])
    return fingerprints


def _clear_result(trial: Trial) -> None:
    """Forget any earlier scoring, as a stored trial has."""
    trial.status = "unknown"
    trial.score = None
    trial.scores = ()
    trial.fault = None


def _as_score(grade: Grade, check: Check, version: int, earlier: EarlierGrade | None) -> Score:
    parts = None
    if grade.parts:
        parts = {
            name: Part(part.value, part.passed, part.reason) for name, part in grade.parts.items()
        }
    return Score(
        check.metric,
        grade.value,
        grade.passed,
        grade.reason,
        check.weight,
        grade.provenance,
        check.scorer,
        version,
        parts,
        grade.details,
        in_0_1=earlier,
        mismatches=list(grade.mismatches) if grade.mismatches else None,
    )


def _store_result(trial: Trial, checks: Sequence[Check], scores: Sequence[Score]) -> None:
    """Pass the trial if every check passed, and give it the weighted mean of their values."""
    all_passed = True
    weighted_sum = 0.0
    total_weight = 0.0
    cap = 1.0
    for index, check_score in enumerate(scores):
        weighted_sum += check_score.value * check_score.weight
        total_weight += check_score.weight
        if not check_score.passed:
            all_passed = False
            if checks[index].is_cap:
                cap = min(cap, check_score.value)
    trial.status = "passed" if all_passed else "failed"
    trial.scores = tuple(scores)
    trial.score = min(weighted_sum / total_weight, cap)
