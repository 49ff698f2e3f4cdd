"""Trials as arrays, with a row for each case and a column for each trial.

NaN stands for a trial that was not run or not measured.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatewright.runtime.records.case_results import RESOURCES, CaseResult, Resource
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.sightings import Prohibition, sightings_of
from gatewright.runtime.records.trial_figures import TrialFigures

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

# This bounds the memory of the arrays that a calculation makes on its way.
_ROWS_AT_ONCE = 4096


class Moments(NamedTuple):
    """The mean, the variance and the number of the measured trials, for each case.

    The mean is 0 for a case with no trial, and the variance is 0 for one with fewer than two.
    """

    mean: Floats
    variance: Floats
    size: Counts

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        """Return the moments of each row, leaving out NaN."""
        if len(values) > _ROWS_AT_ONCE:
            starts = range(0, len(values), _ROWS_AT_ONCE)
            parts = [cls.of(values[start : start + _ROWS_AT_ONCE]) for start in starts]
            return cls(*map(np.concatenate, zip(*parts, strict=True)))
        is_measured = ~np.isnan(values)
        size = is_measured.sum(axis=1)
        mean = np.where(is_measured, values, 0).sum(axis=1) / np.maximum(size, 1)
        deviations = np.where(is_measured, values - mean[:, None], 0)
        variance = (deviations**2).sum(axis=1) / np.maximum(size - 1, 1)
        return cls(mean, variance, size)

    def where(self, chosen: Flags) -> "Moments":
        """Return the moments of only the chosen cases."""
        return Moments(self.mean[chosen], self.variance[chosen], self.size[chosen])

    def choose(self, chosen: Flags, other: "Moments") -> "Moments":
        """Return these moments for the chosen cases, and those of `other` for the rest."""
        return Moments(
            np.where(chosen, self.mean, other.mean),
            np.where(chosen, self.variance, other.variance),
            np.where(chosen, self.size, other.size),
        )

    def times(self, factors: Floats) -> "Moments":
        """Return the moments if each case's values were multiplied by its factor."""
        return Moments(self.mean * factors, self.variance * factors**2, self.size)


class Sightings(NamedTuple):
    """The trials of one case that broke one prohibition."""

    columns: tuple[int, ...] = ()
    # The forbidden things that were seen in them, where those are known.
    things: tuple[str, ...] = ()

    def among_first(self, count: int) -> "Sightings":
        """Return the sightings in the case's first so many trials."""
        if not self.columns or self.columns[-1] < count:
            return self
        columns = self.columns[: bisect_left(self.columns, count)]
        return Sightings(columns, self.things if columns else ())

    def plus(self, later: "Sightings") -> "Sightings":
        """Return these sightings, and those in later columns."""
        things = tuple(sorted({*self.things, *later.things}))
        return Sightings(self.columns + later.columns, things)


@dataclass(frozen=True)
class Sample:
    """One side of a comparison: the trials of a baseline, or those of a run that count."""

    scores: Floats
    # 1 for a trial that passed, and 0 for one that did not.
    passes: Floats
    # Only the resources that every answered trial reported.
    usage: Mapping[Resource, Moments] = field(default_factory=dict)
    metrics: Mapping[str, Moments] = field(default_factory=dict)
    # A run has every prohibition here. Stored results have only those that were broken.
    sightings: Mapping[Prohibition, Sightings] = field(default_factory=dict)
    # The moments, where the trials of a case do not all weigh the same.
    weighted_score: Moments | None = None
    weighted_passing: Moments | None = None

    @classmethod
    def of(cls, cases: Sequence[CaseResult | None]) -> "Sample":
        """Build a sample from stored results. None gives an empty row, for a case that is absent.

        Stored results keep no order of trials. Here each row has its lowest scores first and its
        passes last.
        """
        most_trials = max((case.measured for case in cases if case), default=0)
        shape = (len(cases), max(most_trials, 1))
        scores = np.full(shape, np.nan)
        is_graded = any(case and _is_graded(case) for case in cases)
        passes = np.full(shape, np.nan) if is_graded else scores
        for row, case in enumerate(cases):
            if case and case.measured:
                scores[row, : case.measured] = _score_of_each_trial(case)
                if is_graded:
                    failures = case.measured - case.passes
                    passes[row, : case.measured] = np.arange(case.measured) >= failures
        usage = _usage_by_resource(cases)
        return cls(scores, passes, usage, _metrics_by_name(cases), _stored_sightings(cases))

    def seen(self, prohibition: Prohibition) -> Sightings:
        """Return the trials that broke a prohibition."""
        return self.sightings.get(prohibition, Sightings())

    @property
    def has_prohibition(self) -> Flags:
        """Return the cases of a run that forbid something."""
        flags = np.zeros(len(self.scores), bool)
        flags[[prohibition.row for prohibition in self.sightings]] = True
        return flags

    def where(self, chosen: Flags) -> "Sample":
        """Return the sample of only the chosen cases."""
        usage = {name: moments.where(chosen) for name, moments in self.usage.items()}
        metrics = {name: moments.where(chosen) for name, moments in self.metrics.items()}
        return Sample(
            self.scores[chosen],
            self.passes[chosen],
            usage,
            metrics,
            weighted_score=self.weighted_score and self.weighted_score.where(chosen),
            weighted_passing=self.weighted_passing and self.weighted_passing.where(chosen),
        )

    def as_counted(self) -> "Sample":
        """Return the sample with the same weight for every trial of a case."""
        return replace(self, weighted_score=None, weighted_passing=None)

    @cached_property
    def score(self) -> Moments:
        """Return the moments of each case's scores."""
        return self.weighted_score or Moments.of(self.scores)

    @cached_property
    def passing(self) -> Moments:
        """Return the moments of each case's passes. Their mean is its pass rate."""
        if self.passes is self.scores:
            return self.score
        return self.weighted_passing or Moments.of(self.passes)

    @cached_property
    def is_graded(self) -> bool:
        """Return whether any score says something other than pass or fail."""
        if self.passes is self.scores:
            return False
        return not np.array_equal(self.scores, self.passes, equal_nan=True)


