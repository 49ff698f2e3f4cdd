"""Turning the figures of trials into the arrays that the sequential test reads."""

from collections.abc import Mapping, Sequence

import numpy as np

from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.stats.samples import Floats, OrderedTrials, sightings_in
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial_figures import TrialFigures, metric_values


class TrialArrays:
    """Lays out trials of either agent, graded and metered as the baseline's were."""

    def __init__(self, tally: Tally, allowance: Allowance) -> None:
        """`tally` is that of the new agent, whose cases are the rows."""
        self._tally = tally
        self._allowance = allowance

    def of(self, trials: Mapping[str, Sequence[TrialFigures]], width: int) -> OrderedTrials:
        """Return the arrays of these trials, which are given by the id of each case."""
        rows = [self._graded(case_id, trials[case_id]) for case_id in self._tally.cases]
        shape = (len(rows), width)
        scores = np.full(shape, np.nan)
        passes = np.full(shape, np.nan)
        for row, figures in enumerate(rows):
            for column, trial in enumerate(figures):
                if trial.score is not None:
                    scores[row, column] = round(trial.score, PLACES)
                    passes[row, column] = trial.status == "passed"
        usage = self._usage(rows, shape)
        return OrderedTrials(scores, passes, usage, self._metrics(rows, shape), sightings_in(rows))

    def _graded(self, case_id: str, trials: Sequence[TrialFigures]) -> list[TrialFigures]:
        if self._allowance.regrades(case_id, self._tally.cases[case_id].fingerprint):
            return [trial.graded_in_0_1 or trial for trial in trials]
        return list(trials)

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
