"""Apply a case's checks to a trial."""

from gatewright.compiler.plan import Case, Eval
from gatewright.runtime.records.surfaces import content_fingerprint
from gatewright.runtime.records.trial import Fault, Part, Score, Trial
from gatewright.runtime.scoring.scorers.base import Grade, Services, find_scorer
from gatewright.runtime.scoring.scorers.newly_seen import grade_in_0_1
from gatewright.spec.fingerprint import fingerprint


async def score(trial: Trial, case: Case, services: Services) -> None:
    """Grade the trial's answer. A scorer that crashes leaves the trial unknown, never at 0."""
    trial.fingerprint, trial.input = case.fingerprint, case.input_fingerprint
    if trial.answer is None:
        return
    trial.status, trial.score, trial.scores, trial.fault = "unknown", None, (), None
    scores, passed, total, weights, most = [], True, 0.0, 0.0, 1.0
    for check in case.checks:
        try:
            scorer = find_scorer(check.scorer)
            grade = scorer(check.config).grade(trial.answer, trial)
            if not isinstance(grade, Grade):
                grade = await grade(services, case)
            earlier = grade_in_0_1(check, trial.answer, trial, grade) if trial.newly_seen else None
        except Exception as error:
            name = check.scorer if check.metric == "expected" else check.metric
            trial.fault = Fault("scorer", f"`{name}` could not score it: {error}")
            return
        value, holds, reason, parts, details, provenance = grade
        kept = {name: Part(*part[:3]) for name, part in parts.items()} if parts else None
        origin = provenance, check.scorer, scorer.version
        scores.append(
            Score(check.metric, value, holds, reason, check.weight, *origin, kept, details)
        )
        scores[-1].in_0_1 = earlier
        passed &= holds
        total, weights = total + value * check.weight, weights + check.weight
        if check.is_cap and not holds:
            most = min(most, value)
    trial.status, trial.scores = "passed" if passed else "failed", (*scores,)
    trial.score = min(total / weights, most)
    if trial.visits:
        from gatewright.runtime.scoring.node_blame import node_at_fault

        trial.blame = None if passed else node_at_fault(trial, case)


def scorer_fingerprints(eval: Eval) -> dict[str, str]:
    """For each metric: its scorer's version or code, and what the eval sets for it."""
    scorers = {check.metric: check.scorer for case in eval.cases for check in case.checks}
    return {
        metric: fingerprint(
            [
                find_scorer(scorers[metric]).version,
                eval.scoring[metric],
                *map(content_fingerprint, eval.code.get(metric, ())),
            ]
        )
        for metric in sorted(scorers)
    }
