"""Holding a measured figure to a floor or a ceiling, at any number of looks.

A limit fails once its bound is refuted, and passes once a miss by its slack is. Both are refuted
by likelihood ratios, so asking again after more trials raises neither chance of an error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf

from gatewright.gates.stats.estimates import Estimate
from gatewright.gates.stats.ratio import is_proof
from gatewright.gates.stats.samples import Sample
from gatewright.gates.verdict import Finding, Verdict, finding
from gatewright.runtime.records.arithmetic import EPSILON

# Estimates a figure from the baseline's sample and the run's. It may raise FigureMissing.
Estimator = Callable[[Sample, Sample], Estimate]

# The highest chance that a miss by the slack passes, on one series of trials.
_PASS_LEVEL = 0.05
# Trials are taken to have shown all that an agent does once there are this many, over the drop.
_TRIALS_TO_SHOW_ALL = 20
# The same for a baseline that varies, whose luck every later check would share.
_BASELINE_TRIALS_TO_SHOW_ALL = 50
# At the last look, a figure that never varied is believed if a case has this many trials.
_TRIALS_TO_BE_STEADY = 5
# Something that would have happened three times on average is seen in 95% of runs.
_RARE_TRIALS = 3
# Noise explains a miss of this many standard errors.
_ERRORS_OF_NOISE = 2.5
# A baseline's noise is itself an estimate, and one of amounts is often too low. So the baseline
# aims at this part of the error that it may have.
_PART_OF_ALLOWED_ERROR = 3 / 4
# Messages give 95% intervals.
_ERRORS_SHOWN = 1.96

_REMEDY = "run the check again to add trials, or leave the limit more room for noise"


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
    # To pass, the run must rule out missing the bound by this much.
    slack: float
    # The gate's `drop_to_catch`, or 0 if it is deterministic.
    drop: float
    # Whether its figure is a change since the baseline, which the old agent may then confirm.
    is_relative: bool = False
    number_format: str = ".3f"
    # Added to the message of a failure.
    remedy: str = ""

    def judge(self, before: Sample, after: Sample, tail: float | None, is_last: bool) -> Finding:
        """Return whether the run keeps the limit.

        `tail` is the chance of a false failure, over all looks. With None, what was measured is
        taken as exact. `is_last` says that no more trials will be run for the limit.
        """
        try:
            figure = self.estimate(before, after)
        except FigureMissing as reason:
            return finding(self.key, "unknown", f"{self.label} is unknown: {reason}")
        if tail is None:
            verdict, remark = self._judge_exactly(figure)
        else:
            verdict, remark = self._judge_with_noise(figure, tail, is_last)
        message = self._describe(figure, shows_noise=tail is not None)
        return finding(self.key, verdict, f"{message}; {remark}" if remark else message)

    def clearance(self, figure: float) -> float:
        """Return how far a figure is on the right side of the bound."""
        return self._sign * (figure - self.bound)

    def is_kept_by(self, baseline: Sample) -> bool:
        """Return whether a baseline keeps the limit by more than its own standard error."""
        figure = self.estimate(baseline, baseline)
        noise = figure.standard_error if self.drop and figure.has_varied else 0
        return self.clearance(figure.value) >= noise - self._margin

    def shortfall_of(self, baseline: Sample, error_share: float) -> float:
        """Return how many times its trials a baseline needs, for a limit that compares with it.

        Its error may be this share of the way from no change to a miss by the slack.
        """
        try:
            figure = self.estimate(baseline, baseline)
        except FigureMissing:
            return 0
        allowed_error = _PART_OF_ALLOWED_ERROR * error_share * self._expected_distance
        # Compared with itself, the baseline counts twice in the error.
        squared_error = figure.squared_error(-self._sign * self._expected_distance) / 2
        for_noise = squared_error / allowed_error**2 if squared_error < inf else 0
        # A baseline that happened to have too few rare trials would make later ones a growth.
        for_rare_trials = 2 * figure.rare_rise / allowed_error
        enough = _BASELINE_TRIALS_TO_SHOW_ALL if figure.has_varied else _TRIALS_TO_SHOW_ALL
        return max(for_noise, min(for_rare_trials, enough / self.drop / figure.trials))

    @property
    def _sign(self) -> int:
        """Return the direction in which the figure gets better."""
        return 1 if self.is_floor else -1

    @cached_property
    def _margin(self) -> float:
        """Return the miss that rounding explains. Under a ceiling it scales with the bound."""
        return EPSILON if self.is_floor else EPSILON * (abs(self.bound) + EPSILON)

    @cached_property
    def _expected_distance(self) -> float:
        """Return how far an innocent change is likely to be from a miss by the slack."""
        if self.is_relative:
            return max(self.clearance(0), 0) + self.slack
        return 2 * self.slack

    def _judge_exactly(self, figure: Estimate) -> tuple[Verdict, str]:
        if self.clearance(figure.value) >= -self._margin:
            return "pass", ""
        if self._least_miss(figure) > self._margin:
            return "fail", self.remedy
        return "unknown", "that depends on the unknown cases"

    def _judge_with_noise(
        self, figure: Estimate, tail: float, is_last: bool
    ) -> tuple[Verdict, str]:
        if self._is_miss_proven(figure, tail, is_last):
            return "fail", self.remedy
        if figure.is_too_short_to_time and self.clearance(figure.value) >= 0:
            return "pass", "the trials are too short to time more exactly"
        doubted = self._format(self.bound - self._sign * self.slack)
        if not self._is_near_enough(figure):
            return "inconclusive", f"the trials are too few to tell that from chance: {_REMEDY}"
        if not self._is_slack_ruled_out(figure, is_last):
            return "inconclusive", f"the trials are too few to rule out {doubted}: {_REMEDY}"
        return "pass", f"{doubted} is ruled out" if self.slack else ""

    def _least_miss(self, figure: Estimate) -> float:
        """Return the miss if the cases that were not measured did as well as they could."""
        return -self.clearance(figure.value + figure.unknown)

    def _is_miss_proven(self, figure: Estimate, tail: float, is_last: bool) -> bool:
        miss = self._least_miss(figure)
        if miss <= self._margin:
            return False
        if self._is_steady(figure, is_last):
            return True
        # While more can follow, trials that agree prove no more than as many tosses of a coin.
        least_error = 0 if is_last else miss * miss / (2 * figure.trials)
        squared_error = max(figure.squared_error(self._sign * miss), least_error)
        expected_miss = self._expected_distance if self.is_relative else self.slack
        return is_proof(figure.log_evidence(miss, squared_error, expected_miss or miss), tail)

    def _is_steady(self, figure: Estimate, is_last: bool) -> bool:
        """Return whether a figure that never varied is believed, though no trials can prove it."""
        repeats = int(figure.sizes.max())
        if figure.has_varied or repeats == 1:
            return False
        return self._has_shown_all(figure) or (is_last and repeats >= _TRIALS_TO_BE_STEADY)

    def _has_shown_all(self, figure: Estimate) -> bool:
        return figure.trials * self.drop >= _TRIALS_TO_SHOW_ALL - EPSILON

    def _is_near_enough(self, figure: Estimate) -> bool:
        """Return whether the estimate meets the bound, or misses it as an unchanged agent may.

        An unchanged agent lies on a relative bound of 0, and beyond it half the time. Only the
        run's own noise excuses that, since a baseline's could have been written by hand.
        """
        miss = -self.clearance(figure.value)
        if miss <= self._margin:
            return True
        is_tight = self.is_relative and 0 <= self.clearance(0) < self.slack
        return is_tight and miss <= _ERRORS_OF_NOISE * figure.own_error

    def _is_slack_ruled_out(self, figure: Estimate, is_last: bool) -> bool:
        distance = self.clearance(figure.value) + self.slack
        could_hide_rare_trials = distance < _RARE_TRIALS * figure.rare_rise
        if could_hide_rare_trials and not (is_last or self._has_shown_all(figure)):
            return False
        squared_error = figure.squared_error(-self._sign * distance)
        evidence = figure.log_evidence(distance, squared_error, self._expected_distance)
        return is_proof(evidence, _PASS_LEVEL)

    def _describe(self, figure: Estimate, *, shows_noise: bool) -> str:
        text = f"{self.label} is {self._format(figure.value)}"
        noise = _ERRORS_SHOWN * figure.standard_error if shows_noise and figure.has_varied else 0
        if figure.unknown:
            text += f" to {self._format(figure.value + figure.unknown)}"
        if 0 < noise < inf:
            text += f" (± {self._format(noise).removeprefix('+')})"
        direction = "at least" if self.is_floor else "at most"
        return f"{text}, and must be {direction} {self.bound:{self.number_format}}"

    def _format(self, figure: float) -> str:
        four_digits = float(f"{figure:.4g}")
        return f"{four_digits:{self.number_format}}"
