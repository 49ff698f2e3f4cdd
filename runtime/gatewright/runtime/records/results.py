"""Per-case results with the fingerprints of all that produced them.

A run and a baseline are both Results, so one comparison serves any two.
"""

from collections.abc import Callable, Mapping, Sequence
from math import fsum, sqrt
from typing import ClassVar, Self

from pydantic import Field, model_validator

from gatewright.runtime.records.arithmetic import PLACES, mean
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.case_results import (
    RESOURCES,
    CaseResult,
    Resource,
    metric_means,
    usage_mean,
)
from gatewright.runtime.records.charges import Rates
from gatewright.runtime.records.locks import Locks, lock_fingerprints, without_locks
from gatewright.runtime.records.reliability import pass_at_k, pass_hat_k
from gatewright.runtime.records.trial import Source

# The version of metering. Raise it whenever Gatewright comes to see more tokens or steps.
METERING = 2

# This takes the place of the fingerprint of a file that the run itself wrote, such as a memory.
WRITTEN = "written"
# This starts the fingerprint of a file that is read by a coding agent which a command starts.
WRAPPED = "wrapped-"

# A summary has pass@k and pass^k up to this k.
_LARGEST_K = 10


class Summary(SparseRecord):
    """Counts and means over all cases.

    Means give each case the same weight, and are absent when a case has no measurement.
    """

    left_out_at_default = ("score_stddev",)

    cases: int
    trials: int
    passes: int
    errors: int
    unknown: int
    pass_rate: float | None = None
    score: float | None = None
    score_stddev: float | None = Field(
        None,
        description="Of the mean score between runs. Absent with one trial a case.",
    )
    pass_at_k: dict[int, float] = Field({}, description="The chance that one of k trials passes.")
    pass_hat_k: dict[int, float] = Field({}, description="The chance that all of k trials pass.")
    metrics: dict[str, float] = {}
    usage: dict[Resource, float | None] = Field({}, description="Per trial; null if not reported.")


class Results(SparseRecord):
    """The result of each case, with the fingerprints of all that produced them."""

    left_out_at_default: ClassVar[tuple[str, ...]] = (
        "loaded",
        "loaded_is_complete",
        "scorer_files",
        "locks",
    )

    target: str
    prompt_variant: str | None = None
    eval: str
    source: Source
    surfaces: dict[str, str] = Field(description="A fingerprint for each surface of the target.")
    scorers: dict[str, str] = Field(description="A fingerprint for each metric's scorer.")
    summary: Summary = Field(description="For readers. Verdicts are computed from `cases`.")
    cases: dict[str, CaseResult]
    prices: dict[str, Rates] = Field({}, description="Those by which Gatewright priced its cost.")
    metering: int = Field(
        1, description="1 in release 0.1.0, which saw only some tokens and steps. 2 since then."
    )
    loaded: dict[str, str] = Field(
        {},
        description="A fingerprint for each other file that the target read or looked for, and for "
        "each folder that it listed.",
    )
    loaded_is_complete: bool = Field(
        False,
        description="True if all its use of files was seen. A baseline says so only for `watch`.",
    )
    scorer_files: dict[str, str] = Field(
        {},
        description="What `loaded` is for the target, for the user's own scorers.",
    )
    locks: Locks = Field(
        {}, description="The versions in each lock among the surfaces. Release 0.1.0 kept none."
    )

    @model_validator(mode="after")
    def _check_prices(self) -> Self:
        for case in self.cases.values():
            if case.models and not case.models.keys() <= self.prices.keys():
                raise ValueError("a case has a model that is not among its `prices`")
        return self

    @property
    def is_from_0_1(self) -> bool:
        """Return whether release 0.1.0 measured it, which saw fewer tokens and steps."""
        return self.metering < METERING

    @property
    def known_locks(self) -> Locks | None:
        """Return the target's locks, or None for results of release 0.1.0, which do not say."""
        return None if self.is_from_0_1 and not self.locks else self.locks

    def with_locks(self, locks: Locks | None) -> Self:
        """Return the results with these locks among their surfaces, unless they know their own."""
        if locks is None or self.known_locks is not None:
            return self
        surfaces = self.surfaces | lock_fingerprints(locks)
        return self.model_copy(update={"surfaces": surfaces, "locks": locks})

    def has_surfaces_of(self, other: "Results") -> bool:
        """Return whether both have the same surfaces, apart from those that one cannot know."""
        own = other.as_it_sees(self.surfaces)
        others = self.as_it_sees(other.surfaces)
        if self.known_locks is None or other.known_locks is None:
            return without_locks(own) == without_locks(others)
        return own == others

    def as_it_sees(self, surfaces: Mapping[str, str]) -> dict[str, str]:
        """Return surfaces without the files that the release behind these results did not seek."""
        return without_wrapped(surfaces) if self.is_from_0_1 else dict(surfaces)


def without_wrapped(surfaces: Mapping[str, str]) -> dict[str, str]:
    """Return surfaces without the files of a coding agent that a command starts."""
    return {name: value for name, value in surfaces.items() if not value.startswith(WRAPPED)}


def summarise(
    cases: Mapping[str, CaseResult], planned: Mapping[str, CaseResult] | None = None
) -> Summary:
    """Count the trials of all cases, and take their means if every trial was measured.

    `planned` has the results of some cases without their reruns. These stand in for the full
    results in the means, which reruns of failures would bias.
    """
    results = list(cases.values())
    counts = Summary(
        cases=len(results),
        trials=sum(case.trials for case in results),
        passes=sum(case.passes for case in results),
        errors=sum(case.errors for case in results),
        unknown=sum(case.unknown for case in results),
    )
    if not results or counts.unknown or not all(case.measured for case in results):
        return counts
    unbiased = {**cases, **(planned or {})}
    return _with_means(counts, list(unbiased.values()))


def _with_means(counts: Summary, cases: Sequence[CaseResult]) -> Summary:
    fewest_trials = min(case.measured for case in cases)
    return Summary(
        cases=counts.cases,
        trials=counts.trials,
        passes=counts.passes,
        errors=counts.errors,
        unknown=counts.unknown,
        pass_rate=round(mean(case.pass_rate for case in cases), PLACES),
        score=round(mean(case.score for case in cases), PLACES),
        score_stddev=_score_stddev(cases) if fewest_trials > 1 else None,
        pass_at_k=_means_by_k(pass_at_k, cases, fewest_trials),
        pass_hat_k=_means_by_k(pass_hat_k, cases, fewest_trials),
        metrics={name: round(value, PLACES) for name, value in metric_means(cases).items()},
        usage={resource: usage_mean(cases, resource) for resource in RESOURCES},
    )


def _score_stddev(cases: Sequence[CaseResult]) -> float:
    """Return the standard deviation of the mean score between runs of one trial a case."""
    return round(sqrt(fsum(case.variance for case in cases)) / len(cases), PLACES)


def _means_by_k(
    estimator: Callable[[int, int, int], float], cases: Sequence[CaseResult], fewest_trials: int
) -> dict[int, float]:
    """Return the mean of pass@k or pass^k for each k that every case has enough trials for."""
    if fewest_trials <= 1:
        return {}
    means = {}
    for k in range(1, min(fewest_trials, _LARGEST_K) + 1):
        estimates = [estimator(case.passes, case.measured, k) for case in cases]
        means[k] = round(mean(estimates), PLACES)
    return means
