"""Settling the means and the limits of a statistical gate, in rounds over all its cases."""

from dataclasses import dataclass, replace

import numpy as np

from gatewright.gates.rules.baseline_size import is_too_small
from gatewright.gates.rules.draws import Draws
from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.rules.sequential.decision import Confirmation, Decision
from gatewright.gates.rules.sequential.drift import OldAgentFall, most_drift
from gatewright.gates.rules.sequential.looks import LookPlan
from gatewright.gates.rules.sequential.means import Reading
from gatewright.gates.rules.sequential.questions import SuiteQuestions
from gatewright.gates.rules.supply import NotRunnable
from gatewright.gates.stats.samples import Counts, Sample
from gatewright.gates.verdict import Finding, Verdict, finding, worst

# More trials alone are not worth running once the baseline's squared error is this many times
# theirs: where pairs can follow, and where nothing can.
_NOISE_RATIO_TO_CONFIRM = 2
_NOISE_RATIO_TO_STOP = 10
# So many touched cases may stop scoring for both agents, as single cases do when a provider drifts.
_FEW_TOUCHED_CASES = 3
# Replays make a figure seem steady. A limit fails on it only once the live trials have repeated it.
_ROUNDS_TO_REPEAT = 3


class SuiteTest:
    """One attempt at the suite's questions. It keeps its `decision` up to date."""

    def __init__(self, questions: SuiteQuestions, draws: Draws, scope: Scope) -> None:
        """Run the first look."""
        self._questions = questions
        self._draws = draws
        self._readings: list[Reading] = []
        self.decision = Decision(
            questions.before, questions.least, questions.drop, questions.rules.max_regressed_cases
        )
        self._begin(scope)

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
        if "inconclusive" in self._limit_verdicts(is_relative=False) and self._widen():
            self.screen()

    def settle_alone(self) -> None:
        """Draw trials alone until all is settled against the stored baseline, or cannot be."""
        while self._may_go_on() and self.decision.verdict != "fail":
            has_open_limit = any(found.verdict == "inconclusive" for found in self.decision.limits)
            has_open_mean = any(
                reading.baseline_noise_ratio < _NOISE_RATIO_TO_STOP
                for reading in self._open_readings()
            )
            if not (has_open_limit or has_open_mean):
                break
            self._look_alone()
        if self.decision.verdict == "inconclusive" and self._needs_all_cases and self._widen():
            self.settle_alone()

    def settle_in_pairs(self) -> None:
        """Decide the means and the relative limits beside the old agent. Raise NotRunnable."""
        if self._needs_all_cases:
            if not self._widen():
                raise NotRunnable("")
            self.screen()
            if self.has_absolute_failure or not self.needs_pairs:
                return
        draws = self._draws
        is_known = self._questions.before.score.size > 0
        is_paired = self._questions.cases_to_pair(self._scope, self._is_awake)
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
        if test.at_one_look(decision.figures, questions.levels.mean_against_baseline) == "pass":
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
            if limit.is_relative:
                decision.limits[index] = _left_open(decision.limits[index])

    def _begin(self, scope: Scope) -> None:
        """Plan the rounds over the cases of a scope, and run the first look."""
        questions = self._questions
        self._scope = scope
        self.decision.scope = scope
        self._least = questions.least * scope.is_live
        self._is_awake = questions.awake_cases(self._draws, self._least)
        self._is_active = self._is_awake & scope.is_drawn
        if not self._is_active.any():
            self._is_active = scope.is_drawn
        # Cases that the baseline lacks say nothing of a change.
        compared = int((self._is_awake & (questions.before.score.size > 0)).sum())
        self._plan = LookPlan(questions.rules.drop_to_catch, compared or int(self._is_awake.sum()))
        self._carried_rounds = self._fewest(self._draws.carried.alone)
        self._rounds = self._carried_rounds
        self._look_alone()

    @property
    def _needs_all_cases(self) -> bool:
        """Return whether something is in doubt that the touched cases cannot settle."""
        verdicts = self._limit_verdicts(is_relative=True)
        if self._scope.has_gap:
            verdicts += self.decision.means.values()
        return self._scope.is_narrow and not {"fail", "inconclusive"}.isdisjoint(verdicts)

    def _widen(self) -> bool:
        """Begin again with all cases, if that is allowed and may help. Return whether it was."""
        if not (self._scope.is_narrow and self._questions.may_widen):
            return False
        if self.has_absolute_failure or self._draws.lacks_coverage:
            return False
        self._begin(self._scope.widened())
        return True

    def _fewest(self, counts: Counts) -> int:
        """Return the least of these counts in a case that runs in every round, or else 0."""
        return int(counts[self._is_active].min()) if self._is_active.any() else 0

    def _may_go_on(self) -> bool:
        return self._rounds < self._last_rounds() and not self._draws.lacks_coverage

    def _last_rounds(self) -> int:
        """Return the most rounds alone that this attempt may reach."""
        draws = self._draws
        allowed = self._fewest(draws.counts.alone + draws.room)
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
        if self._fewest(self._draws.room) < self._plan.most_rounds_to_screen:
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

        level = questions.levels.mean_against_baseline / max(len(questions.means), 1)
        shifts = [self._scope.shift(test.moments, decision.sample) for test in questions.means]
        self._readings = [
            test.against_baseline(shift, level)
            for test, shift in zip(questions.means, shifts, strict=True)
        ]
        for test, reading in zip(questions.means, self._readings, strict=True):
            if not _keeps_pass(decision.means.get(test.name), reading.verdict):
                decision.means[test.name] = reading.verdict

        if questions.limits:
            findings = self._judge_limits(is_last=self._rounds == last)
            decision.limits = _keeping_passes(decision.limits, findings)

    def _judge_limits(self, *, is_last: bool) -> list[Finding]:
        questions = self._questions
        before = questions.before_for_limits()
        after = self.decision.figures
        tail = questions.levels.each_limit
        findings = [limit.judge(before, after, tail, is_last) for limit in questions.limits]
        if self._scope.is_narrow and self._rounds < _ROUNDS_TO_REPEAT and not is_last:
            return [_left_open(found) for found in findings]
        return findings

    def _draw_rounds(self) -> None:
        """Bring the decision's sample up to the rounds."""
        wanted = np.maximum(self._is_active * self._rounds, self._least)
        if self._rounds <= self._plan.next_rounds(0):
            # The replays that such a case has had will do for a first look.
            wanted[self._scope.is_replayed_again] = 0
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
        # The pairs of a narrow scope are not of the whole suite, and its limits have passed.
        is_narrow = self._scope.is_narrow
        findings = [
            limit.judge(old, new, tail, is_last) if limit.is_relative and not is_narrow else found
            for limit, found in zip(questions.limits, self.decision.limits, strict=True)
        ]
        limits = _keeping_passes(earlier.limits if earlier else self.decision.limits, findings)
        relative = [
            found.verdict
            for limit, found in zip(questions.limits, limits, strict=True)
            if limit.is_relative
        ]

        fall = OldAgentFall.of(questions.before, old, share_of_cases, questions.most_drift)
        if is_narrow and share_of_cases < 1 and (old.score.size > 0).sum() <= _FEW_TOUCHED_CASES:
            fall = replace(fall, has_scored=True)
        drift_verdict = fall.verdict(is_last)
        verdicts = [*means.values(), *relative]
        touched_share = share_of_cases if is_narrow else 1
        confirmation = Confirmation(
            old, new, fall, drift_verdict, means, worst(verdicts), touched_share
        )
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


def _left_open(found: Finding) -> Finding:
    """Return a finding, with doubt in place of a failure."""
    return finding(found.rule, "inconclusive", found.message) if found.verdict == "fail" else found


def _keeps_pass(earlier: Verdict | None, latest: Verdict) -> bool:
    """Return whether an earlier pass stands. Tests hold at any look, so doubt cannot undo one."""
    return earlier == "pass" and latest == "inconclusive"


def _keeping_passes(earlier: list[Finding], latest: list[Finding]) -> list[Finding]:
    if not earlier:
        return latest
    pairs = zip(earlier, latest, strict=True)
    return [old if _keeps_pass(old.verdict, new.verdict) else new for old, new in pairs]
