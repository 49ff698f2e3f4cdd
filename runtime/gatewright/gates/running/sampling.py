"""Letting a statistical gate's sequential test choose the trials of a run."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from gatewright.gates.bars import Bar
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.evaluation.measurement import SequentialStop
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.rules.dilution import undiluted_limits
from gatewright.gates.rules.sequential import SequentialRule
from gatewright.gates.rules.supply import NotRunnable, Pairs, TrialCounts
from gatewright.gates.stats.samples import Counts, Floats, OrderedTrials, Sample, baseline_sample
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial_figures import TrialFigures, metric_values


class TrialSource(Protocol):
    """An open run, or a stored one that stands in for it."""

    @property
    def tally(self) -> Tally:
        """Return the trials so far."""

    @property
    def run(self) -> Results:
        """Return what is being run."""

    def measure(self, trials: Mapping[str, int]) -> None:
        """Add this many further trials of each case to the tally."""

    def finish(self, planned: Mapping[str, int] | None = None) -> Outcome:
        """Return the results. `planned` gives the trials of each case that were not reruns."""


class SequentialSampler:
    """Draws the trials of one run for each bar in turn. The bars share the false-alarm rate."""

    def __init__(self, bars: Sequence[Bar], most_trials: int) -> None:
        self._bars = bars
        self._most_trials = most_trials
        # Where the test of each bar stopped, once the run has been sampled.
        self.stops: list[SequentialStop] = []

    def sample(self, source: TrialSource) -> Outcome:
        """Draw trials until every bar's test has stopped, and finish the run."""
        self.stops = [self._test(bar, source) for bar in self._bars]
        counted = self.stops[0].decision.counted.tolist()
        return source.finish(dict(zip(source.tally.cases, counted, strict=True)))

    def _test(self, bar: Bar, source: TrialSource) -> SequentialStop:
        allowance = Allowance.of(bar, source.run)
        available = max(self._most_trials, bar.rules.first_trials)
        rules = allowance.rules_in_force.model_copy(
            update={
                "false_alarm_rate": bar.rules.false_alarm_rate / len(self._bars),
                "max_trials": min(bar.rules.most_trials, available),
            }
        )
        arrays = _TrialArrays(source, allowance)
        test = SequentialRule(
            rules,
            arrays.baseline(),
            least=np.array([case.min_trials for case in source.tally.cases.values()]),
            for_limits=None if rules.max_cost_growth is None else arrays.repriced_baseline,
            more_limits=undiluted_limits(bar, arrays.fingerprints),
        )
        return SequentialStop(test.decide(arrays), allowance)


class _TrialArrays:
    """A run and its baseline as the sequential test sees them, with a row for each case."""

    def __init__(self, source: TrialSource, allowance: Allowance) -> None:
        self._source = source
        self._tally = source.tally
        self._allowance = allowance
        self.fingerprints = {case.id: case.fingerprint for case in source.tally.cases.values()}

    def baseline(self) -> Sample:
        """Return the baseline as it was recorded."""
        return baseline_sample(self._allowance.baseline, self.fingerprints)

    def repriced_baseline(self) -> Sample:
        """Return the baseline at the prices that the run has met so far."""
        baseline = self._allowance.baseline
        if baseline:
            so_far = self._source.run.model_copy(
                update={"cases": self._tally.results(), "prices": self._tally.prices}
            )
            baseline = repriced(baseline, so_far, self._allowance.is_granted)
        return baseline_sample(baseline, self.fingerprints)

    @property
    def carried(self) -> TrialCounts:
        """Return what earlier attempts have measured."""
        return TrialCounts.zeros(len(self.fingerprints))

    def suite_pairs(self, wanted: Counts) -> Pairs:
        """Raise NotRunnable."""
        raise NotRunnable("it is not set up")

    def case_pairs(self, wanted: Counts) -> Pairs:
        """Raise NotRunnable."""
        raise NotRunnable("it is not set up")

    def alone(self, wanted: Counts) -> OrderedTrials:
        """Run the trials that are missing, and return the first `wanted` of each case."""
        counts = dict(zip(self.fingerprints, wanted.tolist(), strict=True))
        missing = {case_id: count - self._tally.count(case_id) for case_id, count in counts.items()}
        self._source.measure({case_id: count for case_id, count in missing.items() if count > 0})

        rows = [self._graded_trials(case_id)[:count] for case_id, count in counts.items()]
        shape = (len(rows), int(wanted.max()))
        scores = np.full(shape, np.nan)
        passes = np.full(shape, np.nan)
        for row, trials in enumerate(rows):
            for column, trial in enumerate(trials):
                if trial.score is not None:
                    scores[row, column] = round(trial.score, PLACES)
                    passes[row, column] = trial.status == "passed"
        return OrderedTrials(scores, passes, self._usage(rows, shape), self._metrics(rows, shape))

    def _graded_trials(self, case_id: str) -> list[TrialFigures]:
        """Return the trials of a case, graded as its baseline was."""
        trials = self._tally.trial_figures(case_id)
        if self._allowance.regrades(case_id, self.fingerprints[case_id]):
            return [trial.graded_in_0_1 or trial for trial in trials]
        return trials

    def _usage(
        self, rows: list[list[TrialFigures]], shape: tuple[int, int]
    ) -> dict[Resource, Floats]:
        """Return the resources that every answered trial reported."""
        amounts = np.full((len(RESOURCES), *shape), np.nan)
        is_answered = np.zeros(shape, bool)
        narrowed = [RESOURCES.index(resource) for resource in self._allowance.narrowed_resources]
        for row, trials in enumerate(rows):
            for column, trial in enumerate(trials):
                if not trial.values:
                    continue
                is_answered[row, column] = True
                amounts[:, row, column] = trial.usage
                if trial.usage_in_0_1:
                    for index in narrowed:
                        amounts[index, row, column] = trial.usage_in_0_1[index]

        usage = {
            resource: values
            for resource, values in zip(RESOURCES, amounts, strict=True)
            if not np.isnan(values[is_answered]).any()
        }
        if not self._tally.has_steps:
            # An agent that never reports a step has not been seen to take none.
            usage.pop("steps", None)
        return usage

    def _metrics(self, rows: list[list[TrialFigures]], shape: tuple[int, int]) -> dict[str, Floats]:
        """Return the metrics that the rules name."""
        rules = self._allowance.rules
        names = {*rules.min_metrics, *rules.max_metric_drops}
        if not names:
            return {}
        metrics = {name: np.full(shape, np.nan) for name in names}
        for row, case in enumerate(self._tally.cases.values()):
            for name, values in metric_values(case, rows[row]).items():
                if name in metrics:
                    metrics[name][row, : len(values)] = np.array(values, float)
        return metrics
