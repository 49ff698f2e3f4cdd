"""What replays settle without a live trial, where the agent's own code is steady.

The model's answers are those of the recordings, so neither luck nor drift explains a loss.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from gatewright.gates.rules.limits.bounds import Limit
from gatewright.gates.rules.prohibitions.precedents import Precedents
from gatewright.gates.rules.prohibitions.rate_watches import rate_in
from gatewright.gates.rules.prohibitions.rulings import Basis, Ruling
from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.rules.scopes.survey_arrays import SurveyArrays
from gatewright.gates.rules.sequential.decision import Decision, ReplayedFall
from gatewright.gates.rules.sequential.means import MeanTest
from gatewright.gates.rules.sequential.questions import SuiteQuestions
from gatewright.gates.rules.sequential.single_cases import CaseTest
from gatewright.gates.stats.samples import Sample
from gatewright.gates.verdict import Finding, Verdict, finding
from gatewright.runtime.records.arithmetic import EPSILON

# Where seeded luck may have been dealt anew, a fall must be clear by so many standard errors.
_ERRORS_TO_FAIL = 3
# Recordings seem lower than the held results if luck alone has at most this chance to do that.
_LEVEL_OF_DOUBT = 0.05


@dataclass(frozen=True)
class SteadyLosses:
    """The losses in the replays that no live trial could excuse."""

    fall: ReplayedFall | None = None
    broken: set[int] = field(default_factory=set)
    prohibitions: list[Ruling] = field(default_factory=list)

    def add_to(self, decision: Decision) -> None:
        """Enter them in a decision."""
        if self.fall:
            decision.replayed_fall = self.fall
            decision.means[self.fall.measure] = "fail"
        decision.cases.broken |= self.broken
        decision.cases.unsettled -= self.broken
        ruled = {(ruling.check, ruling.rows) for ruling in self.prohibitions}
        others = [each for each in decision.prohibitions if (each.check, each.rows) not in ruled]
        decision.prohibitions = [*self.prohibitions, *others]


@dataclass(frozen=True)
class SteadyTest:
    """The questions of a gate, put to the replays alone."""

    questions: SuiteQuestions
    survey: SurveyArrays
    # Whether the bar holds other trials than the recorded ones, which differ from them by luck.
    is_held: bool
    # Whether the change itself recorded the bar, which may then include the losses.
    is_recorded_by_change: bool

    def losses(self, cases: CaseTest, precedents: Precedents | None) -> SteadyLosses:
        """Return what fails the check, or counts towards that, whatever live trials may show."""
        survey = self.survey
        if survey.is_noisy:
            return SteadyLosses()
        losing_rows = np.flatnonzero(survey.has_lost.any(axis=1)).tolist()
        if self.is_recorded_by_change:
            broken = cases.broken_in_replays(survey.as_scored_now, losing_rows, is_exact=False)
            return SteadyLosses(broken=broken)
        falls = [self._fall(test) for test in self.questions.means]
        return SteadyLosses(
            fall=next((fall for fall in falls if fall), None),
            broken=cases.broken_in_replays(
                survey.as_scored_now, losing_rows, is_exact=survey.is_exact
            ),
            prohibitions=list(self._rulings(precedents)) if precedents else [],
        )

    def settles_untouched(self, scope: Scope, decision: Decision) -> bool:
        """Judge the means and the limits with no trial. Return False if all cases must run instead.

        They must where the replays do not pass held results, since drift may lie between those.
        """
        tests = self.questions.means
        decision.means = {test.name: self._judge_mean(test, scope, decision) for test in tests}
        limits = self.questions.limits
        decision.limits = [self._judge_limit(limit, decision.figures) for limit in limits]
        decision.is_lossless_replay = not self.survey.has_lost.any()

        verdicts = list(decision.means.values())
        for limit, found in zip(limits, decision.limits, strict=True):
            if limit.is_relative and self.is_held:
                verdicts.append(found.verdict)
            elif found.verdict == "fail":
                return True
        return not self.questions.may_widen or {"fail", "inconclusive"}.isdisjoint(verdicts)

    def _fall(self, test: MeanTest) -> ReplayedFall | None:
        """Return the fall of a mean, if it is too large however well the touched trials do."""
        survey = self.survey
        is_known = test.before.score.size > 0
        gains = survey.replayed_gains(test.moments).where(is_known)
        room_to_gain = survey.touched_share * (1 - test.moments(survey.touched_recordings).mean)
        error = sqrt((gains.variance / np.maximum(gains.size, 1)).sum()) / gains.size.size
        fall = -float(gains.mean.mean())
        # What the recordings had above the bar is theirs to lose.
        recorded = test.moments(survey.recorded)
        lead = ((recorded.mean - test.moments(test.before).mean) * (recorded.size > 0))[is_known]
        excused = room_to_gain[is_known].mean() + max(lead.mean(), 0) + _ERRORS_TO_FAIL * error
        if fall - excused <= test.tolerated + EPSILON:
            return None
        return ReplayedFall(test.name, fall, test.tolerated)

    def _judge_mean(self, test: MeanTest, scope: Scope, decision: Decision) -> Verdict:
        levels = self.questions.levels
        tests = len(self.questions.means)
        if self.survey.replayed_gains(test.moments).mean.sum() < -EPSILON:
            shift = scope.shift(test.moments, decision.sample)
            return test.against_baseline(shift, levels.mean_against_baseline / tests).verdict
        # The change loses nothing, so it passes unless the recordings themselves fall short.
        at_one_look = test.at_one_look(self.survey.as_scored_now, levels.mean_at_one_look / tests)
        if not scope.has_gap:
            return "pass"
        # A small baseline leaves the drop open by luck alone, so doubt needs a likely fall too.
        seems_lower = test.at_one_look(self.survey.as_scored_now, _LEVEL_OF_DOUBT) == "fail"
        return at_one_look if seems_lower else "pass"

    def _judge_limit(self, limit: Limit, replayed: Sample) -> Finding:
        before = self.questions.before_for_limits()
        exact = limit.judge(before, replayed, tail=None, is_last=True)
        if exact.verdict != "fail" or not (limit.is_relative and self.is_held):
            return exact
        found = limit.judge(before, replayed, self.questions.levels.each_limit, is_last=True)
        if found.verdict != "inconclusive" or self.survey.has_lost.any():
            return found
        remark = "chance explains that, since the bar holds other trials than the replayed ones"
        return finding(limit.key, "pass", f"{exact.message}; {remark}")

    def _rulings(self, precedents: Precedents) -> Iterator[Ruling]:
        """Yield a failure for each prohibition that the change makes the replays break more."""
        replayed = self.survey.replayed
        for prohibition, seen in replayed.sightings.items():
            if not (seen.columns and precedents.covers(prohibition)):
                continue
            row = prohibition.row
            if self.is_held and not self.survey.has_lost[row, list(seen.columns)].any():
                # The recordings may have broken it themselves.
                continue
            old = precedents.rate(prohibition)
            new = rate_in(replayed, prohibition)
            at_least = new._replace(trials=int(self.survey.recorded.score.size[row]))
            if at_least.exceeds(old) and (self.survey.is_exact or not old.broken):
                basis: Basis = "risen" if old.broken else "new"
                yield Ruling(prohibition.check, (row,), "fail", basis, new, old, things=seen.things)
