"""Paired differences between any two runs or baselines."""

from collections.abc import Iterator

import numpy as np

from gatewright.gates.comparing.changes import case_changes, movements
from gatewright.gates.comparing.comparison import Comparison, Drift
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.intervals import (
    SHOWN_TAIL,
    Interval,
    amount_change,
    paired,
    share_change,
)
from gatewright.gates.stats.samples import Moments, Sample
from gatewright.gates.stored.finding import Stored
from gatewright.gates.verdict import CaseChange
from gatewright.runtime.records.results import RESOURCES, Results, Summary, significant
from gatewright.runtime.records.trial import Record, Source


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
    name: str
    target: str
    source: Source
    summary: Summary


class Differences(Record):
    before: Side
    after: Side
    paired_cases: int
    # Why the comparison is incomplete, if it is.
    unknown: str | None
    differences: list[Difference]
    cases: list[CaseChange]
    scorers: Drift
    surfaces: Drift


def differences(before: Stored, after: Stored) -> Differences:
    comparison = Comparison(before.results, after.results)
    pairs = list(comparison.pairs.values())
    unknown = None
    if not pairs:
        unknown = "they have no measured case in common"
    elif lacking := [side.name for side in (before, after) if side.results.summary.unknown]:
        unknown = f"{lacking[0]} has unknown trials"
    return Differences(
        before=_side(before),
        after=_side(after),
        paired_cases=len(pairs),
        unknown=unknown,
        differences=paired_differences(before.results, after.results),
        cases=case_changes(before.results, after.results, movements(comparison), None),
        scorers=comparison.scorers,
        surfaces=comparison.surfaces,
    )


def paired_differences(before: Results, after: Results) -> list[Difference]:
    """The score first. None where they have no measured case in common."""
    pairs = Comparison(repriced(before, after), after).pairs.values()
    samples = (Sample.of([pair[side] for pair in pairs]) for side in (0, 1))
    return list(_differences(*samples)) if pairs else []


def score_difference(before: Results, after: Results) -> Difference:
    """They must have a measured case in common."""
    return paired_differences(before, after)[0]


def _side(stored: Stored) -> Side:
    results = stored.results
    return Side(
        name=stored.name, target=results.target, source=results.source, summary=results.summary
    )


def _differences(before: Sample, after: Sample) -> Iterator[Difference]:
    shares = ("score", before.scores, after.scores), ("pass_rate", before.passes, after.passes)
    for measure, old, new in shares:
        was, now = Moments.of(old), Moments.of(new)
        change = share_change(was, now, SHOWN_TAIL)
        p_value = suite_p_value(old, new) if change.value <= 0 else suite_p_value(new, old)
        yield _difference(measure, was, now, change).model_copy(update={"p_value": p_value})
    for resource in RESOURCES:
        spent, spends = before.usage.get(resource), after.usage.get(resource)
        if spent and spends and (shared := paired(spent, spends)).any():
            change = amount_change(spent, spends, 1, SHOWN_TAIL)
            yield _difference(resource, spent.where(shared), spends.where(shared), change)
        else:
            yield Difference(measure=resource, before=_mean(spent), after=_mean(spends))


def _difference(measure: str, was: Moments, now: Moments, change: Interval) -> Difference:
    has_width = change.low < change.high and np.isfinite(change.low)
    value, low, high = map(significant, change)
    return Difference(
        measure=measure,
        before=_mean(was),
        after=_mean(now),
        change=value,
        low=low if has_width else None,
        high=high if has_width else None,
    )


def _mean(moments: Moments | None) -> float | None:
    return significant(moments.mean[moments.size > 0].mean()) if moments else None
