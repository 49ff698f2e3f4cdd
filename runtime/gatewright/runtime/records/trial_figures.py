"""The numbers that are kept of each trial once its texts have been written to disk."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gatewright.compiler.plan import Case
from gatewright.runtime.records.arithmetic import mean
from gatewright.runtime.records.charges import Tokens
from gatewright.runtime.records.trial import EarlierGrade, NewlySeen, Score, Status, Trial

# What a trial spent of each resource, in the order of `RESOURCES`. None is a figure that it did
# not report. It is a plain tuple since one is made for every trial.
Amounts = tuple[float | None, ...]


class TrialFigures(NamedTuple):
    """The numbers of one trial."""

    number: int
    status: Status
    # None if the trial was not measured.
    score: float | None
    # One value for each check of the case. It is empty if there was no answer to check.
    values: tuple[float, ...]
    usage: Amounts
    # The values of the metrics within checks, each named `METRIC.PART`.
    parts: tuple[tuple[str, float], ...] = ()
    # The metrics whose checks could not see what they forbid.
    unseen: tuple[str, ...] = ()
    # The tokens that Gatewright priced, by the key of their rates.
    models: tuple[tuple[str, Tokens], ...] = ()
    # What release 0.1.0 would have had for `usage`, if that differs.
    usage_in_0_1: Amounts | None = None
    # For each check that forbids something, what the trial did of that.
    sightings: Mapping[str, Sequence[str]] | None = None
    # The same trial as graded without the steps that release 0.1.0 could not see, if that differs.
    graded_in_0_1: "TrialFigures | None" = None


def figures_of(trial: Trial, cost: float | None) -> TrialFigures:
    """Return the numbers of a trial. `cost` is its cost at the run's prices."""
    values = []
    parts = []
    unseen = []
    for score in trial.scores:
        values.append(score.value)
        if score.parts:
            for name, part in score.parts.items():
                parts.append((f"{score.metric}.{name}", part.value))
        if score.unseen:
            unseen.append(score.metric)

    steps = len(trial.trajectory or ())
    usage = (trial.usage.tokens, cost, trial.latency, steps)
    models: tuple[tuple[str, Tokens], ...] = ()
    if trial.charges:
        models = tuple((charge.rates.key, charge.tokens) for charge in trial.charges)
    usage_in_0_1 = _usage_in_0_1(usage, trial.newly_seen) if trial.newly_seen else None

    return TrialFigures(
        trial.number,
        trial.status,
        trial.score,
        tuple(values),
        usage,
        tuple(parts),
        tuple(unseen),
        models,
        usage_in_0_1,
        trial.sightings,
    )


def _usage_in_0_1(usage: Amounts, newly_seen: NewlySeen) -> Amounts:
    no_latency = 0
    additions = (newly_seen.tokens, newly_seen.cost, no_latency, newly_seen.steps)
    earlier: list[float | None] = []
    for amount, addition in zip(usage, additions, strict=True):
        earlier.append(max(amount - addition, 0) if amount else amount)
    return tuple(earlier)


def with_grades_in_0_1(figures: TrialFigures, case: Case, scores: Sequence[Score]) -> TrialFigures:
    """Add how release 0.1.0 would have graded the trial, without the steps that it could not see.

    A baseline of that release is compared with those grades.
    """
    if figures.score is None:
        return figures

    values = []
    parts = []
    status: Status = "passed"
    weighted_sum = 0.0
    cap = 1.0
    for check, score in zip(case.checks, scores, strict=True):
        grade = _grade_as_release_0_1(score)
        values.append(grade.value)
        for name, value in grade.parts.items():
            parts.append((f"{score.metric}.{name}", value))
        weighted_sum += grade.value * check.weight
        if not grade.passed:
            status = "failed"
            if check.is_cap:
                cap = min(cap, grade.value)

    weighted_mean = weighted_sum / sum(check.weight for check in case.checks)
    regraded = figures._replace(
        status=status, score=min(weighted_mean, cap), values=tuple(values), parts=tuple(parts)
    )
    return figures._replace(graded_in_0_1=regraded)


def _grade_as_release_0_1(score: Score) -> EarlierGrade:
    if score.in_0_1:
        return score.in_0_1
    parts = {name: part.value for name, part in (score.parts or {}).items()}
    return EarlierGrade(score.value, not score.failed, parts)


def metric_values(case: Case, trials: Sequence[TrialFigures]) -> dict[str, list[float | None]]:
    """Return, for each metric and part of a case, its value in each trial.

    An error counts as 0 for every metric. Any other trial that lacks a metric has None.
    """
    values_by_trial = [_values_by_metric(case, trial) for trial in trials]
    names = {check.metric for check in case.checks}.union(*values_by_trial)

    columns = {}
    for name in sorted(names):
        column: list[float | None] = []
        for trial, values in zip(trials, values_by_trial, strict=True):
            if name in values:
                column.append(mean(values[name]))
            elif trial.status == "error":
                column.append(0)
            else:
                column.append(None)
        columns[name] = column
    return columns


def _values_by_metric(case: Case, trial: TrialFigures) -> dict[str, list[float]]:
    """Return a trial's values by their metric, which several checks may share."""
    values: dict[str, list[float]] = {}
    for check, value in zip(case.checks, trial.values, strict=False):
        if check.metric not in trial.unseen:
            values.setdefault(check.metric, []).append(value)
    for name, value in trial.parts:
        values.setdefault(name, []).append(value)
    return values
