"""The sequential test of a statistical gate: screen, confirm beside the old agent, or fall back.

It knows trials only as arrays, so real runs, `power` and the benchmark all drive this same code.
docs/statistics.md gives the method.
"""

from dataclasses import replace

import numpy as np

from gatewright.gates.rules.baseline_size import is_too_small
from gatewright.gates.rules.draws import Draws
from gatewright.gates.rules.levels import FalseAlarmLevels
from gatewright.gates.rules.limits.gate_limits import held_to_stored, limits_of
from gatewright.gates.rules.prohibitions.sequential import ProhibitionTest
from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.rules.scopes.survey_arrays import SurveyArrays
from gatewright.gates.rules.scopes.touched import TouchedScope
from gatewright.gates.rules.sequential.decision import Decision
from gatewright.gates.rules.sequential.drift import most_drift
from gatewright.gates.rules.sequential.means import mean_tests
from gatewright.gates.rules.sequential.questions import SuiteQuestions
from gatewright.gates.rules.sequential.single_cases import CaseTest
from gatewright.gates.rules.sequential.steady import SteadyTest
from gatewright.gates.rules.sequential.suite import SuiteTest
from gatewright.gates.rules.sequential.terms import USUAL_BAR, USUAL_CHECK, BarTerms, CheckTerms
from gatewright.gates.rules.supply import NotRunnable, Replays, TrialSupply
from gatewright.gates.stats.samples import Flags, Sample
from gatewright.spec.gate import GateManifest

# So many doubtful cases are settled before the mean, which takes far more pairs than a case does.
_FEW_CASES = 3


