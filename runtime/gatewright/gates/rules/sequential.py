"""The sequential test of a statistical gate: when to run more trials, and when to stop.

It knows trials only as arrays, so real runs, `power` and the benchmark all drive this same code.
docs/statistics.md gives the method.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gatewright.gates.rules.bounds import Limit
from gatewright.gates.rules.limits import limits_of
from gatewright.gates.stats.broken import BrokenCases, find_broken_cases
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.intervals import measured_in_both, share_change_interval
from gatewright.gates.stats.samples import Counts, Floats, Moments, OrderedTrials, Sample
from gatewright.gates.verdict import Finding, Verdict, verdict_of, worst
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.spec.gate import GateManifest

# Runs whatever is missing for each case to have so many trials, and returns all trials so far.
DrawTrials = Callable[[Counts], OrderedTrials]

# Shares of the false-alarm rate. The suite's mean gets what is left.
_SHARE_FOR_CASES = 0.2
_SHARE_FOR_LIMITS = 0.2
# The last look that can fail gets this part of each share, and the earlier ones the rest.
_LAST_LOOK_WEIGHT = 0.5
# An earlier look has at most this part of the last one's trials.
_EARLY_LOOK_SIZE = 0.75
# A look passes when the drop worth catching lies outside an interval with this tail.
_RULED_OUT_TAIL = 0.01
# Trials a case at the last look, however few the baseline has.
_FEWEST_TRIALS = 4
_FEWEST_TRIALS_WITH_LIMITS = 10

_MEAN_SCORE = "the mean score"
_PASS_RATE = "the pass rate"


@dataclass(frozen=True)
class Look:
    """A point at which the test judges the trials so far."""

    # For each case.
    trials: int
    # Its share of the chance of a false alarm. With none, it can only pass.
    weight: float


@dataclass
class Decision:
    """What the test concludes at a look, about the suite, its single cases and the limits."""

    # The trials that count for the suite's figures, without the reruns of suspect cases.
    sample: Sample
    counted: Counts
    suite: Verdict
    # What the suite's verdict rests on: "the mean score" or "the pass rate".
    measure: str
    breaks: BrokenCases
    limits: list[Finding] = field(default_factory=list)
    too_many_broke: bool = False

    @property
    def unsettled_rows(self) -> set[int]:
        """Return the cases that may have broken, in too few trials to tell.

        A case is still suspect at the end only if its reruns were not measured.
        """
        return self.breaks.unproven | self.breaks.suspect

    @property
    def verdict(self) -> Verdict:
        """Return the worst of the verdicts on the suite, the cases and the limits."""
        if self.too_many_broke:
            return "fail"
        cases: Verdict = "inconclusive" if self.unsettled_rows else "pass"
        return worst([self.suite, cases, verdict_of(self.limits)])


class _SuiteFigure(NamedTuple):
    """The scores, or the passes, of the baseline and of the run."""

    name: str
    old_trials: Floats
    new_trials: Floats
    old: Moments
    new: Moments


def planned_looks(rules: GateManifest, baseline_trials: int) -> list[Look]:
    """Return the looks, whose trials grow by half each time, up to as many as the baseline has.

    Beyond that the baseline's own noise dominates, so further looks are only for small, steady
    suites that need a few more trials to pass.
    """
    fewest = _FEWEST_TRIALS_WITH_LIMITS if rules.has_limits else _FEWEST_TRIALS
    last = min(max(baseline_trials, fewest, rules.first_trials), (rules.max_trials or 50))

    sizes = [rules.first_trials]
    while sizes[-1] < (rules.max_trials or 50):
        grown = max(sizes[-1] + 1, sizes[-1] * 3 // 2)
        sizes.append(min(grown, (rules.max_trials or 50)))

    early_sizes = [trials for trials in sizes if trials <= _EARLY_LOOK_SIZE * last]
    looks = [Look(trials, (1 - _LAST_LOOK_WEIGHT) / len(early_sizes)) for trials in early_sizes]
    looks.append(Look(last, _LAST_LOOK_WEIGHT if early_sizes else 1))
    looks += [Look(trials, 0) for trials in sizes if trials > last]
    return looks


class SequentialRule:
    """The test of runs against one baseline. Cases that the baseline lacks have rows of NaN.

    `least` gives the fewest trials that each case asks for. `for_limits` gives the baseline as the
    limits are to see it at a look, where that depends on the trials so far. `more_limits` are
    judged beside those of the rules.
    """

    def __init__(
        self,
        rules: GateManifest,
        before: Sample,
        *,
        least: Counts | int = 1,
        check_limits: bool = True,
        for_limits: Callable[[], Sample] | None = None,
        more_limits: Sequence[Limit] = (),
    ) -> None:
        self._rules = rules
        self._before = before
        self._before_for_limits = for_limits
        self._fewest_trials = np.minimum(least, (rules.max_trials or 50))
        self._looks = planned_looks(rules, _typical_trials(before, rules))

        limits = [*limits_of(rules, len(before.scores)), *more_limits]
        self._limits = limits if check_limits else []
        share_for_limits = _SHARE_FOR_LIMITS if limits else 0
        self._suite_level = rules.false_alarm_rate * (1 - _SHARE_FOR_CASES - share_for_limits)
        self._case_level = rules.false_alarm_rate * _SHARE_FOR_CASES
        self._limit_level = rules.false_alarm_rate * _SHARE_FOR_LIMITS / max(len(limits), 1)
        # A case that never scored cannot fall, so its trials tell little unless a limit needs them.
        self._is_idle = (before.score.mean == 0) & (not limits)

    def decide(self, draw: DrawTrials) -> Decision:
        """Draw trials, look by look, until more of them would not change the verdict."""
        drawn = _DrawnTrials(draw, len(self._before.scores))
        limit_findings: list[Finding] = []
        for look, next_look in zip(self._looks, [*self._looks[1:], None], strict=True):
            is_last = next_look is None or next_look.weight == 0
            decision = self._take_look(drawn, look, is_last)
            # The limits have had their last word before a look that can only pass.
            limit_findings = decision.limits or limit_findings
            decision.limits = limit_findings
            self._rerun_suspects(decision, drawn)
            if not self._should_continue(decision, drawn, is_last):
                break
        return decision

    def decide_once(self, after: Sample) -> Decision:
        """Judge stored results, such as a refreshed baseline, as if they were the last look."""
        decision = self._judge(after, after.score.size, _LAST_LOOK_WEIGHT, is_last=True)
        self._find_breaks(decision, after)
        return decision

    def _take_look(self, drawn: "_DrawnTrials", look: Look, is_last: bool) -> Decision:
        counted = np.where(self._is_idle, self._looks[0].trials, look.trials)
        counted = np.maximum(counted, self._fewest_trials)
        decision = self._judge(drawn.first(counted), counted, look.weight, is_last)
        if decision.suite == "fail" and counted.min() < look.trials:
            # The exact test holds only if what was run did not depend on the baseline.
            counted = np.maximum(counted, look.trials)
            decision = self._judge(drawn.first(counted), counted, look.weight, is_last)
        self._find_breaks(decision, drawn.whole_sample)
        return decision

    def _judge(self, after: Sample, counted: Counts, weight: float, is_last: bool) -> Decision:
        """Judge the suite and the limits. The single cases are left to `_find_breaks`."""
        limit_findings = []
        tail = self._limit_level * weight
        if tail:
            before = self._before_for_limits() if self._before_for_limits else self._before
            limit_findings = [limit.judge(before, after, tail, is_last) for limit in self._limits]
        suite, measure = self._judge_suite(after, weight)
        return Decision(after, counted, suite, measure, BrokenCases(), limit_findings)

    def _judge_suite(self, after: Sample, weight: float) -> tuple[Verdict, str]:
        """Return the verdict on the suite as a whole, and the figure that it rests on."""
        if not measured_in_both(self._before.score, after.score).any():
            # With nothing to compare, only the limits can speak. The caller reports that.
            return "pass", _MEAN_SCORE
        figures = _suite_figures(self._before, after)
        level = self._suite_level * weight / len(figures)
        in_doubt = []
        for figure in figures:
            change = share_change_interval(figure.old, figure.new, _RULED_OUT_TAIL)
            matters = change.value < -self._rules.ignored_drop - EPSILON
            if matters and level and suite_p_value(figure.old_trials, figure.new_trials) <= level:
                return "fail", figure.name
            if change.low <= -self._rules.drop_to_catch:
                in_doubt.append(figure.name)
        if in_doubt:
            return "inconclusive", in_doubt[0]
        return "pass", _MEAN_SCORE

    def _find_breaks(self, decision: Decision, whole_sample: Sample) -> None:
        """Note in the decision which single cases broke, or may have."""
        rules = self._rules
        decision.breaks = find_broken_cases(
            self._before, whole_sample, self._case_level, rules.tolerance, (rules.max_trials or 50)
        )
        decision.too_many_broke = len(decision.breaks.broken) > rules.max_regressed_cases

    def _rerun_suspects(self, decision: Decision, drawn: "_DrawnTrials") -> None:
        """Run the cases that may have broken again, until each is settled or the gate fails."""
        most = self._rules.max_trials or 50
        while decision.verdict != "fail":
            rows = [row for row in decision.breaks.suspect if drawn.counts[row] < most]
            if not rows:
                return
            drawn.extend(rows, most)
            self._find_breaks(decision, drawn.whole_sample)

    def _should_continue(self, decision: Decision, drawn: "_DrawnTrials", is_last: bool) -> bool:
        if decision.verdict == "fail" or drawn.coverage < self._rules.min_coverage - EPSILON:
            return False
        if is_last:
            return decision.suite == "inconclusive" and self._could_pass(decision.sample)
        verdicts = [decision.suite, *(finding.verdict for finding in decision.limits)]
        return "inconclusive" in verdicts

    def _could_pass(self, after: Sample) -> bool:
        """Return whether the same figures from the most trials allowed would rule the drop out."""
        rules = self._rules
        scores = after.score
        if scores.variance.max() > EPSILON**2 and rules.on_inconclusive == "warn":
            # It would take many trials, only to remove a warning.
            return False
        at_most_trials = scores._replace(
            size=np.where(scores.size > 0, (rules.max_trials or 50), 0)
        )
        change = share_change_interval(self._before.score, at_most_trials, _RULED_OUT_TAIL)
        return change.low > -rules.drop_to_catch


def _typical_trials(before: Sample, rules: GateManifest) -> int:
    """Return the median of the baseline's trials a case, or what a new baseline would have."""
    sizes = before.score.size
    if not sizes.any():
        return rules.baseline_trials or 10
    return int(np.median(sizes[sizes > 0]))


