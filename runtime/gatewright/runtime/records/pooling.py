"""Join two results of one case into the result of all their trials, without the trials."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import fsum, sqrt
from typing import NamedTuple

from gatewright.runtime.records.arithmetic import PLACES, round_significant
from gatewright.runtime.records.case_results import RESOURCES, CaseResult, Resource, Spread
from gatewright.runtime.records.charges import Tokens, sum_tokens_by_key
from gatewright.runtime.records.sightings import pooled_sightings


class _UsageOfTrials(NamedTuple):
    """What some answered trials spent, and how many they were."""

    usage: Mapping[Resource, Spread]
    trials: int


def pool_results(first: CaseResult, second: CaseResult) -> CaseResult:
    """Return the result of both sets of trials together."""
    both = (first, second)
    scores = Counter(dict(first.scores)) + Counter(dict(second.scores))

    usage = _pooled_usage([_UsageOfTrials(case.usage, case.answered) for case in both])
    earlier_usage = _pooled_usage([_usage_in_0_1(case) for case in both])
    differing = {name: spread for name, spread in earlier_usage.items() if spread != usage[name]}

    earlier_grades = None
    if first.grades_in_0_1 or second.grades_in_0_1:
        earlier_grades = pool_results(first.graded_as_in_0_1(), second.graded_as_in_0_1()).grades

    return CaseResult(
        fingerprint=first.fingerprint,
        trials=first.trials + second.trials,
        passes=first.passes + second.passes,
        errors=first.errors + second.errors,
        unknown=first.unknown + second.unknown,
        scores=sorted(scores.items()),
        metrics=_pooled_metrics(both),
        sightings=pooled_sightings(first, second),
        usage=usage,
        models=_pooled_models(both) or None,
        usage_in_0_1=differing or None,
        grades_in_0_1=earlier_grades,
    )


def _pooled_metrics(results: Sequence[CaseResult]) -> dict[str, float]:
    """Return each metric's mean, in which a result weighs as much as its measured trials."""
    names = {name for result in results for name in result.metrics}
    means = {}
    for name in sorted(names):
        with_metric = [result for result in results if name in result.metrics]
        total = fsum(result.metrics[name] * result.measured for result in with_metric)
        trials = sum(result.measured for result in with_metric)
        means[name] = round(total / trials, PLACES)
    return means


def _pooled_models(results: Sequence[CaseResult]) -> dict[str, Tokens]:
    parts: list[tuple[str, Tokens]] = []
    for result in results:
        if result.models:
            parts.extend(result.models.items())
    return sum_tokens_by_key(parts)


def _usage_in_0_1(result: CaseResult) -> _UsageOfTrials:
    """Return all the usage that release 0.1.0 would have seen. Only what differs is stored."""
    return _UsageOfTrials(result.usage | (result.usage_in_0_1 or {}), result.answered)


def _pooled_usage(groups: Sequence[_UsageOfTrials]) -> dict[Resource, Spread]:
    """Return the spread of each resource that every answered trial reported."""
    answered = [group for group in groups if group.trials]
    if not answered:
        return {}
    usage = {}
    for resource in RESOURCES:
        if all(resource in group.usage for group in answered):
            spreads = [(group.usage[resource], group.trials) for group in answered]
            usage[resource] = _pooled_spread(spreads)
    return usage


def _pooled_spread(groups: Sequence[tuple[Spread, int]]) -> Spread:
    """Return the spread of all trials, from that of each group and the number of its trials."""
    total_trials = sum(trials for _, trials in groups)
    centre = fsum(spread.mean * trials for spread, trials in groups) / total_trials
    if total_trials == 1:
        return Spread(mean=round_significant(centre))

    squares = []
    for spread, trials in groups:
        within_group = (spread.sd or 0) ** 2 * (trials - 1)
        between_groups = trials * (spread.mean - centre) ** 2
        squares.append(within_group + between_groups)
    deviation = sqrt(fsum(squares) / (total_trials - 1))
    return Spread(mean=round_significant(centre), sd=round_significant(deviation))
