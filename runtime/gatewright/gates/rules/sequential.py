"""The statistical gate's decision: when to run more trials, and when to stop.

It knows trials only as arrays, so real runs, `power` and the benchmark all drive this same code.
docs/statistics.md gives the method.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gatewright.gates.rules.limits import limits_of
from gatewright.gates.stats.broken import Breaks, find_breaks
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.intervals import paired, share_change
from gatewright.gates.stats.samples import Counts, Moments, Sample, Trials
from gatewright.gates.verdict import Finding, Verdict, worst
from gatewright.runtime.records.results import EPSILON
from gatewright.spec.gate import GateManifest

# Runs whatever is missing for each case to have so many trials, and returns all trials so far.
Draw = Callable[[Counts], Trials]

# Shares of the false-alarm rate. The suite's mean gets what is left.
_FOR_CASES, _FOR_LIMITS = 0.2, 0.2
# A look passes when the drop worth catching lies outside an interval with this tail.
RULED_OUT_TAIL = 0.01
# Trials a case at the last look, however few the baseline has.
_FEWEST, _FEWEST_WITH_LIMITS = 4, 10


@dataclass(frozen=True)
class Look:
    trials: int
    # Its share of the chance of a false alarm. With none, it can only pass.
    weight: float


@dataclass
class Decision:
    # The trials that count for the suite's figures, without the reruns of suspect cases.
    sample: Sample
    counted: Counts
    suite: Verdict
    # What the suite's verdict rests on: "the mean score" or "the pass rate".
    measure: str
    breaks: Breaks
    limits: list[Finding] = field(default_factory=list)
    too_many_broke: bool = False

    @property
    def verdict(self) -> Verdict:
        # A case is still suspect at the end only if its reruns were not measured.
        cases: Verdict = "inconclusive" if self.breaks.unproven | self.breaks.suspect else "pass"
        verdicts = [self.suite, "fail" if self.too_many_broke else cases]
        return worst([*verdicts, *(each.verdict for each in self.limits)])


def planned_looks(rules: GateManifest, baseline_trials: int) -> list[Look]:
    """Trials a case grow by half each time, up to as many as the baseline has.

    Beyond that the baseline's own noise dominates, so further looks are only for small, steady
    suites that need a few more trials to pass.
    """
    first = rules.first_trials
    fewest = _FEWEST_WITH_LIMITS if rules.has_limits else _FEWEST
    last = min(max(baseline_trials, fewest, first), rules.max_trials)
    ladder = [first]
    while ladder[-1] < rules.max_trials:
        ladder.append(min(max(ladder[-1] + 1, ladder[-1] * 3 // 2), rules.max_trials))
    early = [trials for trials in ladder if trials <= 0.75 * last]
    return [
        *(Look(trials, 0.5 / len(early)) for trials in early),
        Look(last, 0.5 if early else 1),
        *(Look(trials, 0) for trials in ladder if trials > last),
    ]


class SequentialRule:
    """Judges runs against one baseline. Cases that the baseline lacks have rows of NaN.

    `least` gives the fewest trials that each case asks for. `for_limits` gives the baseline as the
    limits are to see it at a look, where that depends on the trials so far.
    """

    def __init__(
        self,
        rules: GateManifest,
        before: Sample,
        *,
        least: Counts | int = 1,
        check_limits: bool = True,
        for_limits: Callable[[], Sample] | None = None,
    ) -> None:
        self._for_limits = for_limits
        self._rules, self._before = rules, before
        self._least = np.minimum(least, rules.max_trials)
        limits = limits_of(rules, len(before.scores))
        self._limits = limits if check_limits else []
        self._suite_level = rules.false_alarm_rate * (1 - _FOR_CASES - _FOR_LIMITS * bool(limits))
        self._limit_level = rules.false_alarm_rate * _FOR_LIMITS / max(len(limits), 1)
        sizes = before.score.size
        trials = int(np.median(sizes[sizes > 0])) if sizes.any() else rules.baseline_trials
        self._looks = planned_looks(rules, trials)
        # A case that never scored cannot fall, so its trials would tell little.
        self._is_idle = (before.score.mean == 0) & (not limits)

    def decide(self, draw: Draw) -> Decision:
        run = _SequentialTest(draw, len(self._before.scores))
        limits: list[Finding] = []
        for look, following in zip(self._looks, [*self._looks[1:], None], strict=True):
            is_last = following is None or following.weight == 0
            counted = np.where(self._is_idle, self._looks[0].trials, look.trials)
            counted = np.maximum(counted, self._least)
            decision = self._assess(run, counted, look.weight, is_last)
            if decision.suite == "fail" and counted.min() < look.trials:
                # The exact test holds only if what was run did not depend on the baseline.
                everyone = np.maximum(counted, look.trials)
                decision = self._assess(run, everyone, look.weight, is_last)
            # The limits have had their last word before a look that can only pass.
            decision.limits = limits = decision.limits or limits
            while decision.verdict != "fail" and (rows := self._worth_rerunning(decision, run)):
                run.extend(rows, self._rules.max_trials)
                self._note_breaks(decision, run.all())
            if not self._goes_on(decision, run, is_last):
                break
        return decision

    def decide_once(self, after: Sample) -> Decision:
        """Judge stored results, such as a refreshed baseline, as if they were the last look."""
        decision = self._look(after, after.score.size, 0.5, is_last=True)
        self._note_breaks(decision, after)
        return decision

    def _assess(
        self, run: "_SequentialTest", counted: Counts, weight: float, is_last: bool
    ) -> Decision:
        decision = self._look(run.first(counted), counted, weight, is_last)
        self._note_breaks(decision, run.all())
        return decision

    def _look(self, after: Sample, counted: Counts, weight: float, is_last: bool) -> Decision:
        tail = self._limit_level * weight
        before = self._for_limits() if self._for_limits else self._before
        limits = [each.judge(before, after, tail, is_last) for each in self._limits if tail]
        return Decision(after, counted, *self._suite(after, weight), Breaks(), limits)

    def _suite(self, after: Sample, weight: float) -> tuple[Verdict, str]:
        before, rules = self._before, self._rules
        if not paired(before.score, after.score).any():
            # With nothing to compare, only the limits can speak. The caller reports that.
            return "pass", "the mean score"
        views = [("the mean score", before.scores, after.scores, before.score, after.score)]
        if before.is_graded or after.is_graded:
            views.append(
                ("the pass rate", before.passes, after.passes, before.passing, after.passing)
            )
        in_doubt = []
        for measure, old, new, was, now in views:
            change = share_change(was, now, RULED_OUT_TAIL)
            matters = change.value < -rules.ignored_drop - EPSILON
            level = self._suite_level * weight / len(views)
            if matters and level and suite_p_value(old, new) <= level:
                return "fail", measure
            if change.low <= -rules.drop_to_catch:
                in_doubt.append(measure)
        return ("inconclusive", in_doubt[0]) if in_doubt else ("pass", "the mean score")

    def _note_breaks(self, decision: Decision, everything: Sample) -> None:
        rules = self._rules
        level = rules.false_alarm_rate * _FOR_CASES
        found = find_breaks(self._before, everything, level, rules.tolerance, rules.max_trials)
        decision.breaks = found
        decision.too_many_broke = len(found.broken) > rules.max_regressed_cases

    def _worth_rerunning(self, decision: Decision, run: "_SequentialTest") -> list[int]:
        return [row for row in decision.breaks.suspect if run.spent[row] < self._rules.max_trials]

    def _goes_on(self, decision: Decision, run: "_SequentialTest", is_last: bool) -> bool:
        verdicts = {decision.suite, *(each.verdict for each in decision.limits)}
        coverage = run.all().score.size.sum() / run.spent.sum()
        if decision.verdict == "fail" or coverage < self._rules.min_coverage - EPSILON:
            return False
        if not is_last:
            return "inconclusive" in verdicts
        return decision.suite == "inconclusive" and self._could_pass(decision.sample)

    def _could_pass(self, after: Sample) -> bool:
        """Whether the same figures from the most trials allowed would rule the drop out."""
        mean, variance, size = after.score
        if variance.max() > EPSILON**2 and self._rules.on_inconclusive == "warn":
            # It would take many trials, only to remove a warning.
            return False
        most = Moments(mean, variance, np.where(size > 0, self._rules.max_trials, 0))
        return (
            share_change(self._before.score, most, RULED_OUT_TAIL).low > -self._rules.drop_to_catch
        )


class _SequentialTest:
    """The trials drawn so far."""

    def __init__(self, draw: Draw, cases: int) -> None:
        self._draw = draw
        self.spent: Counts = np.zeros(cases, np.int64)

    def first(self, counts: Counts) -> Sample:
        if (counts > self.spent).any():
            self._grow(np.maximum(self.spent, counts))
        return self._trials.first(counts)

    def extend(self, rows: list[int], most: int) -> None:
        # One at a time at first, when a flaky case is likely to pass; then in fewer rounds.
        wanted = self.spent.copy()
        wanted[rows] = np.minimum(wanted[rows] + np.maximum(wanted[rows] // 3, 1), most)
        self._grow(wanted)

    def all(self) -> Sample:
        return self._all

    def _grow(self, wanted: Counts) -> None:
        self.spent, self._trials = wanted, self._draw(wanted)
        self._all = Trials(self._trials.scores, self._trials.passes).first(wanted)
