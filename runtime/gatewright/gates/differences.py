"""Paired differences between any two runs or baselines."""

import numpy as np

from gatewright.gates.case_changes import case_changes, moved_cases
from gatewright.gates.comparing.comparison import Comparison, Drift, NamedResults
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.intervals import (
    SHOWN_TAIL,
    Interval,
    amount_change_interval,
    measured_in_both,
    share_change_interval,
)
from gatewright.gates.stats.samples import Floats, Moments, Sample
from gatewright.gates.verdict import CaseChange
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.runtime.records.results import Results, Summary
from gatewright.runtime.records.trial import Source


class Difference(Record):
    """Means over the paired cases. A figure that was not reported is null, never 0."""

    measure: str
    before: float | None
    after: float | None
    change: float | None = None
    # The 95% interval, absent when the trials show no variation to build one from.
    low: float | None = None
    high: float | None = None
    # One-sided and exact, in the direction of the change.
    p_value: float | None = None


class Side(Record):
    """One of the two runs or baselines that are compared."""

    name: str
    target: str
    source: Source
    summary: Summary


class Differences(Record):
    """All the ways in which one run or baseline differs from another."""

    before: Side
    after: Side
    paired_cases: int
    # Why the comparison is incomplete, if it is.
    unknown: str | None
    differences: list[Difference]
    cases: list[CaseChange]
    scorers: Drift
    surfaces: Drift


def differences(before: NamedResults, after: NamedResults) -> Differences:
    """Return how `after` differs from `before`, in its figures, cases, scorers and surfaces."""
    comparison = Comparison(before.results, after.results)
    return Differences(
        before=_side(before),
        after=_side(after),
        paired_cases=len(comparison.pairs),
        unknown=_why_incomplete(before, after, comparison),
        differences=paired_differences(before.results, after.results),
        cases=case_changes(before.results, after.results, moved_cases(comparison), None),
        scorers=comparison.scorers,
        surfaces=comparison.surfaces,
    )


def paired_differences(before: Results, after: Results) -> list[Difference]:
    """Return the differences in the score, the pass rate and each resource, in that order.

    The list is empty if the two have no measured case in common.
    """
    pairs = Comparison(repriced(before, after), after).pairs.values()
    if not pairs:
        return []
    old = Sample.of([pair.before for pair in pairs])
    new = Sample.of([pair.after for pair in pairs])
    return [
        _share_difference("score", old.scores, new.scores),
        _share_difference("pass_rate", old.passes, new.passes),
        *(_usage_difference(resource, old, new) for resource in RESOURCES),
    ]


def score_difference(before: Results, after: Results) -> Difference:
    """Return the difference in the score. The two must have a measured case in common."""
    return paired_differences(before, after)[0]


def _side(side: NamedResults) -> Side:
    results = side.results
    return Side(
        name=side.name, target=results.target, source=results.source, summary=results.summary
    )


def _why_incomplete(
    before: NamedResults, after: NamedResults, comparison: Comparison
) -> str | None:
    if not comparison.pairs:
        return "they have no measured case in common"
    for side in (before, after):
        if side.results.summary.unknown:
            return f"{side.name} has unknown trials"
    return None


def _share_difference(measure: str, old_trials: Floats, new_trials: Floats) -> Difference:
    before = Moments.of(old_trials)
    after = Moments.of(new_trials)
    change = share_change_interval(before, after, SHOWN_TAIL)
    if change.value <= 0:
        p_value = suite_p_value(old_trials, new_trials)
    else:
        p_value = suite_p_value(new_trials, old_trials)
    return _difference(measure, before, after, change, p_value)


def _usage_difference(resource: Resource, old: Sample, new: Sample) -> Difference:
    before = old.usage.get(resource)
    after = new.usage.get(resource)
    if before and after:
        in_both = measured_in_both(before, after)
        if in_both.any():
            change = amount_change_interval(before, after, SHOWN_TAIL)
            return _difference(resource, before.where(in_both), after.where(in_both), change)
    return Difference(measure=resource, before=_mean(before), after=_mean(after))


def _difference(
    measure: str, before: Moments, after: Moments, change: Interval, p_value: float | None = None
) -> Difference:
    has_width = change.low < change.high and np.isfinite(change.low)
    return Difference(
        measure=measure,
        before=_mean(before),
        after=_mean(after),
        change=round_significant(change.value),
        low=round_significant(change.low) if has_width else None,
        high=round_significant(change.high) if has_width else None,
        p_value=p_value,
    )


def _mean(moments: Moments | None) -> float | None:
    if moments is None:
        return None
    return round_significant(moments.mean[moments.size > 0].mean())
