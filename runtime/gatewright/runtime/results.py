"""Per-case results with the fingerprints of all that produced them.

A run and a baseline are both Results, so one comparison serves any two.
"""

from collections.abc import Iterable, Mapping
from math import fsum
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from gatewright.runtime.trial import Record, Source

# What a trial spends. Less is better for each.
Resource = Literal["tokens", "cost", "latency", "steps"]
RESOURCES: tuple[Resource, ...] = get_args(Resource)

# Scores are stored to this many places, and differences below it are no differences.
PLACES = 6
EPSILON = 10.0**-PLACES

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]


def mean(values: Iterable[float]) -> float:
    values = list(values)
    return fsum(values) / len(values)


class Spread(Record):
    mean: float = Field(ge=0)
    sd: float | None = Field(None, ge=0, description="Absent after a single trial.")


class CaseResult(Record):
    """All the trials of one case."""

    fingerprint: str
    trials: Count
    passes: Count
    errors: Count = Field(0, description="Trials in which the agent broke down.")
    unknown: Count = Field(0, description="Trials that were not measured.")
    scores: list[tuple[Share, Count]] = Field(
        description="Each score of a measured trial, with how often it occurred."
    )
    metrics: dict[str, Share] = Field({}, description="Means over the measured trials.")
    usage: dict[Resource, Spread] = Field(
        {}, description="Per answered trial. Absent where any such trial lacks the figure."
    )

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passes + self.errors > self.measured or (
            self.measured != sum(count for _, count in self.scores)
        ):
            raise ValueError("its counts do not add up")
        return self

    @property
    def measured(self) -> int:
        return self.trials - self.unknown

    @property
    def answered(self) -> int:
        return self.measured - self.errors

    @property
    def score(self) -> float:
        """The mean of the measured trials; there must be one."""
        return fsum(value * count for value, count in self.scores) / self.measured

    @property
    def pass_rate(self) -> float:
        return self.passes / self.measured


class Summary(Record):
    """Means give each case the same weight, and are absent when a case has no measurement."""

    cases: int
    trials: int
    passes: int
    errors: int
    unknown: int
    pass_rate: float | None = None
    score: float | None = None
    metrics: dict[str, float] = {}
    usage: dict[Resource, float | None] = Field({}, description="Per trial; null if not reported.")


class Results(Record):
    target: str
    prompt_variant: str | None = None
    eval: str
    source: Source
    surfaces: dict[str, str] = Field(description="A fingerprint for each surface of the target.")
    scorers: dict[str, str] = Field(description="A fingerprint for each metric's scorer.")
    summary: Summary = Field(description="For readers. Verdicts are computed from `cases`.")
    cases: dict[str, CaseResult]


def summarise(cases: Mapping[str, CaseResult]) -> Summary:
    results = list(cases.values())
    summary = Summary(
        cases=len(results),
        trials=sum(case.trials for case in results),
        passes=sum(case.passes for case in results),
        errors=sum(case.errors for case in results),
        unknown=sum(case.unknown for case in results),
    )
    if not results or summary.unknown or not all(case.measured for case in results):
        return summary
    means = {
        "pass_rate": round(mean(case.pass_rate for case in results), PLACES),
        "score": round(mean(case.score for case in results), PLACES),
        "metrics": {name: round(value, PLACES) for name, value in metric_means(results).items()},
        "usage": {resource: usage_mean(results, resource) for resource in RESOURCES},
    }
    return summary.model_copy(update=means)


def metric_means(cases: Iterable[CaseResult]) -> dict[str, float]:
    """Each metric's mean over the cases that check it."""
    values: dict[str, list[float]] = {}
    for case in cases:
        for name, value in case.metrics.items():
            values.setdefault(name, []).append(value)
    return {name: mean(values[name]) for name in sorted(values)}


def usage_mean(cases: Iterable[CaseResult], resource: Resource) -> float | None:
    spreads = [case.usage.get(resource) for case in cases if case.answered]
    if not spreads or None in spreads:
        return None
    return significant(mean(spread.mean for spread in spreads if spread))


def significant(value: float) -> float:
    return float(f"{value:.7g}")
