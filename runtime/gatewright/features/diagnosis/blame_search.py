"""The runs that find which suspects broke the cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean

from gatewright.compiler.plan import Plan
from gatewright.features.diagnosis.blame_record import Reversal
from gatewright.features.diagnosis.narrowing import smallest_group
from gatewright.features.diagnosis.reverting import Reverter, Suspect
from gatewright.gates.differences import score_difference
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.locks import LOCK_PREFIX
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.copies import NotBuilt
from gatewright.runtime.running.settings import RunSettings

# Over all the suspects, the chance of blaming one that makes no difference.
_FALSE_ALARM_RATE = 0.05
# Up to so many, trying each alone takes no more runs than halving would.
_MOST_TRIED_IN_TURN = 4
_MOST_SEARCHES = 8
_SHARE_LEFT_TO_NOISE = 0.25
_NO_OLD_FORM = "its old form is in no recent commit or stored run; name one with --base"


@dataclass
class BlameSearch:
    """Puts suspects back, alone and in groups, and notes what came of that in `reversals`."""

    plan: Plan
    reverter: Reverter
    suspects: Sequence[Suspect]
    eval_id: str
    # The results from before the cases broke.
    before: Results
    # The trials of each broken case in one run, by the case's id.
    trials: Mapping[str, int]
    settings: RunSettings
    # Whether one trial is taken as the truth.
    is_deterministic: bool
    trials_spent: int = 0
    reversals: dict[str, Reversal] = field(default_factory=dict)
    # Why the agent could not be measured with every suspect put back.
    why_unknown: str | None = None
    _outcomes: dict[frozenset[Suspect], Outcome] = field(default_factory=dict)
    _unbuilt: set[Suspect] = field(default_factory=set)

    @cached_property
    def control(self) -> Outcome:
        """Run the target as it is, since the cases were chosen for having done badly."""
        return self._outcome([], list(self.trials))

    def is_still_broken(self) -> bool:
        """Return whether any case still falls short, and any is new or does worse than before."""
        cases = self.control.run.cases
        if all(case.passes == case.measured and case.score >= 1 for case in cases.values()):
            return False
        return bool(self._unexplained_cases()) or not cases.keys() <= self.before.cases.keys()

    def search(self) -> None:
        """Try a few likely suspects in turn, and halve all of them for what is left unexplained."""
        for suspect in self._first_to_try():
            self._judge([suspect])
        if not self._mended_cases():
            self._search_groups(list(self.trials))
        elif self.is_deterministic and self._unexplained_cases():
            self._search_groups(self._unexplained_cases())

    def _first_to_try(self) -> list[Suspect]:
        likely = [suspect for suspect in self.suspects if _may_act_alone(suspect)]
        if len(likely) > _MOST_TRIED_IN_TURN:
            # A lock that cannot be installed would spoil every group that has it.
            likely = [suspect for suspect in likely if suspect.surface.startswith(LOCK_PREFIX)]
        lost = [suspect for suspect in self.suspects if suspect.version is None]
        return sorted({*likely, *lost}, key=lambda suspect: suspect.surface)

    def _search_groups(self, cases: list[str]) -> None:
        suspects = [each for each in self.suspects if each.version and each not in self._unbuilt]
        if not suspects:
            return
        goal = self._outcome(suspects, cases)
        if goal.run.summary.unknown:
            self.why_unknown = goal.why_unknown()
            return
        left = [id for id in self._improved(self.control.run, goal.run) if id in cases]
        for _ in range(_MOST_SEARCHES):
            if not left:
                return
            # Where one trial is the truth, one case shows the way.
            guides = left[:1] if self.is_deterministic else left
            reached = self._blame_for(guides, suspects, goal.run)
            explained = {*guides, *self._mended_cases()} if self.is_deterministic else set()
            short = self._improved(reached, goal.run)
            if not self._mended_cases():
                return
            left = [id for id in left if id in short and id not in explained]

    def _blame_for(self, cases: list[str], suspects: Sequence[Suspect], goal: Run) -> Run:
        """Judge the smallest group that mends the cases, and return the run with it put back."""
        mends = partial(self._mends, cases, goal)
        group = smallest_group(suspects, mends)
        self._judge(group)
        # If the group breaks nothing without another edit, then that one is at fault too.
        others = [suspect for suspect in suspects if suspect not in group]
        is_renamed = any(suspect.old_file for suspect in group)
        if others and not is_renamed and mends(others):
            self._judge(smallest_group(others, mends))
        return self._outcome(group, list(self.trials)).run

    def _mends(self, cases: list[str], goal: Run, group: Sequence[Suspect]) -> bool:
        """Return whether the cases look mended. With noise, that is to be half way to the goal."""
        run = self._outcome(group, cases).run
        if any(not run.cases[id].measured for id in cases):
            return False
        broken = self.control.run
        if self.is_deterministic:
            return not any(_does_better(goal.cases[id], than=run.cases[id]) for id in cases)
        return _level(run, cases) >= fmean([_level(broken, cases), _level(goal, cases)])

    def _judge(self, group: Sequence[Suspect]) -> None:
        """Run all the cases with a group put back, and note what that shows of its members."""
        # Old code needs the modules that were deleted with it. Those are not to blame.
        blamed = [suspect for suspect in group if not _is_lost_code(suspect)] or group
        found = self._reversal(group)
        for suspect in blamed:
            partners = [other.surface for other in blamed if other.surface != suspect.surface]
            own = {"surface": suspect.surface, "files": list(suspect.files), "together": partners}
            earlier = self.reversals.get(suspect.surface)
            if earlier is None or (found.mended_cases and not earlier.mended_cases):
                self.reversals[suspect.surface] = found.model_copy(update=own)

    def _reversal(self, group: Sequence[Suspect]) -> Reversal:
        surface = group[0].surface
        version = group[0].version
        if version is None:
            return Reversal(surface=surface, state="unknown", note=_NO_OLD_FORM)
        try:
            outcome = self._outcome(group, list(self.trials))
        except NotBuilt as error:
            self._unbuilt.update(group)
            return Reversal(surface=surface, state="unknown", note=str(error))
        if outcome.run.summary.unknown:
            return Reversal(surface=surface, state="unknown", note=outcome.why_unknown() or "")
        mended = self._improved(self.control.run, outcome.run)
        return Reversal(
            surface=surface,
            state="at fault" if mended else "cleared",
            note=f"as in {version.name}",
            score=score_difference(self.control.run, outcome.run),
            mended_cases=mended,
            is_partial=self._falls_short(outcome.run, mended),
        )

    def _falls_short(self, run: Run, cases: Sequence[str]) -> bool:
        """Return whether the cases have not come all the way back, or most of it with noise."""
        known = [id for id in cases if id in self.before.cases]
        if not known:
            return False
        goal = _level(self.before, known)
        fall = goal - _level(self.control.run, known)
        slack = EPSILON if self.is_deterministic else fall * _SHARE_LEFT_TO_NOISE
        return _level(run, known) < goal - slack

    def _improved(self, before: Run, after: Run) -> list[str]:
        """Return the cases that do better, if that is more than chance explains."""
        if not self.is_deterministic:
            score = score_difference(before, after)
            level = _FALSE_ALARM_RATE / len(self.suspects)
            if (score.change or 0) <= 0 or score.p_value is None or score.p_value >= level:
                return []
        return [id for id, case in after.cases.items() if _does_better(case, than=before.cases[id])]

    def _mended_cases(self) -> set[str]:
        return {id for reversal in self.reversals.values() for id in reversal.mended_cases}

    def _unexplained_cases(self) -> list[str]:
        """Return the cases that do worse than before, and that nothing has mended yet."""
        mended = self._mended_cases()
        earlier = self.before.cases
        return [
            id
            for id, case in self.control.run.cases.items()
            if id in earlier and id not in mended and _does_better(earlier[id], than=case)
        ]

    def _outcome(self, group: Sequence[Suspect], cases: list[str]) -> Outcome:
        """Return a run of at least these cases with the group put back. None is made twice."""
        key = frozenset(group)
        known = self._outcomes.get(key)
        if known is None or not set(cases).issubset(known.run.cases):
            self._outcomes[key] = self._run_reverted(self.reverter.arm(group), cases)
        return self._outcomes[key]

    def _run_reverted(self, arm: Arm, cases: list[str]) -> Outcome:
        """Run an arm. On an old lock, the new code may need the packages that came with it."""
        outcome = self._run(arm, cases)
        summary = outcome.run.summary
        has_crashed = summary.unknown or summary.errors
        if not (has_crashed and arm.copy and arm.copy.locks and arm.copy.locks.installs):
            return outcome
        locks = replace(arm.copy.locks, keeps_added_packages=True)
        return self._run(replace(arm, copy=replace(arm.copy, locks=locks)), cases)

    def _run(self, arm: Arm, cases: list[str]) -> Outcome:
        if self.settings.mode != "live":
            # An arm with a name has recordings of its own, but the gate's are the ones to replay.
            arm = replace(arm, target=replace(arm.target, arm=None))
        eval = self.reverter.plan.eval(self.eval_id)
        trials = {id: self.trials[id] for id in cases}
        outcome = run_arms(self.plan, [arm], eval, trials, self.settings)[arm.name]
        self.trials_spent += outcome.trials_spent
        return outcome


def _may_act_alone(suspect: Suspect) -> bool:
    """Return False for code that came or went, which mostly acts through the code that needs it."""
    return suspect.is_likely and (suspect.change == "edited" or not kinds.is_code(suspect.files[0]))


def _is_lost_code(suspect: Suspect) -> bool:
    return suspect.change == "removed" and kinds.is_code(suspect.files[0])


def _level(run: Results, cases: Sequence[str]) -> float:
    """Return how well the cases did, by their scores and their passes alike."""
    return fmean(run.cases[id].score + run.cases[id].pass_rate for id in cases)


def _does_better(case: CaseResult, than: CaseResult) -> bool:
    return case.pass_rate > than.pass_rate or case.score > than.score + EPSILON
