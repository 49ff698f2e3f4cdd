"""The stored result of one case, and means over several cases."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import fsum
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import Field, model_validator

from gatewright.runtime.records.arithmetic import mean, round_significant
from gatewright.runtime.records.charges import Count, Tokens
from gatewright.runtime.records.keeping import MOST_DIFFERENT, Spillable

# What a trial spends. Less is better for each.
Resource = Literal["tokens", "cost", "latency", "steps"]
RESOURCES: tuple[Resource, ...] = get_args(Resource)

Share = Annotated[float, Field(ge=0, le=1)]

_PartT = TypeVar("_PartT")
_MOST_SHARED_PARTS = 10_000
# Parts of results that were made lately, by their text.
_shared_parts: dict[str, Any] = {}
_shared_ids: set[int] = set()


@dataclass(slots=True)
class Spread:
    """The mean and the standard deviation of an amount, over the trials of a case."""

    mean: Annotated[float, Field(ge=0)]
    sd: Annotated[float | None, Field(ge=0, description="Absent after a single trial.")] = None

    def __reduce__(self) -> tuple[Any, ...]:
        # This is several times as quick as the default.
        return Spread, (self.mean, self.sd)


@dataclass(slots=True)
class Grades:
    """What the checks made of a case's trials."""

    passes: Count
    scores: list[tuple[Share, Count]]
    metrics: dict[str, Share]


@dataclass(slots=True, kw_only=True)
class CaseResult(Spillable):
    """All the trials of one case."""

    spilled_fields = ("usage", "models", "usage_in_0_1")

    fingerprint: str
    trials: Count
    passes: Count
    errors: Annotated[Count, Field(description="Trials in which the agent broke down.")] = 0
    unknown: Annotated[Count, Field(description="Trials that were not measured.")] = 0
    scores: Annotated[
        list[tuple[Share, Count]],
        Field(description="Each score of a measured trial, with how often it occurred."),
    ]
    metrics: Annotated[dict[str, Share], Field(description="Means over the measured trials.")]
    sightings: Annotated[
        dict[str, Count] | None,
        Field(description="By check, the trials that did what it forbids, unless `metrics` tell."),
    ] = None
    usage: Annotated[
        dict[Resource, Spread],
        Field(description="Per answered trial. Absent where any such trial lacks the figure."),
    ] = field(default_factory=dict)
    models: Annotated[
        dict[str, Tokens] | None,
        Field(description="The tokens behind the cost of all answered trials, by key of `prices`."),
    ] = None
    usage_in_0_1: Annotated[
        dict[Resource, Spread] | None,
        Field(description="What release 0.1.0 would have seen, where that is less than `usage`."),
    ] = None
    grades_in_0_1: Annotated[
        Grades | None,
        Field(description="Without the steps that release 0.1.0 could not see, where they count."),
    ] = None

    def __post_init__(self) -> None:
        # Most cases of a large eval have equal parts. So no part may ever be changed in place.
        self.fingerprint = sys.intern(self.fingerprint)
        if id(self.usage) in _shared_ids:
            # It has the parts of another result.
            return
        self.scores = _shared(self.scores, self.scores)
        self.metrics = _shared(self.metrics, self.metrics)
        amounts = [(name, spread.mean, spread.sd) for name, spread in self.usage.items()]
        own_usage = self.usage
        self.usage = _shared(own_usage, (amounts,))
        if self.usage is own_usage or self.models:
            self.spill_if_many(MOST_DIFFERENT)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        for grades in (self, self.grades_in_0_1 or self):
            scored = sum(count for _, count in grades.scores)
            if scored != self.measured or grades.passes + self.errors > self.measured:
                raise ValueError("its counts do not add up")
        return self

    @property
    def grades(self) -> Grades:
        """Return the part of the result that the checks decide."""
        return Grades(self.passes, self.scores, self.metrics)

    def graded_as_in_0_1(self) -> "CaseResult":
        """Return the result with the grades that release 0.1.0, which saw fewer steps, gives."""
        earlier = self.grades_in_0_1
        if earlier is None:
            return self
        return replace(
            self,
            passes=earlier.passes,
            scores=earlier.scores,
            metrics=earlier.metrics,
            grades_in_0_1=None,
        )

    @property
    def measured(self) -> int:
        """Return the number of trials that have a score, the agent's errors included."""
        return self.trials - self.unknown

    @property
    def answered(self) -> int:
        """Return the number of measured trials in which the agent gave an answer."""
        return self.measured - self.errors

    @property
    def score(self) -> float:
        """Return the mean score. At least one trial must be measured."""
        if len(self.scores) == 1:
            return self.scores[0][0]
        return fsum(value * count for value, count in self.scores) / self.measured

    @property
    def variance(self) -> float:
        """Return the variance of the score between trials. At least two must be measured."""
        centre = self.score
        squares = fsum(count * (value - centre) ** 2 for value, count in self.scores)
        return squares / (self.measured - 1)

    @property
    def pass_rate(self) -> float:
        """Return the share of the measured trials that passed. There must be at least one."""
        return self.passes / self.measured


def _shared(part: _PartT, content: object) -> _PartT:
    """Return an earlier part with the same content, or else this one."""
    if len(_shared_parts) > _MOST_SHARED_PARTS:
        _shared_parts.clear()
        _shared_ids.clear()
    shared: _PartT = _shared_parts.setdefault(repr(content), part)
    _shared_ids.add(id(shared))
    return shared


def metric_means(cases: Iterable[CaseResult]) -> dict[str, float]:
    """Return each metric's mean over the cases that check it."""
    values: dict[str, list[float]] = {}
    for case in cases:
        for name, value in case.metrics.items():
            values.setdefault(name, []).append(value)
    return {name: mean(values[name]) for name in sorted(values)}


def usage_mean(cases: Iterable[CaseResult], resource: Resource) -> float | None:
    """Return what an answered trial spends, with each case given the same weight.

    Return None if no case was answered, or if one that was lacks the figure.
    """
    try:
        means = [case.usage[resource].mean for case in cases if case.answered]
    except KeyError:
        return None
    return round_significant(mean(means)) if means else None