class SequentialRule:
    """The test of runs against one bar. Cases that its results lack have rows of NaN.

    `before` is what the mean is held to. `replays` make the check incremental, so that its live
    trials go to the cases that were touched.
    """

    def __init__(
        self,
        rules: GateManifest,
        before: Sample,
        *,
        bar: BarTerms = USUAL_BAR,
        check: CheckTerms = USUAL_CHECK,
        replays: Replays | None = None,
    ) -> None:
        case_count = len(before.scores)
        protected = bar.protected or before
        for_limits = bar.for_limits or (lambda: before)
        limits = [*limits_of(rules, case_count), *bar.more_limits]
        limits = held_to_stored(limits, bar.figures_apart, for_limits)
        levels = FalseAlarmLevels.of(rules.false_alarm_rate, len(limits))
        # A case that never scored cannot fall, so its trials tell little unless a limit needs them.
        never_scored = (before.score.mean == 0) & (protected.score.mean == 0)
        self._questions = SuiteQuestions(
            rules=rules,
            before=before,
            levels=levels,
            means=mean_tests(rules, before),
            limits=limits if check.check_limits else [],
            before_for_limits=for_limits,
            least=np.maximum(np.broadcast_to(check.least, case_count), rules.first_trials),
            is_idle=never_scored & (not limits),
            most_drift=most_drift(rules.drop_to_catch, is_waived=check.waives_drift),
            may_widen=check.may_widen,
        )
        self._rules = rules
        self._protected = protected
        self._bar = bar
        self._waives_drift = check.waives_drift
        self._replays = replays

    def decide(self, supply: TrialSupply) -> Decision:
        """Draw trials until more of them would not change the verdict, or none is allowed."""
        draws = Draws(supply, self._rules)
        if self._replays is None or np.isnan(self._replays.replayed.scores).all():
            scope = Scope(self._questions.before)
            decision = self._settle(self._questions, draws, scope, self._case_test(scope))
            self._judge_prohibitions(decision, draws, scope)
        else:
            decision = self._decide_incrementally(self._replays, draws)
        decision.is_cut_short = draws.lacks_coverage
        return decision

    def decide_once(self, after: Sample) -> Decision:
        """Judge stored results, such as a refreshed baseline, to which no trial can be added."""
        questions = self._questions
        level = questions.levels.mean_at_one_look / max(len(questions.means), 1)
        before = questions.before_for_limits()
        tail = questions.levels.each_limit
        return Decision(
            sample=after,
            counted=after.score.size,
            drop=questions.drop,
            most_regressed_cases=self._rules.max_regressed_cases,
            means={test.name: test.at_one_look(after, level) for test in questions.means},
            limits=[limit.judge(before, after, tail, True) for limit in questions.limits],
            cases=self._case_test(Scope(questions.before)).at_one_look(after),
        )

    def _decide_incrementally(self, replays: Replays, draws: Draws) -> Decision:
        """Settle what the replays can, and draw trials of the touched cases for the rest."""
        questions = self._questions
        survey = SurveyArrays(replays)
        reopened = self._cases_to_reopen(survey, draws)
        counts_gap = not self._bar.is_of_checked_agent
        scope = TouchedScope(questions.before, survey, reopened, counts_gap=counts_gap)
        levels = questions.levels.for_touched(float(scope.is_drawn.mean()))
        questions = replace(questions, levels=levels)
        cases = CaseTest(self._rules, self._protected, levels.single_cases, scope)
        is_held = replays.is_held or scope.has_gap or survey.differs_from(self._protected)
        steady = SteadyTest(self._questions, survey, is_held, self._bar.is_recorded_by_change)
        losses = steady.losses(cases, self._bar.precedents)

        counted = draws.allowed_alone(questions.least * scope.is_live)
        most_regressed = self._rules.max_regressed_cases
        decision = Decision(
            draws.alone(counted), counted, questions.drop, most_regressed, scope=scope
        )
        losses.add_to(decision)
        if decision.verdict != "fail":
            if scope.is_drawn.any():
                decision = self._settle(questions, draws, scope, cases)
            elif not steady.settles_untouched(scope, decision):
                decision = self._settle(self._questions, draws, scope.widened(), cases)
            losses.add_to(decision)
        self._judge_prohibitions(decision, draws, scope)
        # Those rulings have replaced the earlier ones.
        losses.add_to(decision)
        return decision

    def _cases_to_reopen(self, survey: SurveyArrays, draws: Draws) -> Flags:
        """Return the cases that get live trials even if they are untouched.

        An earlier attempt ran them, or their recordings are too few, or fail what protects them.
        """
        questions = self._questions
        reopened = (draws.carried.trials > 0) | (survey.recorded.score.size < questions.least)
        if survey.differs_from(self._protected):
            cases = self._case_test(Scope(questions.before))
            reopened[list(cases.proven_broken(survey.recorded))] = True
        return reopened & questions.may_widen

    def _case_test(self, scope: Scope) -> CaseTest:
        return CaseTest(self._rules, self._protected, self._questions.levels.single_cases, scope)

    def _settle(
        self, questions: SuiteQuestions, draws: Draws, scope: Scope, cases: CaseTest
    ) -> Decision:
        """Decide the means, the limits and the single cases."""
        suite = SuiteTest(questions, draws, scope)
        suite.screen()
        try:
            if self._may_drift(scope) and not (suite.has_absolute_failure or draws.lacks_coverage):
                self._confirm(suite, cases, draws)
                if draws.lacks_coverage:
                    suite.withdraw_unconfirmed_failures()
            else:
                self._settle_alone(suite, cases, draws)
                self._make_up_for_a_small_baseline(suite, draws)
        except NotRunnable as reason:
            suite.decision.why_unconfirmed = str(reason)
            self._settle_alone(suite, cases, draws)
            if self._bar.is_unchanged_since_0_1 and not draws.lacks_coverage:
                suite.settle_for_a_larger_drop()
        return suite.decision

    def _may_drift(self, scope: Scope) -> bool:
        """Return whether drift could excuse a fall. It cannot where all trials are replays."""
        is_only_replayed = scope.is_narrow and not (scope.is_live.any() or scope.has_gap)
        return self._waives_drift and not is_only_replayed

    def _confirm(self, suite: SuiteTest, cases: CaseTest, draws: Draws) -> None:
        """Decide beside the old agent whatever the screen did not pass. Raise NotRunnable."""
        decision = suite.decision
        if suite.needs_pairs and not self._has_few_doubtful_cases(cases, decision):
            suite.settle_in_pairs()
            if decision.verdict != "fail":
                decision.cases = cases.in_pairs(draws)
            return
        decision.cases = cases.in_pairs(draws)
        if suite.needs_pairs and decision.single_cases != "fail" and not draws.lacks_coverage:
            suite.settle_in_pairs()

    def _settle_alone(self, suite: SuiteTest, cases: CaseTest, draws: Draws) -> None:
        """Decide against the stored results what is still open."""
        decision = suite.decision
        if decision.confirmation is None:
            if self._has_few_doubtful_cases(cases, decision) and decision.verdict != "fail":
                decision.cases = cases.against_baseline(draws)
            suite.settle_alone()
        if decision.verdict == "fail":
            decision.cases = cases.at_one_look(draws.alone(draws.counts.alone))
        else:
            decision.cases = cases.against_baseline(draws)

    def _make_up_for_a_small_baseline(self, suite: SuiteTest, draws: Draws) -> None:
        """Use pairs after all, if the baseline is too small to show drift or to rule it out."""
        is_open = suite.decision.verdict == "inconclusive" and not draws.lacks_coverage
        if is_open and suite.needs_pairs and is_too_small(self._rules, self._questions.before):
            suite.settle_in_pairs()

    def _judge_prohibitions(self, decision: Decision, draws: Draws, scope: Scope) -> None:
        """Rule on the prohibitions, with further trials unless the check is decided already."""
        if self._bar.precedents is None:
            return
        test = ProhibitionTest(self._rules, self._bar.precedents, draws, scope)
        may_need_pairs = scope.is_live.any() or test.has_new_sighting
        if decision.verdict == "fail" or draws.lacks_coverage:
            decision.prohibitions = test.at_one_look()
        elif decision.why_unconfirmed or not (self._waives_drift and may_need_pairs):
            decision.prohibitions = test.against_baseline()
        else:
            try:
                decision.prohibitions = test.in_pairs()
            except NotRunnable as reason:
                decision.why_unconfirmed = str(reason)
                decision.prohibitions = test.against_baseline()

    def _has_few_doubtful_cases(self, cases: CaseTest, decision: Decision) -> bool:
        few = _FEW_CASES + self._rules.max_regressed_cases
        return cases.count_doubtful(decision.sample) <= few
