"""Apply a case's checks to a trial."""

from collections.abc import Sequence

from gatewright.compiler.plan import Check, Eval
from gatewright.runtime.registry import REGISTRY
from gatewright.runtime.trial import Fault, Score, Trial
from gatewright.spec.fingerprint import fingerprint


def scored(trial: Trial, checks: Sequence[Check]) -> Trial:
    """Grade the trial's answer. A scorer that crashes leaves the trial unknown, never at 0."""
    if trial.answer is None:
        return trial
    scores = []
    for check in checks:
        try:
            grade = REGISTRY.scorers[check.scorer](check.config).grade(trial.answer, trial)
            scores.append(Score(metric=check.metric, weight=check.weight, **grade._asdict()))
        except Exception as error:
            fault = Fault(kind="scorer", message=f"the scorer `{check.scorer}` failed: {error}")
            return trial.model_copy(update={"status": "unknown", "fault": fault})
    status = "passed" if all(each.passed for each in scores) else "failed"
    score = sum(each.value * each.weight for each in scores) / sum(each.weight for each in scores)
    return trial.model_copy(update={"status": status, "score": score, "scores": scores})


def scorer_fingerprints(eval: Eval) -> dict[str, str]:
    """For each metric: its scorer's version and what the eval sets for it."""
    scorers = {check.metric: check.scorer for case in eval.cases for check in case.checks}
    return {
        metric: fingerprint([REGISTRY.scorers[scorers[metric]].version, eval.scoring[metric]])
        for metric in sorted(scorers)
    }
