"""The figures that limits are set on, each estimated from the baseline's sample and the run's.

Each function is a `bounds.Estimator`, once the arguments that are its own are filled in.
"""

from dataclasses import replace

import numpy as np

from gatewright.gates.rules.limits.bounds import FigureMissing
from gatewright.gates.stats.estimates import (
    Estimate,
    estimate_amount,
    estimate_from_noise,
    estimate_growth,
    estimate_share,
    estimate_share_change,
    estimate_stddev,
    shares_vary,
)
from gatewright.gates.stats.intervals import ShareNoise, measured_in_both
from gatewright.gates.stats.samples import Flags, Moments, Sample
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.reliability import pass_at_k, pass_hat_k

_SHORTEST_TIMED_SECONDS = 0.002


def mean_score(before: Sample, after: Sample) -> Estimate:
    """Estimate the mean score."""
    is_measured = _cases_with_trials(after, 1)
    estimate = estimate_share(after.score.where(is_measured), before.score.where(is_measured))
    return _with_unknown_cases(estimate, is_measured)


def metric_mean(metric: str, before: Sample, after: Sample) -> Estimate:
    """Estimate the mean of a metric over the cases that check it."""
    new = _metric_moments(metric, after)
    old = _old_metric_moments(metric, before, new)
    has_metric = new.size > 0
    # A case that was not measured at all may be one that has this metric.
    may_have_metric = has_metric | (after.score.size == 0)
    estimate = estimate_share(new.where(has_metric), old.where(has_metric))
    return _with_unknown_cases(estimate, has_metric[may_have_metric])


def metric_change(metric: str, before: Sample, after: Sample) -> Estimate:
    """Estimate the change in the mean of a metric since the baseline."""
    new = _metric_moments(metric, after)
    old = _old_metric_moments(metric, before, new)
    in_both = measured_in_both(old, new)
    if not in_both.any():
        raise FigureMissing("the baseline does not hold it; refresh it")
    return estimate_share_change(new.where(in_both), old.where(in_both))


def reliability(before: Sample, after: Sample, *, k: int, must_all_pass: bool) -> Estimate:
    """Estimate the chance that all of k trials pass, or else that one of them does."""
    is_measured = _cases_with_trials(after, k)
    old = before.passing.where(is_measured)
    new = after.passing.where(is_measured)
    passes = np.rint(new.mean * new.size).astype(int)
    estimate_case = pass_hat_k if must_all_pass else pass_at_k
    counts = zip(passes.tolist(), new.size.tolist(), strict=True)
    values = np.array([estimate_case(passed, trials, k) for passed, trials in counts])

    # Hoeffding: the estimate is at least as precise as one from size / k separate groups of k.
    pass_rate = (passes + old.mean * old.size) / (new.size + old.size)
    chance = (pass_rate if must_all_pass else 1 - pass_rate) ** k
    variance = np.maximum(chance * (1 - chance), values * (1 - values))
    groups = new.size // k
    falling = ShareNoise.of(values, variance, groups)
    if not must_all_pass:
        # For one pass in k to become rarer, single trials must fail more, and each would show it.
        falling = falling._replace(unseen=falling.unseen / k)
    rising = ShareNoise.of(1 - values, variance, groups)
    estimate = estimate_from_noise(falling, rising, new, old)
    return _with_unknown_cases(estimate, is_measured)


def passed_case_change(before: Sample, after: Sample) -> Estimate:
    """Estimate the change in the number of passing cases since the baseline."""
    in_both = measured_in_both(before.passing, after.passing)
    if not in_both.any():
        raise FigureMissing("no case can be compared with the baseline")
    change = estimate_share_change(after.passing.where(in_both), before.passing.where(in_both))
    return change.times(int(in_both.sum()))


def score_stddev(before: Sample, after: Sample) -> Estimate:
    """Estimate the standard deviation of the mean score between runs."""
    return estimate_stddev(after.scores[_cases_with_trials(after, 2)])


def mean_usage(resource: Resource, before: Sample, after: Sample) -> Estimate:
    """Estimate how much of a resource a trial spends."""
    new = _usage_moments(resource, after)
    old = before.usage.get(resource) or _no_trials(new)
    is_answered = new.size > 0
    return estimate_amount(new.where(is_answered), old.where(is_answered))


def usage_growth(resource: Resource, before: Sample, after: Sample) -> Estimate:
    """Estimate the growth in a resource since the baseline."""
    new = _usage_moments(resource, after)
    old = before.usage.get(resource) or _no_trials(new)
    in_both = measured_in_both(old, new)
    if not in_both.any():
        raise FigureMissing(f"the baseline holds no {resource}; refresh it")
    growth = estimate_growth(new.where(in_both), old.where(in_both))
    if resource == "latency" and new.mean[in_both].mean() < _SHORTEST_TIMED_SECONDS:
        return replace(growth, is_too_short_to_time=True)
    return growth


def _with_unknown_cases(estimate: Estimate, is_measured: Flags) -> Estimate:
    """Allow for the cases that were not measured, which could score anything."""
    if is_measured.all():
        return estimate
    share = float(is_measured.mean())
    return replace(estimate.times(share), unknown=1 - share)


def _no_trials(like: Moments) -> Moments:
    return Moments(np.zeros_like(like.mean), np.zeros_like(like.mean), np.zeros_like(like.size))


def _old_metric_moments(metric: str, before: Sample, new: Moments) -> Moments:
    """Return a metric's moments in the baseline, which stores no variance of it.

    It is taken to have been steady if the scores were, and it is steady now.
    """
    old = before.metrics.get(metric) or _no_trials(new)
    if shares_vary(before.score, new):
        return old
    return old._replace(variance=np.zeros_like(old.variance))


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