def _suite_figures(before: Sample, after: Sample) -> list[_SuiteFigure]:
    """Return the mean score, and the pass rate too where partial credit makes the two differ."""
    figures = [_SuiteFigure(_MEAN_SCORE, before.scores, after.scores, before.score, after.score)]
    if before.is_graded or after.is_graded:
        figures.append(
            _SuiteFigure(_PASS_RATE, before.passes, after.passes, before.passing, after.passing)
        )
    return figures


class _DrawnTrials:
    """The trials that one test has drawn so far."""

    # The scores and passes of them all, reruns included. It is set by the first draw.
    whole_sample: Sample

    def __init__(self, draw: DrawTrials, case_count: int) -> None:
        self._draw = draw
        self.counts: Counts = np.zeros(case_count, np.int64)

    @property
    def coverage(self) -> float:
        """Return the share of the trials that were measured."""
        return float(self.whole_sample.score.size.sum() / self.counts.sum())

    def first(self, counts: Counts) -> Sample:
        """Return the first so many trials of each case, drawing any that are missing."""
        if (counts > self.counts).any():
            self._draw_up_to(np.maximum(self.counts, counts))
        return self._trials.first(counts)

    def extend(self, rows: list[int], most: int) -> None:
        """Draw more trials of some cases, up to `most` of each."""
        wanted = self.counts.copy()
        # One at a time at first, when a flaky case is likely to pass; then in fewer rounds.
        more = np.maximum(wanted[rows] // 3, 1)
        wanted[rows] = np.minimum(wanted[rows] + more, most)
        self._draw_up_to(wanted)

    def _draw_up_to(self, wanted: Counts) -> None:
        self.counts = wanted
        self._trials = self._draw(wanted)
        self.whole_sample = OrderedTrials(self._trials.scores, self._trials.passes).first(wanted)
