"""A gate's optional limits: floors on quality, and ceilings on what a trial spends.

To add one, give the Gate a key that is marked `LIMIT`, write a function here that yields its
Limit, and name that function in `limits_of`.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from gatewright.gates.comparing.comparison import case_fingerprints
from gatewright.gates.rules.limits import estimators
from gatewright.gates.rules.limits.bounds import Estimator, Limit
from gatewright.gates.stats.samples import Sample, baseline_sample
from gatewright.gates.verdict import Finding
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.runtime.records.results import Results
from gatewright.spec.gate import GateManifest


def limits_of(rules: GateManifest, case_count: int) -> list[Limit]:
    """Return the limits that the rules set, in the order in which they are reported."""
    # Each limit scales this share to the miss that is worth catching in its own figure.
    drop = 0 if rules.deterministic else rules.drop_to_catch
    limits = [
        *_min_average_score(rules, drop),
        *_min_metrics(rules, drop),
        *_max_metric_drops(rules, drop),
        *_min_pass_at_k(rules, drop),
        *_min_pass_hat_k(rules, drop),
        *_min_passed_case_delta(rules, drop, case_count),
        *_max_average_score_stddev(rules, drop),
    ]
    for resource in RESOURCES:
        limits += _max_average_usage(rules, drop, resource)
        limits += _max_usage_growth(rules, drop, resource)
    return limits


def held_to_stored(
    limits: Sequence[Limit], figures: Collection[str], stored: Callable[[], Sample]
) -> list[Limit]:
    """Return the limits. Those on a change in these figures always compare with `stored`."""
    keys = set()
    for figure in figures:
        kind, _, name = figure.partition(".")
        keys.add("max_metric_drops" if kind == "metrics" else f"max_{name}_growth")

    def held(limit: Limit) -> Limit:
        return replace(limit, estimate=lambda _, after: limit.estimate(stored(), after))

    return [held(limit) if limit.key in keys else limit for limit in limits]


def judge_limits_exactly(
    rules: GateManifest, baseline: Results | None, run: Results, more_limits: Sequence[Limit] = ()
) -> list[Finding]:
    """Return a finding for each limit, taking what was measured as exact."""
    before = baseline_sample(baseline, case_fingerprints(run))
    after = Sample.of(list(run.cases.values()))
    limits = [*limits_of(rules, len(run.cases)), *more_limits]
    return [limit.judge(before, after, tail=None, is_last=True) for limit in limits]


def _floor(key: str, label: str, estimate: Estimator, bound: float, drop: float) -> Limit:
    """Return a floor on a share. It tells apart two shares a drop apart, one on either side."""
    return Limit(
        key=key,
        label=label,
        estimate=estimate,
        bound=bound,
        is_floor=True,
        slack=min(drop / 2, bound),
        drop=drop,
    )


def _min_average_score(rules: GateManifest, drop: float) -> Iterator[Limit]:
    floor = rules.min_average_score
    if floor is not None:
        yield _floor("min_average_score", "the mean score", estimators.mean_score, floor, drop)


def _min_metrics(rules: GateManifest, drop: float) -> Iterator[Limit]:
    for metric, floor in rules.min_metrics.items():
        estimate = partial(estimators.metric_mean, metric)
        yield _floor("min_metrics", f"the mean of `{metric}`", estimate, floor, drop)


def _max_metric_drops(rules: GateManifest, drop: float) -> Iterator[Limit]:
    for metric, largest_drop in rules.max_metric_drops.items():
        yield Limit(
            key="max_metric_drops",
            label=f"the change in `{metric}`",
            estimate=partial(estimators.metric_change, metric),
            bound=-largest_drop,
            is_floor=True,
            slack=drop,
            drop=drop,
            is_relative=True,
            number_format="+.3f",
        )


def _min_pass_at_k(rules: GateManifest, drop: float) -> Iterator[Limit]:
    for k, floor in rules.min_pass_at_k.items():
        estimate = partial(estimators.reliability, k=int(k), must_all_pass=False)
        yield _floor("min_pass_at_k", f"pass@{k}", estimate, floor, drop)


def _min_pass_hat_k(rules: GateManifest, drop: float) -> Iterator[Limit]:
    for k, floor in rules.min_pass_hat_k.items():
        estimate = partial(estimators.reliability, k=int(k), must_all_pass=True)
        yield _floor("min_pass_hat_k", f"pass^{k}", estimate, floor, drop)


def _min_passed_case_delta(rules: GateManifest, drop: float, case_count: int) -> Iterator[Limit]:
    if rules.min_passed_case_delta is not None:
        yield Limit(
            key="min_passed_case_delta",
            label="the change in passing cases",
            estimate=estimators.passed_case_change,
            bound=rules.min_passed_case_delta,
            is_floor=True,
            slack=drop * case_count,
            drop=drop,
            is_relative=True,
            number_format="+.3g",
        )


def _max_average_score_stddev(rules: GateManifest, drop: float) -> Iterator[Limit]:
    if rules.max_average_score_stddev is not None:
        yield Limit(
            key="max_average_score_stddev",
            label="the mean score's standard deviation between runs",
            estimate=estimators.score_stddev,
            bound=rules.max_average_score_stddev,
            is_floor=False,
            slack=drop * rules.max_average_score_stddev,
            drop=drop,
        )


def _max_average_usage(rules: GateManifest, drop: float, resource: Resource) -> Iterator[Limit]:
    key = f"max_average_{resource}"
    ceiling = getattr(rules, key)
    if ceiling is not None:
        yield Limit(
            key=key,
            label=f"the mean of {resource} a trial",
            estimate=partial(estimators.mean_usage, resource),
            bound=ceiling,
            is_floor=False,
            slack=drop * ceiling,
            drop=drop,
            number_format=",.8g",
        )


def _max_usage_growth(rules: GateManifest, drop: float, resource: Resource) -> Iterator[Limit]:
    key = f"max_{resource}_growth"
    ceiling = getattr(rules, key)
    if ceiling is not None:
        yield Limit(
            key=key,
            label=f"the growth in {resource}",
            estimate=partial(estimators.usage_growth, resource),
            bound=ceiling,
            is_floor=False,
            slack=drop,
            drop=drop,
            is_relative=True,
            number_format="+z.1%",
        )
