"""The live tier's figures, from trials that were run here or captured elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from gatewright.features.variants.subject import Variant
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Results

Metric = Literal["pass_rate", "time_seconds", "tokens"]

# What the comparison of runs calls them.
_MEASURES: dict[str, Metric] = {
    "pass_rate": "pass_rate",
    "latency": "time_seconds",
    "tokens": "tokens",
}


class Reading(NamedTuple):
    """One trial. None is a value that was lost."""

    task: str
    passed: bool | None
    time_seconds: float | None
    tokens: int | None


@dataclass
class Measured:
    readings: list[Reading] = field(default_factory=list)
    # Why it does not count as a measurement.
    reasons: list[str] = field(default_factory=list)
    results: Results | None = None
    # Where its trials are.
    folder: str | None = None


class LiveRow(Record):
    variant: Variant
    tier: Literal["tier2-live"] = "tier2-live"
    status: Literal["OK", "UNKNOWN"]
    reasons: list[str]
    folder: str | None
    trial_count: int
    trials: list[dict[str, object]]
    # The 95% interval of each delta, where the trials allow one.
    intervals: dict[Metric, tuple[float, float]]


class Benchmark(Record):
    """`benchmark.json`."""

    run_summary: dict[Variant, dict[Metric, dict[Literal["mean", "stddev"], float]]]
    delta: dict[Variant, dict[Metric, float]]
    status: Literal["OK", "UNKNOWN"]
    unknown: list[Variant]
    tier: Literal["tier2-live"] = "tier2-live"


class LiveTier(Benchmark):
    rows: list[LiveRow]

    @property
    def benchmark(self) -> bytes:
        return self.model_dump_json(indent=2, exclude={"rows"}).encode() + b"\n"


def live_tier(measured: Mapping[Variant, Measured]) -> LiveTier:
    whole = {variant: each for variant, each in measured.items() if not each.reasons}
    summary = {variant: _summary(each.readings) for variant, each in whole.items()}
    means = {variant: _by_task(each.readings) for variant, each in whole.items()}
    base = means.get("original")
    delta = {
        variant: {name: round_significant(own[name] - base[name]) for name in base}
        for variant, own in means.items()
        if base and variant != "original"
    }
    rows = [
        LiveRow(
            variant=variant,
            status="UNKNOWN" if each.reasons else "OK",
            reasons=each.reasons,
            folder=each.folder,
            trial_count=len(each.readings),
            trials=[reading._asdict() for reading in each.readings],
            intervals=_intervals(whole["original"], each) if variant in delta else {},
        )
        for variant, each in measured.items()
    ]
    unknown = [variant for variant in measured if variant not in whole]
    status: Literal["OK", "UNKNOWN"] = "UNKNOWN" if unknown else "OK"
    return LiveTier(run_summary=summary, delta=delta, status=status, unknown=unknown, rows=rows)


def _summary(readings: Sequence[Reading]) -> dict[Metric, dict[Literal["mean", "stddev"], float]]:
    """With one trial a task, the spread would be that of the tasks and not of the agent."""
    is_repeated = len({each.task for each in readings}) < len(readings)
    summary: dict[Metric, dict[Literal["mean", "stddev"], float]] = {}
    for metric, key in zip(_MEASURES.values(), Reading._fields[1:], strict=True):
        values = [float(getattr(each, key)) for each in readings]
        summary[metric] = {"mean": round_significant(fmean(values))}
        if is_repeated:
            summary[metric]["stddev"] = round_significant(stdev(values))
    return summary


def _by_task(readings: Sequence[Reading]) -> dict[Metric, float]:
    """Or two variants would differ merely for having repeated different tasks."""
    tasks: dict[str, list[Reading]] = {}
    for each in readings:
        tasks.setdefault(each.task, []).append(each)
    return {
        metric: fmean(fmean(getattr(each, key) for each in task) for task in tasks.values())
        for metric, key in zip(_MEASURES.values(), Reading._fields[1:], strict=True)
    }


def _intervals(original: Measured, variant: Measured) -> dict[Metric, tuple[float, float]]:
    from gatewright.gates.differences import paired_differences

    assert original.results and variant.results
    return {
        _MEASURES[each.measure]: (each.low, each.high)
        for each in paired_differences(original.results, variant.results)
        if each.measure in _MEASURES and each.low is not None and each.high is not None
    }
