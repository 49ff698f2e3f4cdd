"""Turning the figures of trials into the arrays that the sequential test reads."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from gatewright.compiler.plan import Case
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.stats.samples import Floats, OrderedTrials, Sightings, sightings_in
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.runtime.records.sightings import Prohibition
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial_figures import TrialFigures, metric_values

_Rows = Sequence[Sequence[TrialFigures]]
# The figures of only so many cases are in memory at once.
_ROWS_AT_ONCE = 1000


class TrialArrays:
    """Lays out trials of either agent, graded and metered as the baseline's were."""

    def __init__(self, tally: Tally, allowance: Allowance) -> None:
        """`tally` is that of the new agent, whose cases are the rows."""
        self._tally = tally
        self._allowance = allowance

    def of(self, trials: Iterable[Sequence[TrialFigures]], width: int) -> OrderedTrials:
        """Return the arrays of these trials, which are given for each of the tally's cases."""
        cases = list(self._tally.cases.values())
        scores = np.full((len(cases), width), np.nan)
        passes = scores
        usage = {resource: np.full_like(scores, np.nan) for resource in self._limited_resources()}
        rules = self._allowance.rules
        names = {*rules.min_metrics, *rules.max_metric_drops}
        metrics = {name: np.full_like(scores, np.nan) for name in names}
        sightings: dict[Prohibition, Sightings] = {}

        graded = (self._graded(case, own) for case, own in zip(cases, trials, strict=True))
        for start in range(0, len(cases), _ROWS_AT_ONCE):
            rows = list(islice(graded, _ROWS_AT_ONCE))
            part = slice(start, start + len(rows))
            if passes is scores and any(_is_graded(trial) for row in rows for trial in row):
                passes = scores.copy()
            _fill_scores(scores[part], passes[part], rows)
            for resource in list(usage):
                if not self._fill_amounts(usage[resource][part], rows, resource):
                    del usage[resource]
            if metrics:
                _fill_metrics({name: metrics[name][part] for name in names}, cases[part], rows)
            for (row, check), seen in sightings_in(rows).items():
                sightings[Prohibition(start + row, check)] = seen
        return OrderedTrials(scores, passes, usage, metrics, sightings)

    def _graded(self, case: Case, trials: Sequence[TrialFigures]) -> Sequence[TrialFigures]:
        if self._allowance.regrades(case.id, case.fingerprint):
            return [trial.graded_in_0_1 or trial for trial in trials]
        return trials

    def _limited_resources(self) -> list[Resource]:
        """Return the resources that the rules limit."""
        limited = [resource for resource in RESOURCES if self._is_limited(resource)]
        # An agent that never reports a step has not been seen to take none.
        return [resource for resource in limited if resource != "steps" or self._tally.has_steps]

    def _is_limited(self, resource: Resource) -> bool:
        keys = (f"max_average_{resource}", f"max_{resource}_growth")
        return any(getattr(self._allowance.rules, key) is not None for key in keys)

    def _fill_amounts(self, amounts: Floats, rows: _Rows, resource: Resource) -> bool:
        """Enter what each answered trial spent of a resource. Return False if one did not say."""
        index = RESOURCES.index(resource)
        is_narrowed = resource in self._allowance.narrowed_resources
        for row, trials in enumerate(rows):
            for column, trial in enumerate(trials):
                if not trial.values:
                    continue
                usage = trial.usage_in_0_1 if is_narrowed and trial.usage_in_0_1 else trial.usage
                if usage[index] is None:
                    return False
                amounts[row, column] = usage[index]
        return True


def _fill_scores(scores: Floats, passes: Floats, rows: _Rows) -> None:
    for row, trials in enumerate(rows):
        for column, trial in enumerate(trials):
            if trial.score is not None:
                scores[row, column] = round(trial.score, PLACES)
                passes[row, column] = trial.status == "passed"


def _fill_metrics(metrics: dict[str, Floats], cases: Sequence[Case], rows: _Rows) -> None:
    for row, case in enumerate(cases):
        for name, values in metric_values(case, rows[row]).items():
            if name in metrics:
                metrics[name][row, : len(values)] = np.array(values, float)


def _is_graded(trial: TrialFigures) -> bool:
    """Return whether its score says anything but 1 for a pass, or 0 for a failure."""
    return trial.score is not None and trial.score != (trial.status == "passed")