@dataclass(frozen=True)
class OrderedTrials:
    """A run's trials so far, in the order of their numbers."""

    scores: Floats
    passes: Floats
    usage: Mapping[Resource, Floats] = field(default_factory=dict)
    # Only those that a rule names.
    metrics: Mapping[str, Floats] = field(default_factory=dict)
    # For every prohibition, also one that no trial broke.
    sightings: Mapping[Prohibition, Sightings] = field(default_factory=dict)

    def whole(self) -> Sample:
        """Return a sample of all the trials."""
        cases, width = self.scores.shape
        return self.first(np.full(cases, width))

    def first(self, counts: Counts) -> Sample:
        """Return a sample of each case's first trials, as many as `counts` says.

        Counts that were fixed in advance give unbiased means. Counting the further trials of a
        case that was run again because it failed would not.
        """
        width = counts.max()
        is_counted = np.arange(width) < counts[:, None]

        def counted(values: Floats) -> Floats:
            values = values[:, :width]
            # Mostly there is nothing to leave out, and so no need for a copy.
            if values.shape == is_counted.shape and (is_counted | np.isnan(values)).all():
                return values
            return np.where(is_counted, values, np.nan)

        scores = counted(self.scores)
        passes = scores if self.passes is self.scores else counted(self.passes)
        usage = {name: Moments.of(counted(values)) for name, values in self.usage.items()}
        metrics = {name: Moments.of(counted(values)) for name, values in self.metrics.items()}
        sightings = {
            prohibition: seen.among_first(counts[prohibition.row])
            for prohibition, seen in self.sightings.items()
        }
        return Sample(scores, passes, usage, metrics, sightings)


def sightings_in(rows: Sequence[Sequence[TrialFigures]]) -> dict[Prohibition, Sightings]:
    """Return the sightings of every prohibition, from the trials of each case in their order."""
    sightings: dict[Prohibition, Sightings] = {}
    for row, trials in enumerate(rows):
        for column, trial in enumerate(trials):
            for check, things in (trial.sightings or {}).items():
                prohibition = Prohibition(row, check)
                seen = sightings.setdefault(prohibition, Sightings())
                if things:
                    all_things = tuple(sorted({*seen.things, *things}))
                    sightings[prohibition] = Sightings((*seen.columns, column), all_things)
    return sightings


def baseline_sample(baseline: Results | None, fingerprints: Mapping[str, str]) -> Sample:
    """Return a baseline's trials, with a row for each of today's cases.

    `fingerprints` has those cases by id. The row of a case that is new or has changed is empty.
    """
    stored_cases = baseline.cases if baseline else {}
    rows = []
    for id, fingerprint in fingerprints.items():
        case = stored_cases.get(id)
        is_unchanged = case is not None and case.fingerprint == fingerprint
        rows.append(case if is_unchanged else None)
    return Sample.of(rows)


def _is_graded(case: CaseResult) -> bool:
    """Return whether its scores say anything but 0 for each failure, and then 1 for each pass."""
    plain = [(0, case.measured - case.passes), (1, case.passes)]
    return case.scores != [(score, count) for score, count in plain if count]


def _score_of_each_trial(case: CaseResult) -> list[float]:
    scores: list[float] = []
    for score, count in case.scores:
        scores.extend([score] * count)
    return scores


def _stored_sightings(cases: Sequence[CaseResult | None]) -> dict[Prohibition, Sightings]:
    return {
        Prohibition(row, check): Sightings(tuple(range(count)))
        for row, case in enumerate(cases)
        if case
        for check, count in sightings_of(case).items()
    }


def _metrics_by_name(cases: Sequence[CaseResult | None]) -> dict[str, Moments]:
    names: set[str] = set()
    for case in cases:
        if case:
            names.update(case.metrics)
    return {name: _metric_moments(cases, name) for name in names}


def _metric_moments(cases: Sequence[CaseResult | None], name: str) -> Moments:
    """Return the moments of one metric, of which only the means are stored.

    The variance is the most that such a mean allows: that of trials that all scored 0 or 1.
    """
    mean = np.zeros(len(cases))
    size = np.zeros(len(cases), np.int64)
    for row, case in enumerate(cases):
        if case and name in case.metrics:
            mean[row] = case.metrics[name]
            size[row] = case.measured
    largest_variance = mean * (1 - mean) * size / np.maximum(size - 1, 1)
    return Moments(mean, np.where(size > 1, largest_variance, 0), size)


def _usage_by_resource(cases: Sequence[CaseResult | None]) -> dict[Resource, Moments]:
    usage = {}
    for resource in RESOURCES:
        moments = _usage_moments(cases, resource)
        if moments is not None:
            usage[resource] = moments
    return usage


def _usage_moments(cases: Sequence[CaseResult | None], resource: Resource) -> Moments | None:
    """Return the moments of one resource, or None unless every answered case has the figure."""
    mean = np.zeros(len(cases))
    variance = np.zeros(len(cases))
    size = np.zeros(len(cases), np.int64)
    for row, case in enumerate(cases):
        if not case or not case.answered:
            continue
        spread = case.usage.get(resource)
        if spread is None:
            return None
        mean[row] = spread.mean
        variance[row] = (spread.sd or 0) ** 2
        size[row] = case.answered
    return Moments(mean, variance, size) if size.any() else None
