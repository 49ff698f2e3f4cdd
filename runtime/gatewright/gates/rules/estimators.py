"""The figures that limits are set on, each estimated with an interval.

Each function is a `bounds.Estimator`, once the arguments that are its own are filled in.
"""

import numpy as np

from gatewright.gates.rules.bounds import FigureMissing
from gatewright.gates.stats.intervals import (
    Interval,
    amount_change_interval,
    case_variances,
    measured_in_both,
    share_change_interval,
    share_interval,
    stddev_interval,
)
from gatewright.gates.stats.samples import Flags, Moments, Sample
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.reliability import pass_at_k, pass_hat_k


def mean_score(before: Sample, after: Sample, tail: float | None) -> Interval:
    """Estimate the mean score."""
    is_measured = _cases_with_trials(after, 1)
    scores = after.score.where(is_measured)
    variance = case_variances(scores, before.score.where(is_measured))
    interval = share_interval(scores.mean, variance, scores.size, tail)
    return _with_unknown_cases(interval, is_measured)


def metric_mean(metric: str, before: Sample, after: Sample, tail: float | None) -> Interval:
    """Estimate the mean of a metric over the cases that check it."""
    new = _metric_moments(metric, after)
    old = before.metrics.get(metric, new._replace(size=np.zeros_like(new.size)))
    has_metric = new.size > 0
    # A case that was not measured at all may be one that has this metric.
    may_have_metric = has_metric | (after.score.size == 0)

    values = new.where(has_metric)
    variance = case_variances(values, old.where(has_metric))
    interval = share_interval(values.mean, variance, values.size, tail)
    return _with_unknown_cases(interval, has_metric[may_have_metric])


def metric_change(metric: str, before: Sample, after: Sample, tail: float | None) -> Interval:
    """Estimate the change in the mean of a metric since the baseline."""
    new = _metric_moments(metric, after)
    old = before.metrics.get(metric)
    if old is None or not measured_in_both(old, new).any():
        raise FigureMissing("the baseline does not hold it; refresh it")
    return share_change_interval(old, new, tail)


def reliability(
    before: Sample, after: Sample, tail: float | None, *, k: int, must_all_pass: bool
) -> Interval:
    """Estimate the chance that all of k trials pass, or else that one of them does."""
    is_measured = _cases_with_trials(after, k)
    old = before.passing.where(is_measured)
    new = after.passing.where(is_measured)
    passes = np.rint(new.mean * new.size).astype(int)
    estimate_case = pass_hat_k if must_all_pass else pass_at_k
    counts = zip(passes, new.size, strict=True)
    values = np.array([estimate_case(int(passed), int(trials), k) for passed, trials in counts])

    # Hoeffding: the estimate is at least as precise as one from size / k separate groups of k.
    pass_rate = (passes + old.mean * old.size) / (new.size + old.size)
    chance = (pass_rate if must_all_pass else 1 - pass_rate) ** k
    variance = np.maximum(chance * (1 - chance), values * (1 - values))
    interval = share_interval(values, variance, new.size // k, tail)
    return _with_unknown_cases(interval, is_measured)


def passed_case_change(before: Sample, after: Sample, tail: float | None) -> Interval:
    """Estimate the change in the number of passing cases since the baseline."""
    case_count = int(measured_in_both(before.passing, after.passing).sum())
    if case_count == 0:
        raise FigureMissing("no case can be compared with the baseline")
    change = share_change_interval(before.passing, after.passing, tail)
    return Interval(case_count * change.value, case_count * change.low, case_count * change.high)


def score_stddev(before: Sample, after: Sample, tail: float | None) -> Interval:
    """Estimate the standard deviation of the mean score between runs."""
    return stddev_interval(after.scores[_cases_with_trials(after, 2)], tail)


def mean_usage(resource: Resource, before: Sample, after: Sample, tail: float | None) -> Interval:
    """Estimate how much of a resource a trial spends."""
    new = _usage_moments(resource, after)
    old = before.usage.get(resource)
    if old is None:
        old = Moments(np.zeros_like(new.mean), np.zeros_like(new.mean), np.zeros_like(new.size))
    return amount_change_interval(old, new, 0, tail)


def usage_growth(
    resource: Resource, allowed: float, before: Sample, after: Sample, tail: float | None
) -> Interval:
    """Estimate the growth in a resource, from the excess over the growth that is `allowed`."""
    new = _usage_moments(resource, after)
    old = before.usage.get(resource)
    if old is None or not measured_in_both(old, new).any():
        raise FigureMissing(f"the baseline holds no {resource}; refresh it")
    old_mean = float(old.mean[measured_in_both(old, new)].mean())

    def growth(excess: float) -> float:
        if old_mean == 0:
            return np.inf if excess > 0 else 0
        share = allowed + excess / old_mean
        # Stored means are rounded, which must not break a bound of 0.
        return 0 if abs(share) < EPSILON else share

    excess = amount_change_interval(old, new, 1 + allowed, tail)
    return Interval(growth(excess.value), growth(excess.low), growth(excess.high))


def _with_unknown_cases(interval: Interval, is_measured: Flags) -> Interval:
    """Widen an interval for the cases that were not measured, which could score anything."""
    share = float(is_measured.mean())
    return Interval(interval.value * share, interval.low * share, interval.high * share + 1 - share)


def _cases_with_trials(sample: Sample, fewest: int) -> Flags:
    has_enough = sample.score.size >= fewest
    if not has_enough.any():
        noun = "trial" if fewest == 1 else "trials"
        raise FigureMissing(f"no case has {fewest} scored {noun}")
    return has_enough


def _metric_moments(metric: str, sample: Sample) -> Moments:
    moments = sample.metrics.get(metric)
    if moments is None or not moments.size.any():
        raise FigureMissing("no trial was scored on it")
    return moments


def _usage_moments(resource: Resource, sample: Sample) -> Moments:
    moments = sample.usage.get(resource)
    if moments is None or not moments.size.any():
        reason = f"the agent must report its {resource} with every answer"
        if resource == "cost":
            reason += ", or each model that it calls must have a listed or declared `price`"
        raise FigureMissing(reason)
    return moments
