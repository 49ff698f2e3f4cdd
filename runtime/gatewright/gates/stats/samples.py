"""Trials as arrays, with a row for each case. NaN is a trial that was not run or not measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatewright.runtime.records.results import RESOURCES, CaseResult, Resource, Results

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Moments(NamedTuple):
    """For each case. The mean is 0 where the count is 0, and the variance where it is below 2."""

    mean: Floats
    variance: Floats
    size: Counts

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        known = ~np.isnan(values)
        size = known.sum(axis=1)
        mean = np.where(known, values, 0).sum(axis=1) / np.maximum(size, 1)
        deviations = np.where(known, values - mean[:, None], 0)
        return cls(mean, (deviations**2).sum(axis=1) / np.maximum(size - 1, 1), size)

    def where(self, chosen: Flags) -> "Moments":
        return Moments(self.mean[chosen], self.variance[chosen], self.size[chosen])


@dataclass(frozen=True)
class Sample:
    scores: Floats
    passes: Floats
    # Only the resources that every answered trial reported.
    usage: Mapping[Resource, Moments] = field(default_factory=dict)
    metrics: Mapping[str, Moments] = field(default_factory=dict)

    @cached_property
    def score(self) -> Moments:
        return Moments.of(self.scores)

    @cached_property
    def passing(self) -> Moments:
        return self.score if self.passes is self.scores else Moments.of(self.passes)

    @cached_property
    def is_graded(self) -> bool:
        """Whether any score says something other than pass or fail."""
        return not np.array_equal(self.scores, self.passes, equal_nan=True)

    @classmethod
    def of(cls, cases: Sequence[CaseResult | None]) -> "Sample":
        """From stored results, which keep no order of trials. None is a case that is absent."""
        width = max([1, *(case.measured for case in cases if case)])
        scores, passes = np.full((2, len(cases), width), np.nan)
        for row, case in enumerate(cases):
            if case and case.measured:
                scores[row, : case.measured] = [s for s, count in case.scores for _ in range(count)]
                passes[row, : case.measured] = np.arange(case.measured)[::-1] < case.passes
        usage = {name: moments for name in RESOURCES if (moments := _usage(cases, name))}
        names = {name for case in cases if case for name in case.metrics}
        return cls(scores, passes, usage, {name: _metric(cases, name) for name in names})


def baseline_sample(baseline: Results | None, fingerprints: Mapping[str, str]) -> Sample:
    """A row for each of today's cases, empty where the baseline does not hold that very case."""
    held = baseline.cases if baseline else {}
    return Sample.of(
        [
            held[id] if id in held and held[id].fingerprint == fingerprint else None
            for id, fingerprint in fingerprints.items()
        ]
    )


def _metric(cases: Sequence[CaseResult | None], name: str) -> Moments:
    """Only means are stored, so the variance is the most that such a mean allows."""
    mean = np.array([case.metrics.get(name, 0) if case else 0 for case in cases], float)
    size = np.array([c.measured if c and name in c.metrics else 0 for c in cases], np.int64)
    return Moments(mean, mean * (1 - mean) * (size > 1) * size / np.maximum(size - 1, 1), size)


def _usage(cases: Sequence[CaseResult | None], resource: Resource) -> Moments | None:
    mean, variance = np.zeros((2, len(cases)))
    size = np.zeros(len(cases), np.int64)
    for row, case in enumerate(cases):
        if case and case.answered:
            if (spread := case.usage.get(resource)) is None:
                return None
            mean[row], variance[row], size[row] = spread.mean, (spread.sd or 0) ** 2, case.answered
    return Moments(mean, variance, size) if size.any() else None


@dataclass(frozen=True)
class Trials:
    """A run's trials in the order of their numbers."""

    scores: Floats
    passes: Floats
    usage: Mapping[Resource, Floats] = field(default_factory=dict)
    # Only those that a rule names.
    metrics: Mapping[str, Floats] = field(default_factory=dict)

    def first(self, counts: Counts) -> Sample:
        """The first so many of each case. Counts fixed in advance give unbiased means."""
        width = counts.max()
        is_counted = np.arange(width) < counts[:, None]

        def cut(values: Floats) -> Floats:
            return np.where(is_counted, values[:, :width], np.nan)

        scores = cut(self.scores)
        passes = scores if self.passes is self.scores else cut(self.passes)
        usage = {name: Moments.of(cut(values)) for name, values in self.usage.items()}
        return Sample(
            scores, passes, usage, {k: Moments.of(cut(v)) for k, v in self.metrics.items()}
        )
