"""A gate's optional limits: floors on quality, and ceilings on what a trial spends.

To add one, give the Gate a key that is marked `LIMIT`, write a function here that yields its
Limit, and name that function in `limits_of`.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from gatewright.gates.comparing.comparison import case_fingerprints
from gatewright.gates.rules import estimators
from gatewright.gates.rules.bounds import Limit
from gatewright.gates.stats.samples import Sample, baseline_sample
from gatewright.gates.verdict import Finding
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.runtime.records.results import Results
from gatewright.spec.gate import GateManifest


def limits_of(rules: GateManifest, case_count: int) -> list[Limit]:
    """Return the limits that the rules set, in the order in which they are reported."""
    # The miss that is worth catching, as a share. Each limit scales it to its own figure.
    slack = 0 if rules.deterministic else rules.drop_to_catch
    limits = [
        *_min_average_score(rules, slack),
        *_min_metrics(rules, slack),
        *_max_metric_drops(rules, slack),
        *_min_pass_at_k(rules, slack),
        *_min_pass_hat_k(rules, slack),
        *_min_passed_case_delta(rules, slack, case_count),
        *_max_average_score_stddev(rules, slack),
    ]
    for resource in RESOURCES:
        limits += _max_average_usage(rules, slack, resource)
        limits += _max_usage_growth(rules, slack, resource)
    return limits


def judge_limits_exactly(
    rules: GateManifest, baseline: Results | None, run: Results, more_limits: Sequence[Limit] = ()
) -> list[Finding]:
    """Return a finding for each limit, taking what was measured as exact."""
    before = baseline_sample(baseline, case_fingerprints(run))
    after = Sample.of(list(run.cases.values()))
    limits = [*limits_of(rules, len(run.cases)), *more_limits]
    return [limit.judge(before, after, tail=None, is_last=True) for limit in limits]


def _min_average_score(rules: GateManifest, slack: float) -> Iterator[Limit]:
    if rules.min_average_score is not None:
        yield Limit(
            key="min_average_score",
            label="the mean score",
            estimate=estimators.mean_score,
            bound=rules.min_average_score,
            is_floor=True,
            slack=slack,
        )


def _min_metrics(rules: GateManifest, slack: float) -> Iterator[Limit]:
    for metric, floor in rules.min_metrics.items():
        yield Limit(
            key="min_metrics",
            label=f"the mean of `{metric}`",
            estimate=partial(estimators.metric_mean, metric),
            bound=floor,
            is_floor=True,
            slack=slack,
        )


def _max_metric_drops(rules: GateManifest, slack: float) -> Iterator[Limit]:
    for metric, largest_drop in rules.max_metric_drops.items():
        yield Limit(
            key="max_metric_drops",
            label=f"the change in `{metric}`",
            estimate=partial(estimators.metric_change, metric),
            bound=-largest_drop,
            is_floor=True,
            slack=slack,
            is_relative=True,
            is_lenient=True,
            number_format="+.3f",
        )


def _min_pass_at_k(rules: GateManifest, slack: float) -> Iterator[Limit]:
    for k, floor in rules.min_pass_at_k.items():
        yield Limit(
            key="min_pass_at_k",
            label=f"pass@{k}",
            estimate=partial(estimators.reliability, k=int(k), must_all_pass=False),
            bound=floor,
            is_floor=True,
            slack=slack,
        )


def _min_pass_hat_k(rules: GateManifest, slack: float) -> Iterator[Limit]:
    for k, floor in rules.min_pass_hat_k.items():
        yield Limit(
            key="min_pass_hat_k",
            label=f"pass^{k}",
            estimate=partial(estimators.reliability, k=int(k), must_all_pass=True),
            bound=floor,
            is_floor=True,
            slack=slack,
        )


def _min_passed_case_delta(rules: GateManifest, slack: float, case_count: int) -> Iterator[Limit]:
    if rules.min_passed_case_delta is not None:
        yield Limit(
            key="min_passed_case_delta",
            label="the change in passing cases",
            estimate=estimators.passed_case_change,
            bound=rules.min_passed_case_delta,
            is_floor=True,
            slack=slack * case_count,
            is_relative=True,
            # An unchanged agent lies on a bound of 0, and below it half the time.
            is_lenient=rules.min_passed_case_delta <= 0,
            number_format="+.3g",
        )


def _max_average_score_stddev(rules: GateManifest, slack: float) -> Iterator[Limit]:
    if rules.max_average_score_stddev is not None:
        yield Limit(
            key="max_average_score_stddev",
            label="the mean score's standard deviation between runs",
            estimate=estimators.score_stddev,
            bound=rules.max_average_score_stddev,
            is_floor=False,
            slack=slack * rules.max_average_score_stddev,
        )


def _max_average_usage(rules: GateManifest, slack: float, resource: Resource) -> Iterator[Limit]:
    key = f"max_average_{resource}"
    ceiling = getattr(rules, key)
    if ceiling is not None:
        yield Limit(
            key=key,
            label=f"the mean of {resource} a trial",
            estimate=partial(estimators.mean_usage, resource),
            bound=ceiling,
            is_floor=False,
            slack=slack * ceiling,
            number_format=",.8g",
        )


def _max_usage_growth(rules: GateManifest, slack: float, resource: Resource) -> Iterator[Limit]:
    key = f"max_{resource}_growth"
    ceiling = getattr(rules, key)
    if ceiling is not None:
        yield Limit(
            key=key,
            label=f"the growth in {resource}",
            estimate=partial(estimators.usage_growth, resource, ceiling),
            bound=ceiling,
            is_floor=False,
            slack=slack,
            is_relative=True,
            number_format="+z.1%",
        )
