"""Apply a case's checks to a trial."""

from gatewright.compiler.plan import Case, Eval
from gatewright.runtime.registry import REGISTRY
from gatewright.runtime.trial import Fault, Score, Trial
from gatewright.spec.fingerprint import fingerprint


def score(trial: Trial, case: Case) -> None:
    """Grade the trial's answer. A scorer that crashes leaves the trial unknown, never at 0."""
    trial.fingerprint, trial.input = case.fingerprint, case.input_fingerprint
    if trial.answer is None:
        return
    trial.status, trial.score, trial.scores, trial.fault = "unknown", None, (), None
    scores, passed, total, weights = [], True, 0.0, 0.0
    for check in case.checks:
        try:
            grade = REGISTRY.scorers[check.scorer](check.config).grade(trial.answer, trial)
        except Exception as error:
            trial.fault = Fault("scorer", f"`{check.scorer}` could not score it: {error}")
            return
        scores.append(Score(check.metric, *grade, check.weight))
        passed &= grade.passed
        total, weights = total + grade.value * check.weight, weights + check.weight
    trial.status, trial.score, trial.scores = (
        "passed" if passed else "failed",
        total / weights,
        (*scores,),
    )


def scorer_fingerprints(eval: Eval) -> dict[str, str]:
    """For each metric: its scorer's version and what the eval sets for it."""
    scorers = {check.metric: check.scorer for case in eval.cases for check in case.checks}
    return {
        metric: fingerprint([REGISTRY.scorers[scorers[metric]].version, eval.scoring[metric]])
        for metric in sorted(scorers)
    }
