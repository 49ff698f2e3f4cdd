"""The live tier's figures, from trials that were run here or captured elsewhere."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Literal, get_args

from gatewright.features.variants.family import Variant
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Results

Metric = Literal["pass_rate", "time_seconds", "tokens"]
METRICS: tuple[Metric, ...] = get_args(Metric)
# `stddev` is absent where no task was repeated.
MetricSummary = dict[Literal["mean", "stddev"], float]

# The metrics, by the names that a comparison of runs gives them.
_METRICS_BY_MEASURE: dict[str, Metric] = {
    "pass_rate": "pass_rate",
    "latency": "time_seconds",
    "tokens": "tokens",
}


class BenchmarkTrial(Record):
    """What the benchmark needs of one trial. None stands for a value that was lost."""

    task: str
    passed: bool | None
    time_seconds: float | None
    tokens: int | None

    @property
    def lost_fields(self) -> list[str]:
        """Return the names of the values that were lost."""
        return [name for name, value in self if value is None]

    def value_of(self, metric: Metric) -> float:
        """Return the trial's value of a metric. It must not have been lost."""
        values = {
            "pass_rate": self.passed,
            "time_seconds": self.time_seconds,
            "tokens": self.tokens,
        }
        value = values[metric]
        assert value is not None
        return float(value)


@dataclass(frozen=True)
class VariantMeasurement:
    """The trials of one variant."""

    trials: list[BenchmarkTrial]
    # Why the trials do not count as a measurement. If there is no reason, they do.
    unknown_reasons: list[str]
    # The trials folded by task. They are present at least where the measurement counts.
    results: Results | None = None
    # Where the trials are stored.
    folder: str | None = None


class LiveRow(Record):
    """The trials of one variant, as `--json` prints them."""

    variant: Variant
    tier: Literal["tier2-live"] = "tier2-live"
    status: Literal["OK", "UNKNOWN"]
    reasons: list[str]
    folder: str | None
    trial_count: int
    trials: list[BenchmarkTrial]
    # The 95% interval of each delta, where the trials allow one.
    intervals: dict[Metric, tuple[float, float]]


class Benchmark(Record):
    """The content of `benchmark.json`."""

    run_summary: dict[Variant, dict[Metric, MetricSummary]]
    # Each variant minus the original, where both were measured.
    delta: dict[Variant, dict[Metric, float]]
    status: Literal["OK", "UNKNOWN"]
    unknown: list[Variant]
    tier: Literal["tier2-live"] = "tier2-live"


class LiveTier(Benchmark):
    """The benchmark, with the trials behind it."""

    rows: list[LiveRow]
    # The adapter that ran the trials. None for those that another harness captured.
    program: str | None

    def benchmark_json(self) -> bytes:
        """Return the bytes of `benchmark.json`."""
        left_out = {"rows"} if self.program else {"rows", "program"}
        return self.model_dump_json(indent=2, exclude=left_out).encode() + b"\n"


def live_tier(
    measurements: Mapping[Variant, VariantMeasurement], program: str | None = None
) -> LiveTier:
    """Summarise each variant that was measured in full, and compare it with the original."""
    original = measurements.get("original")
    if original and original.unknown_reasons:
        original = None

    summaries = {}
    deltas = {}
    unknown = []
    rows = []
    for variant, measurement in measurements.items():
        intervals = {}
        if measurement.unknown_reasons:
            unknown.append(variant)
        else:
            summaries[variant] = _summaries(measurement.trials)
            if original and variant != "original":
                deltas[variant] = _deltas(original, measurement)
                intervals = _intervals(original, measurement)
        rows.append(_row(variant, measurement, intervals))

    return LiveTier(
        run_summary=summaries,
        delta=deltas,
        status="UNKNOWN" if unknown else "OK",
        unknown=unknown,
        rows=rows,
        program=program,
    )


def _row(
    variant: Variant, measurement: VariantMeasurement, intervals: dict[Metric, tuple[float, float]]
) -> LiveRow:
    return LiveRow(
        variant=variant,
        status="UNKNOWN" if measurement.unknown_reasons else "OK",
        reasons=measurement.unknown_reasons,
        folder=measurement.folder,
        trial_count=len(measurement.trials),
        trials=measurement.trials,
        intervals=intervals,
    )


def _summaries(trials: Sequence[BenchmarkTrial]) -> dict[Metric, MetricSummary]:
    # With one trial a task, the spread would be that of the tasks and not that of the agent.
    is_repeated = len({trial.task for trial in trials}) < len(trials)
    summaries: dict[Metric, MetricSummary] = {}
    for metric in METRICS:
        values = [trial.value_of(metric) for trial in trials]
        summaries[metric] = {"mean": round_significant(fmean(values))}
        if is_repeated:
            summaries[metric]["stddev"] = round_significant(stdev(values))
    return summaries


def _deltas(original: VariantMeasurement, variant: VariantMeasurement) -> dict[Metric, float]:
    deltas = {}
    for metric in METRICS:
        before = _mean_over_tasks(original.trials, metric)
        after = _mean_over_tasks(variant.trials, metric)
        deltas[metric] = round_significant(after - before)
    return deltas


def _mean_over_tasks(trials: Sequence[BenchmarkTrial], metric: Metric) -> float:
    """Return a mean in which each task weighs the same, however often it was repeated.

    Otherwise two variants would differ merely for having repeated different tasks.
    """
    values_by_task = defaultdict(list)
    for trial in trials:
        values_by_task[trial.task].append(trial.value_of(metric))
    return fmean(fmean(values) for values in values_by_task.values())


def _intervals(
    original: VariantMeasurement, variant: VariantMeasurement
) -> dict[Metric, tuple[float, float]]:
    # Imported late, since scipy is slow to load.
    from gatewright.gates.differences import paired_differences

    assert original.results and variant.results
    intervals = {}
    for difference in paired_differences(original.results, variant.results):
        metric = _METRICS_BY_MEASURE.get(difference.measure)
        if metric and difference.low is not None and difference.high is not None:
            intervals[metric] = (difference.low, difference.high)
    return intervals
