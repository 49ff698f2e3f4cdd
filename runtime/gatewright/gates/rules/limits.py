"""A gate's optional limits: floors on quality, and ceilings on what a trial spends."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from gatewright.gates.stats.intervals import (
    SHOWN_TAIL,
    Interval,
    amount_change,
    paired,
    share_change,
    share_interval,
    spread_interval,
    variances,
)
from gatewright.gates.stats.samples import Flags, Moments, Sample, baseline_sample
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.reliability import pass_at_k, pass_hat_k
from gatewright.runtime.records.results import EPSILON, RESOURCES, Resource, Results
from gatewright.spec.gate import GateManifest


class _FigureMissing(Exception):
    pass


@dataclass(frozen=True)
class Limit:
    key: str
    label: str
    direction: Literal["at least", "at most"]
    bound: float
    # From the baseline, the run and a tail. Raises _NotMeasured.
    measure: Callable[[Sample, Sample, float | None], Interval]
    # To pass, the run must also rule out missing the bound by this much.
    slack: float = 0
    # Whether an estimate on the wrong side may pass on the strength of `slack` alone.
    is_lenient: bool = False
    style: str = ".3g"

    def judge(self, before: Sample, after: Sample, tail: float | None, is_last: bool) -> Finding:
        """With the tail None, what was measured is taken as exact."""
        try:
            strict = self.measure(before, after, tail)
            shown = self.measure(before, after, tail and SHOWN_TAIL)
        except _FigureMissing as reason:
            return finding(self.key, "unknown", f"{self.label} is unknown: {reason}")
        sign = 1 if self.direction == "at least" else -1
        best, worst = (strict.high, shown.low) if sign > 0 else (strict.low, shown.high)
        margin = EPSILON * (1 if sign > 0 else abs(self.bound) + EPSILON)
        is_met = sign * (shown.value - self.bound) >= -margin

        value, low, high = (f"{float(f'{each:.4g}'):{self.style}}" for each in shown)
        text = f"{self.label} is {value}"
        if shown.low < shown.high and np.isfinite(shown.low):
            text += f" ({low} to {high})"
        text += f", and must be {self.direction} {self.bound:{self.style}}"
        # Scores that never varied are believed, though no number of trials could prove them.
        is_steady = is_last and sign > 0 and after.score.size.max() >= 5
        is_steady &= all(side.score.variance.max() < EPSILON**2 for side in (before, after))
        if sign * (best - self.bound) < -margin or (is_steady and not is_met):
            return finding(self.key, "fail", text)
        if (is_met or self.is_lenient) and sign * (worst - self.bound) >= -self.slack - margin:
            return finding(self.key, "pass", text)
        if tail is None:
            return finding(self.key, "unknown", f"{text}; that depends on the unknown cases")
        return finding(self.key, "inconclusive", f"{text}; the trials are too few to tell")


def judge_exactly(rules: GateManifest, baseline: Results | None, run: Results) -> list[Finding]:
    before = baseline_sample(baseline, {id: case.fingerprint for id, case in run.cases.items()})
    after = Sample.of(list(run.cases.values()))
    return [limit.judge(before, after, None, True) for limit in limits_of(rules, len(run.cases))]


def limits_of(rules: GateManifest, cases: int) -> list[Limit]:
    return [*_floors(rules, cases), *_ceilings(rules)]


def _floors(rules: GateManifest, cases: int) -> Iterator[Limit]:
    slack = 0 if rules.deterministic else rules.drop_to_catch
    floor = partial(Limit, direction="at least", slack=slack, style=".3f")
    if (bound := rules.min_average_score) is not None:
        yield floor("min_average_score", "the mean score", bound=bound, measure=_score)
    for name, bound in rules.min_metrics.items():
        yield floor(
            "min_metrics", f"the mean of `{name}`", bound=bound, measure=partial(_metric, name)
        )
    for name, bound in rules.max_metric_drops.items():
        label, change = f"the change in `{name}`", partial(_metric_change, name)
        yield floor(
            "max_metric_drops", label, bound=-bound, measure=change, is_lenient=True, style="+.3f"
        )
    for k, bound in rules.min_pass_at_k.items():
        measure = partial(_reliability, int(k), False)
        yield floor("min_pass_at_k", f"pass@{k}", bound=bound, measure=measure)
    for k, bound in rules.min_pass_hat_k.items():
        measure = partial(_reliability, int(k), True)
        yield floor("min_pass_hat_k", f"pass^{k}", bound=bound, measure=measure)
    if (delta := rules.min_passed_case_delta) is not None:
        yield Limit(
            *("min_passed_case_delta", "the change in passing cases", "at least", delta),
            measure=_passed_cases,
            slack=slack * cases,
            # An unchanged agent lies on a bound of 0, and below it half the time.
            is_lenient=delta <= 0,
            style="+.3g",
        )


def _ceilings(rules: GateManifest) -> Iterator[Limit]:
    # The excess that is worth catching: this share of a bound, or this much more growth.
    slack = 0 if rules.deterministic else rules.drop_to_catch
    ceiling = partial(Limit, direction="at most")
    if (bound := rules.max_average_score_stddev) is not None:
        label = "the mean score's standard deviation between runs"
        key = "max_average_score_stddev"
        yield ceiling(key, label, bound=bound, measure=_spread, slack=slack * bound, style=".3f")
    for resource in RESOURCES:
        if (bound := getattr(rules, key := f"max_average_{resource}")) is not None:
            label, measure = f"the mean of {resource} a trial", partial(_amount, resource)
            yield ceiling(
                key, label, bound=bound, measure=measure, slack=slack * bound, style=",.8g"
            )
        if (bound := getattr(rules, key := f"max_{resource}_growth")) is not None:
            label, measure = f"the growth in {resource}", partial(_growth, resource, bound)
            yield ceiling(key, label, bound=bound, measure=measure, slack=slack, style="+z.1%")


def _with_unknown(interval: Interval, measured: Flags) -> Interval:
    """A case that was not measured could score anything, and is not left out of the mean."""
    share = float(measured.mean())
    return Interval(interval.value * share, interval.low * share, interval.high * share + 1 - share)


def _measured(after: Sample, trials: int = 1) -> Flags:
    measured = after.score.size >= trials
    if not measured.any():
        raise _FigureMissing(f"no case has {trials} scored trial{'s' * (trials > 1)}")
    return measured


def _score(before: Sample, after: Sample, tail: float | None) -> Interval:
    measured = _measured(after)
    now = after.score.where(measured)
    variance = variances(now, before.score.where(measured))
    return _with_unknown(share_interval(now.mean, variance, now.size, tail), measured)


def _scored(name: str, after: Sample) -> Moments:
    if name not in after.metrics or not after.metrics[name].size.any():
        raise _FigureMissing("no trial was scored on it")
    return after.metrics[name]


def _metric(name: str, before: Sample, after: Sample, tail: float | None) -> Interval:
    now = _scored(name, after)
    # A case that was not measured at all may be one that has this metric.
    has_it = now.size > 0
    measured = has_it[has_it | (after.score.size == 0)]
    was = before.metrics.get(name, now._replace(size=now.size * 0))
    now, was = now.where(has_it), was.where(has_it)
    return _with_unknown(share_interval(now.mean, variances(now, was), now.size, tail), measured)


def _metric_change(name: str, before: Sample, after: Sample, tail: float | None) -> Interval:
    now, was = _scored(name, after), before.metrics.get(name)
    if was is None or not paired(was, now).any():
        raise _FigureMissing("the baseline does not hold it; refresh it")
    return share_change(was, now, tail)


def _reliability(
    k: int, all_of: bool, before: Sample, after: Sample, tail: float | None
) -> Interval:
    measured = _measured(after, k)
    was, now = before.passing.where(measured), after.passing.where(measured)
    passes = np.rint(now.mean * now.size).astype(int)
    estimator = pass_hat_k if all_of else pass_at_k
    values = np.array([estimator(int(p), int(n), k) for p, n in zip(passes, now.size, strict=True)])
    # Hoeffding: the estimate is at least as precise as one from size / k separate groups of k.
    rate = (passes + was.mean * was.size) / (now.size + was.size)
    chance = (rate if all_of else 1 - rate) ** k
    variance = np.maximum(chance * (1 - chance), values * (1 - values))
    return _with_unknown(share_interval(values, variance, now.size // k, tail), measured)


def _passed_cases(before: Sample, after: Sample, tail: float | None) -> Interval:
    if not (cases := int(paired(before.passing, after.passing).sum())):
        raise _FigureMissing("no case can be compared with the baseline")
    return Interval(*(cases * each for each in share_change(before.passing, after.passing, tail)))


def _spread(before: Sample, after: Sample, tail: float | None) -> Interval:
    return spread_interval(after.scores[_measured(after, 2)], tail)


def _reported(resource: Resource, after: Sample) -> Moments:
    if resource not in after.usage or not after.usage[resource].size.any():
        reason = f"the agent must report its {resource} with every answer"
        if resource == "cost":
            reason += ", or each model that it calls must have a listed or declared `price`"
        raise _FigureMissing(reason)
    return after.usage[resource]


def _amount(resource: Resource, before: Sample, after: Sample, tail: float | None) -> Interval:
    now = _reported(resource, after)
    was = before.usage.get(resource) or Moments(now.mean * 0, now.mean * 0, now.size * 0)
    return amount_change(was, now, 0, tail)


def _growth(
    resource: Resource, allowed: float, before: Sample, after: Sample, tail: float | None
) -> Interval:
    now, was = _reported(resource, after), before.usage.get(resource)
    if was is None or not (shared := paired(was, now)).any():
        raise _FigureMissing(f"the baseline holds no {resource}; refresh it")
    excess, base = amount_change(was, now, 1 + allowed, tail), float(was.mean[shared].mean())
    if base == 0:
        return Interval(*(np.inf if each > 0 else 0 for each in excess))
    # Stored means are rounded, which must not break a bound of 0.
    growths = (allowed + each / base for each in excess)
    return Interval(*(0 if abs(each) < EPSILON else each for each in growths))
