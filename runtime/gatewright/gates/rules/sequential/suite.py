"""Settling the means and the limits of a statistical gate, in rounds over all its cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gatewright.gates.rules.baseline_size import is_too_small
from gatewright.gates.rules.draws import Draws
from gatewright.gates.rules.levels import FalseAlarmLevels
from gatewright.gates.rules.limits.bounds import Limit
from gatewright.gates.rules.sequential.decision import Confirmation, Decision
from gatewright.gates.rules.sequential.drift import OldAgentFall, most_drift
from gatewright.gates.rules.sequential.looks import LookPlan
from gatewright.gates.rules.sequential.means import MeanTest, Reading
from gatewright.gates.stats.samples import Counts, Flags, Sample
from gatewright.gates.verdict import Finding, Verdict, finding, worst
from gatewright.spec.gate import GateManifest

# More trials alone are not worth running once the baseline's squared error is this many times
# theirs: where pairs can follow, and where nothing can.
_NOISE_RATIO_TO_CONFIRM = 2
_NOISE_RATIO_TO_STOP = 10
# Idle cases are left out of the pairs only if all that they could lose is this small.
_NEGLIGIBLE_SHARE_OF_DROP = 0.2


@dataclass(frozen=True)
class SuiteQuestions:
    """All that is asked of the suite as a whole."""

    rules: GateManifest
    before: Sample
    levels: FalseAlarmLevels
    means: Sequence[MeanTest]
    limits: Sequence[Limit]
    # Gives the baseline as the limits are to see it, which can depend on the trials so far.
    before_for_limits: Callable[[], Sample]
    # The fewest trials that each case asks for.
    least: Counts
    # The cases that need one trial only, unless they score in it or forbid something.
    is_idle: Flags
    # How far the old agent may have fallen from its baseline.
    most_drift: float

    @property
    def drop(self) -> float:
        """Return the fall in the mean score that a pass rules out."""
        return self.means[0].drop if self.means else self.rules.drop_to_catch


class SuiteTest:
    """One attempt at the suite's questions. It keeps its `decision` up to date."""

    def __init__(self, questions: SuiteQuestions, draws: Draws) -> None:
        """Run the first look."""
        self._questions = questions
        self._draws = draws
        self._is_active = _active_cases(questions, draws)
        rules = questions.rules
        # Cases that the baseline lacks say nothing of a change.
        compared = int((self._is_active & (questions.before.score.size > 0)).sum())
        self._plan = LookPlan(rules.drop_to_catch, compared or int(self._is_active.sum()))
        self._carried_rounds = int(draws.carried.alone[self._is_active].min())
        self._rounds = self._carried_rounds
        self._readings: list[Reading] = []

        self.decision = Decision(
            questions.before, questions.least, questions.drop, rules.max_regressed_cases
        )
        self._look_alone()

    @property
    def has_absolute_failure(self) -> bool:
        """Return whether a limit is broken that no old agent can excuse."""
        return "fail" in self._limit_verdicts(is_relative=False)

    @property
    def needs_pairs(self) -> bool:
        """Return whether the stored baseline has left anything for the old agent to confirm."""
        is_continued = bool(self._draws.carried.suite_pairs.any())
        return is_continued or not {"fail", "inconclusive"}.isdisjoint(self._relative_verdicts())

    def screen(self) -> None:
        """Draw trials alone until absolute limits are settled, and all else passes or stalls."""
        while self._may_go_on() and not self.has_absolute_failure:
            has_open_limit = "inconclusive" in self._limit_verdicts(is_relative=False)
            if not (has_open_limit or self._is_worth_screening()):
                return
            self._look_alone()

    def settle_alone(self) -> None:
        """Draw trials alone until all is settled against the stored baseline, or cannot be."""
        while self._may_go_on() and self.decision.verdict != "fail":
            has_open_limit = any(found.verdict == "inconclusive" for found in self.decision.limits)
            has_open_mean = any(
                reading.baseline_noise_ratio < _NOISE_RATIO_TO_STOP
                for reading in self._open_readings()
            )
            if not (has_open_limit or has_open_mean):
                return
            self._look_alone()

    def settle_in_pairs(self) -> None:
        """Decide the means and the relative limits beside the old agent. Raise NotRunnable."""
        draws = self._draws
        is_known = self._questions.before.score.size > 0
        is_paired = is_known & self._is_active
        if _unseen_mean(self._questions.before) > _NEGLIGIBLE_SHARE_OF_DROP * self.decision.drop:
            is_paired = is_known
        rows = np.flatnonzero(is_paired)
        draws.require_room_for_pairs(rows)
        share_of_cases = rows.size / int(is_known.sum())

        carried = int(draws.carried.suite_pairs[rows].min())
        found = None
        for look in self._plan.looks_in_pairs(carried, int(draws.room[rows].min()) // 2):
            old, new = draws.suite_pairs(is_paired * look.rounds)
            if (old.score.size * new.score.size).any():
                found = self._look_at_pairs(old, new, share_of_cases, look.is_last, found)
            if draws.lacks_coverage or (found and found.is_settled):
                break
        if found:
            self._adopt(found)

    def settle_for_a_larger_drop(self) -> None:
        """Pass the mean on twice the drop, if the baseline is too small to rule out the drop.

        That is as much as the pairs of an unchanged agent with itself would show.
        """
        questions = self._questions
        decision = self.decision
        if decision.suite != "inconclusive" or not is_too_small(questions.rules, questions.before):
            return
        test = replace(questions.means[0], drop=most_drift(decision.drop, is_waived=True))
        if test.at_one_look(decision.sample, questions.levels.mean_against_baseline) == "pass":
            decision.means[test.name] = "pass"
            decision.drop = test.drop

    def withdraw_unconfirmed_failures(self) -> None:
        """Leave open what only the stored baseline failed, as when an outage ended the pairs."""
        decision = self.decision
        if decision.confirmation and decision.confirmation.verdict == "fail":
            return
        for name, verdict in decision.means.items():
            if verdict == "fail":
                decision.means[name] = "inconclusive"
        for index, limit in enumerate(self._questions.limits):
            found = decision.limits[index]
            if limit.is_relative and found.verdict == "fail":
                decision.limits[index] = finding(found.rule, "inconclusive", found.message)

    def _may_go_on(self) -> bool:
        return self._rounds < self._last_rounds() and not self._draws.lacks_coverage

    def _last_rounds(self) -> int:
        """Return the most rounds alone that this attempt may reach."""
        draws = self._draws
        allowed = int((draws.counts.alone + draws.room)[self._is_active].min())
        planned = max(self._plan.most_rounds_alone, self._questions.rules.first_trials)
        return min(self._carried_rounds + planned, allowed)

    def _is_worth_screening(self) -> bool:
        """Return whether more trials alone are the cheaper way to settle what pairs could."""
        verdicts = self._relative_verdicts()
        open_readings = self._open_readings()
        if "fail" in verdicts or "inconclusive" not in verdicts:
            return False
        if any(reading.looks_worse for reading in open_readings):
            return False
        if self._draws.room[self._is_active].min() < self._plan.most_rounds_to_screen:
            # The pairs that `max_trials` allows would settle nothing.
            return True
        if self._draws.carried.suite_pairs.any():
            return False
        if any(each.baseline_noise_ratio >= _NOISE_RATIO_TO_CONFIRM for each in open_readings):
            return False
        return self._rounds - self._carried_rounds < self._plan.most_rounds_to_screen

    def _open_readings(self) -> list[Reading]:
        """Return the latest readings of the means that are not settled."""
        verdicts = self.decision.means.values()
        pairs = zip(self._readings, verdicts, strict=True)
        return [reading for reading, verdict in pairs if verdict == "inconclusive"]

    def _relative_verdicts(self) -> list[Verdict]:
        return [*self.decision.means.values(), *self._limit_verdicts(is_relative=True)]

    def _limit_verdicts(self, *, is_relative: bool) -> list[Verdict]:
        pairs = zip(self._questions.limits, self.decision.limits, strict=True)
        return [found.verdict for limit, found in pairs if limit.is_relative == is_relative]

    def _look_alone(self) -> None:
        """Draw the next rounds of the new agent, and judge them against the stored baseline."""
        questions = self._questions
        decision = self.decision
        wanted = max(self._plan.next_rounds(self._rounds), questions.rules.first_trials)
        last = self._last_rounds()
        self._rounds = min(wanted, last)
        self._draw_rounds()

        after = decision.sample
        level = questions.levels.mean_against_baseline / max(len(questions.means), 1)
        self._readings = [test.against_baseline(after, level) for test in questions.means]
        for test, reading in zip(questions.means, self._readings, strict=True):
            if not _keeps_pass(decision.means.get(test.name), reading.verdict):
                decision.means[test.name] = reading.verdict

        if questions.limits:
            before = questions.before_for_limits()
            tail = questions.levels.each_limit
            is_last = self._rounds == last
            findings = [limit.judge(before, after, tail, is_last) for limit in questions.limits]
            decision.limits = _keeping_passes(decision.limits, findings)

    def _draw_rounds(self) -> None:
        """Bring the decision's sample up to the rounds."""
        wanted = np.maximum(self._is_active * self._rounds, self._questions.least)
        self.decision.counted = self._draws.allowed_alone(wanted)
        self.decision.sample = self._draws.alone(self.decision.counted)

    def _look_at_pairs(
        self,
        old: Sample,
        new: Sample,
        share_of_cases: float,
        is_last: bool,
        earlier: "_PairFindings | None",
    ) -> "_PairFindings":
        questions = self._questions
        level = questions.levels.mean_in_pairs / max(len(questions.means), 1)
        known_means = earlier.confirmation.means if earlier else self.decision.means
        means: dict[str, Verdict] = {}
        for test in questions.means:
            verdict = test.in_pairs(old, new, share_of_cases, level)
            means[test.name] = "pass" if _keeps_pass(known_means[test.name], verdict) else verdict

        tail = questions.levels.each_limit
        findings = [
            limit.judge(old, new, tail, is_last) if limit.is_relative else found
            for limit, found in zip(questions.limits, self.decision.limits, strict=True)
        ]
        limits = _keeping_passes(earlier.limits if earlier else self.decision.limits, findings)
        relative = [
            found.verdict
            for limit, found in zip(questions.limits, limits, strict=True)
            if limit.is_relative
        ]

        fall = OldAgentFall.of(questions.before, old, share_of_cases, questions.most_drift)
        drift_verdict = fall.verdict(is_last)
        verdicts = [*means.values(), *relative]
        confirmation = Confirmation(old, new, fall, drift_verdict, means, worst(verdicts))
        asked = {*verdicts, drift_verdict}
        return _PairFindings(confirmation, limits, "fail" in asked or "inconclusive" not in asked)

    def _adopt(self, found: "_PairFindings") -> None:
        """Take the verdicts of the pairs. A failure that they could not clear stands."""
        decision = self.decision
        decision.confirmation = found.confirmation
        if found.confirmation.drift_verdict == "fail":
            # The old agent's own fall explains what the stored baseline failed.
            decision.means = dict(found.confirmation.means)
            decision.limits = found.limits
            return
        for name, verdict in found.confirmation.means.items():
            if not (verdict == "inconclusive" and decision.means[name] == "fail"):
                decision.means[name] = verdict
        decision.limits = [
            stored if paired.verdict == "inconclusive" and stored.verdict == "fail" else paired
            for stored, paired in zip(decision.limits, found.limits, strict=True)
        ]


@dataclass(frozen=True)
class _PairFindings:
    """What the pairs so far say."""

    confirmation: Confirmation
    limits: list[Finding]
    is_settled: bool


def _active_cases(questions: SuiteQuestions, draws: Draws) -> Flags:
    """Return the cases that run in every round. An idle one's first trial shows if it does."""
    is_idle = questions.is_idle
    if is_idle.all() or not is_idle.any():
        return np.ones_like(is_idle)
    first = draws.alone(draws.allowed_alone(questions.least))
    has_woken = (first.score.mean > 0) & (questions.before.score.size > 0)
    return ~is_idle | has_woken | first.has_prohibition


def _unseen_mean(before: Sample) -> float:
    """Estimate what the cases that never scored truly add to the mean.

    By Good and Turing's rule, that is as much as the cases that scored just once seem to add.
    """
    scored_once = (before.scores > 0).sum(axis=1) == 1
    return float(before.score.mean[scored_once].sum()) / int((before.score.size > 0).sum())


def _keeps_pass(earlier: Verdict | None, latest: Verdict) -> bool:
    """Return whether an earlier pass stands. Tests hold at any look, so doubt cannot undo one."""
    return earlier == "pass" and latest == "inconclusive"


def _keeping_passes(earlier: list[Finding], latest: list[Finding]) -> list[Finding]:
    if not earlier:
        return latest
    pairs = zip(earlier, latest, strict=True)
    return [old if _keeps_pass(old.verdict, new.verdict) else new for old, new in pairs]
