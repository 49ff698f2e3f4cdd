"""Fold the trials of one case into its stored result."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import fsum, sqrt

from gatewright.compiler.plan import Case
from gatewright.runtime.records.arithmetic import PLACES, mean, round_significant, without_residue
from gatewright.runtime.records.case_results import RESOURCES, CaseResult, Grades, Resource, Spread
from gatewright.runtime.records.charges import sum_tokens_by_key
from gatewright.runtime.records.sightings import sightings_to_store
from gatewright.runtime.records.trial_figures import Amounts, TrialFigures, metric_values

_RESOURCES_WITHOUT_STEPS = RESOURCES[: RESOURCES.index("steps")]
_MOST_ALIKE = 10_000


def fold_trials(case: Case, trials: Sequence[TrialFigures], has_steps: bool) -> CaseResult:
    """Return the result of a case's trials.

    `has_steps` says whether any trial of the run reported its steps. If none did, the result has
    no figure for steps, since an agent that never reports a step has not been seen to take none.
    """
    resources = RESOURCES if has_steps else _RESOURCES_WITHOUT_STEPS
    if len(trials) == 1 and _is_simple(trials[0]):
        return _result_of_simple_trial(case, trials[0], resources)

    grades = _grades(case, trials)
    measured = sum(count for _, count in grades.scores)
    answered = [trial for trial in trials if trial.values]
    usage = _usage([trial.usage for trial in answered], resources)
    models = sum_tokens_by_key(model for trial in answered for model in trial.models)
    result = CaseResult(
        fingerprint=case.fingerprint,
        trials=len(trials),
        passes=grades.passes,
        errors=measured - len(answered),
        unknown=len(trials) - measured,
        scores=grades.scores,
        metrics=grades.metrics,
        usage=usage,
        models=models if models and "cost" in usage else None,
        usage_in_0_1=_differing_usage_in_0_1(answered, resources, usage),
        grades_in_0_1=_grades_in_0_1(case, trials),
    )
    result.sightings = _sightings(result, trials)
    return result


def fold_cases(
    cases: Mapping[str, Case], trials_of: Callable[[str], Sequence[TrialFigures]], has_steps: bool
) -> dict[str, CaseResult]:
    """Return `fold_trials` of each case. Many of a large eval have one trial that went alike."""
    results = {}
    # By the `id` of figures, which a tally shares among the trials that went alike.
    first_alike: dict[tuple[int, str], CaseResult] = {}
    # They must stay alive, or other figures could get that `id`.
    alike_figures: list[TrialFigures] = []
    for case_id, case in cases.items():
        own = trials_of(case_id)
        key = (id(own[0]), case.checks[0].metric) if len(own) == 1 and case.checks else None
        alike = first_alike.get(key) if key else None
        if alike is None:
            results[case_id] = fold_trials(case, own, has_steps)
            if key and _is_simple(own[0]) and len(alike_figures) < _MOST_ALIKE:
                alike_figures.append(own[0])
                first_alike[key] = results[case_id]
            continue
        results[case_id] = CaseResult(
            fingerprint=case.fingerprint,
            trials=1,
            passes=alike.passes,
            scores=alike.scores,
            metrics=alike.metrics,
            usage=alike.usage,
        )
    return results


def _is_simple(trial: TrialFigures) -> bool:
    """Return whether the trial has one check, and nothing beside its score and usage."""
    has_more = trial.parts or trial.models or trial.usage_in_0_1 or trial.sightings
    return len(trial.values) == 1 and not has_more


def _result_of_simple_trial(
    case: Case, trial: TrialFigures, resources: Sequence[Resource]
) -> CaseResult:
    """Take the quick way for a single simple trial, which most cases of a large eval have."""
    assert trial.score is not None
    usage = {}
    for index, resource in enumerate(resources):
        amount = trial.usage[index]
        if amount is not None:
            usage[resource] = Spread(without_residue(amount))
    return CaseResult(
        fingerprint=case.fingerprint,
        trials=1,
        passes=int(trial.status == "passed"),
        scores=[(round(trial.score, PLACES), 1)],
        metrics={case.checks[0].metric: round(trial.values[0], PLACES)},
        usage=usage,
    )


def _grades(case: Case, trials: Sequence[TrialFigures]) -> Grades:
    score_counts: dict[float, int] = {}
    passes = 0
    for trial in trials:
        if trial.score is None:
            continue
        score = round(trial.score, PLACES)
        score_counts[score] = score_counts.get(score, 0) + 1
        if trial.status == "passed":
            passes += 1
    metrics = _metric_means(case, trials) if score_counts else {}
    return Grades(passes, sorted(score_counts.items()), metrics)


def _grades_in_0_1(case: Case, trials: Sequence[TrialFigures]) -> Grades | None:
    if not any(trial.graded_in_0_1 for trial in trials):
        return None
    return _grades(case, [trial.graded_in_0_1 or trial for trial in trials])


def _sightings(result: CaseResult, trials: Sequence[TrialFigures]) -> dict[str, int] | None:
    counts: Counter[str] = Counter()
    for trial in trials:
        if trial.sightings:
            for check_name, seen in trial.sightings.items():
                counts[check_name] += bool(seen)
    return sightings_to_store(result, counts) if counts else None


def _metric_means(case: Case, trials: Sequence[TrialFigures]) -> dict[str, float]:
    means = {}
    for name, values in metric_values(case, trials).items():
        known = [value for value in values if value is not None]
        if known:
            means[name] = round(mean(known), PLACES)
    return means


def _usage(trials: Sequence[Amounts], resources: Sequence[Resource]) -> dict[Resource, Spread]:
    """Return the spread of each of the resources that every trial reported."""
    amounts_by_resource = zip(*trials, strict=True)
    usage = {}
    for resource, amounts in zip(resources, amounts_by_resource, strict=False):
        if None not in amounts:
            usage[resource] = _spread(amounts)
    return usage


def _differing_usage_in_0_1(
    answered: Sequence[TrialFigures], resources: Sequence[Resource], usage: dict[Resource, Spread]
) -> dict[Resource, Spread] | None:
    """Return what release 0.1.0 would have seen, for the resources where that is not `usage`."""
    if not any(trial.usage_in_0_1 for trial in answered):
        return None
    earlier = _usage([trial.usage_in_0_1 or trial.usage for trial in answered], resources)
    differing = {name: spread for name, spread in earlier.items() if spread != usage[name]}
    return differing or None


def _spread(amounts: Sequence[float]) -> Spread:
    if len(amounts) == 1:
        return Spread(without_residue(amounts[0]))
    centre = mean(amounts)
    variance = fsum([(amount - centre) ** 2 for amount in amounts]) / (len(amounts) - 1)
    return Spread(round_significant(centre), round_significant(sqrt(variance)))
