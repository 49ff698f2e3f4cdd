"""Holding a measured figure, with its interval, to a floor or a ceiling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gatewright.gates.stats.intervals import SHOWN_TAIL, Interval
from gatewright.gates.stats.samples import Sample
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.arithmetic import EPSILON

# Estimates a figure from the baseline's sample and the run's, with an interval of the given tail.
# With the tail None, it takes what was measured as exact. It may raise FigureMissing.
Estimator = Callable[[Sample, Sample, float | None], Interval]

# Scores that never varied are believed once a case has this many trials.
_TRIALS_TO_BE_STEADY = 5


class FigureMissing(Exception):
    """The trials do not give the figure that a limit is on. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Limit:
    """A floor or a ceiling on one figure."""

    # The key of the Gate that sets it.
    key: str
    # What messages call the figure.
    label: str
    estimate: Estimator
    bound: float
    is_floor: bool
    # To pass, the run must also rule out missing the bound by this much.
    slack: float
    # Whether its figure is a change since the baseline, which the old agent may then confirm.
    is_relative: bool = False
    # Whether an estimate on the wrong side may pass on the strength of `slack` alone.
    is_lenient: bool = False
    number_format: str = ".3f"
    # Added to the message of a failure.
    remedy: str = ""

    def judge(self, before: Sample, after: Sample, tail: float | None, is_last: bool) -> Finding:
        """Return whether the run keeps the limit. It fails only beyond an interval of `tail`.

        With the tail None, what was measured is taken as exact. `is_last` says that no more
        trials will be run for the limit.
        """
        try:
            # A failure must hold at the gate's own rate of false alarms. A pass, and the message,
            # use the usual 95% interval.
            for_failing = self.estimate(before, after, tail)
            reported = self.estimate(before, after, None if tail is None else SHOWN_TAIL)
        except FigureMissing as reason:
            return finding(self.key, "unknown", f"{self.label} is unknown: {reason}")

        is_met = self.clearance(reported.value) >= -self._margin
        message = self._describe(reported)

        best_case = for_failing.high if self.is_floor else for_failing.low
        is_miss_proven = self.clearance(best_case) < -self._margin
        if is_miss_proven or (not is_met and is_last and self._is_steady(before, after)):
            return finding(
                self.key, "fail", f"{message}; {self.remedy}" if self.remedy else message
            )

        worst_case = reported.low if self.is_floor else reported.high
        is_miss_ruled_out = self.clearance(worst_case) >= -self.slack - self._margin
        if is_miss_ruled_out and (is_met or self.is_lenient):
            return finding(self.key, "pass", message)
        if tail is None:
            return finding(self.key, "unknown", f"{message}; that depends on the unknown cases")
        return finding(self.key, "inconclusive", f"{message}; the trials are too few to tell")

    @cached_property
    def _margin(self) -> float:
        """Return the miss that rounding explains. Under a ceiling it scales with the bound."""
        return EPSILON if self.is_floor else EPSILON * (abs(self.bound) + EPSILON)

    def clearance(self, figure: float) -> float:
        """Return how far a figure is on the right side of the bound."""
        return figure - self.bound if self.is_floor else self.bound - figure

    def _is_steady(self, before: Sample, after: Sample) -> bool:
        """Return whether scores that never varied are believed, though no trials can prove them."""
        if not self.is_floor or after.score.size.max() < _TRIALS_TO_BE_STEADY:
            return False
        return all(sample.score.variance.max() < EPSILON**2 for sample in (before, after))

    def _describe(self, figure: Interval) -> str:
        text = f"{self.label} is {self._format(figure.value)}"
        if figure.low < figure.high and np.isfinite(figure.low):
            text += f" ({self._format(figure.low)} to {self._format(figure.high)})"
        direction = "at least" if self.is_floor else "at most"
        return f"{text}, and must be {direction} {self.bound:{self.number_format}}"

    def _format(self, figure: float) -> str:
        four_digits = float(f"{figure:.4g}")
        return f"{four_digits:{self.number_format}}"
