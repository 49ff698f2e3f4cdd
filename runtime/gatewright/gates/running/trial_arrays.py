"""Turning the figures of trials into the arrays that the sequential test reads."""

from collections.abc import Mapping, Sequence

import numpy as np

from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.stats.samples import Floats, OrderedTrials, sightings_in
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial_figures import TrialFigures, metric_values

_Rows = Sequence[Sequence[TrialFigures]]


class TrialArrays:
    """Lays out trials of either agent, graded and metered as the baseline's were."""

    def __init__(self, tally: Tally, allowance: Allowance) -> None:
        """`tally` is that of the new agent, whose cases are the rows."""
        self._tally = tally
        self._allowance = allowance

    def of(self, trials: Mapping[str, Sequence[TrialFigures]], width: int) -> OrderedTrials:
        """Return the arrays of these trials, which are given by the ids of their cases."""
        rows = [self._graded(case_id, trials.get(case_id, ())) for case_id in self._tally.cases]
        shape = (len(rows), width)
        scores = np.full(shape, np.nan)
        is_graded = any(_is_graded(trial) for figures in rows for trial in figures)
        passes = np.full(shape, np.nan) if is_graded else scores
        for row, figures in enumerate(rows):
            for column, trial in enumerate(figures):
                if trial.score is not None:
                    scores[row, column] = round(trial.score, PLACES)
                    passes[row, column] = trial.status == "passed"
        usage = self._usage(rows, shape)
        return OrderedTrials(scores, passes, usage, self._metrics(rows, shape), sightings_in(rows))

    def _graded(self, case_id: str, trials: Sequence[TrialFigures]) -> Sequence[TrialFigures]:
        if self._allowance.regrades(case_id, self._tally.cases[case_id].fingerprint):
            return [trial.graded_in_0_1 or trial for trial in trials]
        return trials

    def _usage(self, rows: _Rows, shape: tuple[int, int]) -> dict[Resource, Floats]:
        """Return the resources that the rules limit, if every answered trial reported them."""
        usage = {}
        for resource in RESOURCES:
            amounts = self._amounts(rows, shape, resource) if self._is_limited(resource) else None
            if amounts is not None:
                usage[resource] = amounts
        if not self._tally.has_steps:
            # An agent that never reports a step has not been seen to take none.
            usage.pop("steps", None)
        return usage

    def _is_limited(self, resource: Resource) -> bool:
        keys = (f"max_average_{resource}", f"max_{resource}_growth")
        return any(getattr(self._allowance.rules, key) is not None for key in keys)

    def _amounts(self, rows: _Rows, shape: tuple[int, int], resource: Resource) -> Floats | None:
        """Return what each answered trial spent of a resource, or None if one did not say."""
        index = RESOURCES.index(resource)
        is_narrowed = resource in self._allowance.narrowed_resources
        amounts = np.full(shape, np.nan)
        for row, trials in enumerate(rows):
            for column, trial in enumerate(trials):
                if not trial.values:
                    continue
                usage = trial.usage_in_0_1 if is_narrowed and trial.usage_in_0_1 else trial.usage
                if usage[index] is None:
                    return None
                amounts[row, column] = usage[index]
        return amounts

    def _metrics(self, rows: _Rows, shape: tuple[int, int]) -> dict[str, Floats]:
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


def _is_graded(trial: TrialFigures) -> bool:
    """Return whether its score says anything but 1 for a pass, or 0 for a failure."""
    return trial.score is not None and trial.score != (trial.status == "passed")
