"""How often a case broke each of its prohibitions.

A *prohibition* is a check that forbids a tool, a step or a term, and a *sighting* is a trial that
breaks one. Most results tell their sightings by their metrics, and only the others store them.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from gatewright.compiler.plan import Check
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.case_results import CaseResult
from gatewright.spec.registry import SCORER_FILE_KEY

# An answer scores 0 on one of these metrics if it breaks the prohibition, and 1 if it does not.
_ONLY_FORBIDDING = ("forbidden_terms", "forbidden_tools")
# An answer can also fall short on these for other reasons.
_ALSO_FORBIDDING = ("dialogue", "plan", "process", "regex", "trajectory", SCORER_FILE_KEY)


class Prohibition(NamedTuple):
    """One check of one case, which is known by its place among a run's cases."""

    row: int
    check: str


class TimesBroken(NamedTuple):
    """The trials that broke a prohibition. Only results of release 0.1.0 leave that in doubt."""

    at_least: int
    at_most: int


def check_names(checks: Sequence[Check]) -> list[str]:
    """Return the name of each check: its metric, with a number if others share that metric."""
    metrics = [check.metric for check in checks]
    names = []
    for index, metric in enumerate(metrics):
        number = metrics[: index + 1].count(metric)
        names.append(metric if metrics.count(metric) == 1 else f"{metric}#{number}")
    return names


def metric_of(check_name: str) -> str:
    """Return the metric under which the check of this name is reported."""
    return check_name.partition("#")[0]


def may_forbid(metric: str) -> bool:
    """Return whether a check that is reported under this metric may be a prohibition."""
    return metric in (*_ONLY_FORBIDDING, *_ALSO_FORBIDDING)


def sightings_of(case: CaseResult) -> dict[str, int]:
    """Return, by the name of each check that was surely broken, the trials that broke it."""
    if case.sightings is not None:
        return case.sightings
    counts = {name: _shortfall(case, name) for name in _ONLY_FORBIDDING if name in case.metrics}
    return {name: round(count) for name, count in counts.items() if round(count)}


def times_broken(case: CaseResult, check_name: str) -> TimesBroken:
    """Return how many of the case's trials broke the check of this name."""
    sure = sightings_of(case).get(check_name, 0)
    metric = metric_of(check_name)
    if case.sightings is not None or not may_forbid(metric):
        return TimesBroken(sure, sure)
    # An error scores 0 on every metric, whatever the agent did before it.
    in_doubt = case.errors
    if check_name not in _ONLY_FORBIDDING and _shortfall(case, metric):
        in_doubt = case.measured - case.passes
    return TimesBroken(sure, sure + in_doubt)


def sightings_to_store(case: CaseResult, counts: Mapping[str, int]) -> dict[str, int] | None:
    """Return those of the counts that are not 0, or None if the case's figures tell them all."""
    broken = {name: counts[name] for name in sorted(counts) if counts[name]}
    is_told = sightings_of(case) == broken and all(
        times_broken(case, name).at_most == count for name, count in counts.items()
    )
    return None if is_told else broken


def pooled_sightings(first: CaseResult, second: CaseResult) -> dict[str, int] | None:
    """Return the sightings to store for the trials of both results together."""
    if first.sightings is None and second.sightings is None:
        return None
    return dict(sorted((Counter(sightings_of(first)) + Counter(sightings_of(second))).items()))


def sightings_with_metrics(
    case: CaseResult, source: CaseResult, metrics: Collection[str]
) -> dict[str, int] | None:
    """Return the sightings to store for a result that takes these metrics from another."""
    if not metrics or (case.sightings is None and source.sightings is None):
        return case.sightings
    counts = {
        name: count for name, count in sightings_of(case).items() if metric_of(name) not in metrics
    }
    for name, count in sightings_of(source).items():
        if metric_of(name) in metrics:
            counts[name] = ceil(count * case.measured / source.measured)
    return counts


def _shortfall(case: CaseResult, metric: str) -> float:
    """Return how far the values of the answered trials fall short of 1, added up."""
    shortfall = case.answered - case.metrics.get(metric, 1) * case.measured
    rounding_error = case.measured / 10**PLACES
    return shortfall if shortfall > rounding_error else 0
