"""What a run as a whole shows of its agent's steps, and what follows from that for its checks."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from gatewright.compiler.plan import Case, Target
from gatewright.compiler.plan.triggers import Trigger, trigger_of
from gatewright.compiler.problems import Problems
from gatewright.compiler.resolving.tool_names import KnownNames, check_step_names, declared_tools
from gatewright.runtime.contract.skill_use import skills_of
from gatewright.runtime.records.trial import HANDOFF_PREFIX, Fault, Trial
from gatewright.runtime.running.blind_spots import BlindSpots
from gatewright.runtime.scoring.scorers.base import Scorer, build_scorer, find_scorer
from gatewright.runtime.scoring.visibility import Observable, hidden_by_blind_spot, shown_by
from gatewright.spec.near_misses import as_identifier
from gatewright.spec.triggers import SKILL_TRIGGER


class Observer:
    """Holds scored trials until it is known whether their checks could see anything.

    Many agents report their calls only in the trials in which they make some. One trial that shows
    them therefore speaks for the whole run, and a trial that needs it waits until then. It does
    not speak for a part that is known to have gone unseen, which `BlindSpots` keeps track of.
    """

    def __init__(self, target: Target, cases: Mapping[str, Case]) -> None:
        self._target = target
        self._cases = cases
        self._waiting: list[Trial] = []
        scorers = {check.scorer for case in cases.values() for check in case.checks}
        # Whether any check needs more than an answer.
        self.may_hold_trials = any(map(_may_need_to_see, scorers))
        self._blind_spots = BlindSpots()
        # One trial for each reason why a part went unseen, which a later trial may yet make up for.
        self._blind_trials: dict[str, Trial] = {}
        self._declared = declared_tools(target)
        self._offered: set[str] = set()
        self._called: set[str] = set()
        self._delegated: set[str] = set()
        self._used_skills: set[str] = set()
        # Gatewright itself takes every step of a `provider` agent.
        agents = [part for part in target.parts if not part.graph]
        is_own_loop = all(part.traits.is_model_loop for part in agents)
        self._shown: set[Observable] = set(Observable) if is_own_loop else set()

    @property
    def saw_steps(self) -> bool:
        """Return whether the trials have shown that all the agent's steps can be seen."""
        if any(map(self._blind_spots.why_blind, self._blind_trials.values())):
            return False
        return Observable.STEPS in self._shown

    def learn_from(self, other: "Observer") -> None:
        """Believe what a run of another version has shown, since a few trials may show nothing."""
        self._shown |= other._shown
        self._used_skills |= other._used_skills

    def add(self, trial: Trial) -> list[Trial]:
        """Take a scored trial. Return those that need not wait, or no longer do."""
        trials = [trial]
        if _tells_of_its_work(trial) and self._learn_from_trial(trial):
            trials = [*self._take_waiting(), trial]
        if not self.may_hold_trials:
            return trials
        settled = []
        for each in trials:
            if self._unseen(each):
                self._waiting.append(each)
            else:
                settled.append(each)
        return settled

    def release(self) -> list[Trial]:
        """Return the trials that still wait, with the checks that saw nothing as unknown."""
        waiting = self._take_waiting()
        for trial in waiting:
            _mark_unseen(trial, self._unseen(trial))
        return waiting

    def require_known_names(self) -> None:
        """Raise BadInput if a check misspells a tool or a hand-off that the run came across."""
        offered = self._declared | self._offered
        if not (offered or self._called or self._delegated):
            return
        known = {
            "tool": KnownNames(offered, self._called),
            "delegate": KnownNames(_receivers(self._target, offered), self._delegated),
        }
        problems = Problems()
        check_step_names(self._target, self._cases.values(), known, problems)
        problems.finish()

    def _learn_from_trial(self, trial: Trial) -> bool:
        """Note what a trial shows, and return whether any of that is new."""
        self._note_names(trial)
        shown = shown_by(trial)
        shows_new_part = self._blind_spots.learn_from(trial)
        if trial.blind_spots or trial.visits:
            self._note_blindness(trial)
        skills = skills_of(trial.answer) if trial.answer else []
        is_known = shown <= self._shown and self._used_skills.issuperset(skills)
        self._shown |= shown
        self._used_skills.update(skills)
        return shows_new_part or not is_known

    def _note_blindness(self, trial: Trial) -> None:
        why_blind = self._blind_spots.why_blind(trial)
        if why_blind:
            self._blind_trials.setdefault(why_blind, trial)

    def _take_waiting(self) -> list[Trial]:
        waiting = self._waiting
        self._waiting = []
        return waiting

    def _note_names(self, trial: Trial) -> None:
        self._offered.update(trial.offered_tools or ())
        if trial.traffic:
            self._offered.update(trial.traffic.offered_tools)
        if trial.trajectory:
            self._called.update(trial.called_tools)
            self._delegated.update(trial.handoffs)

    def _unseen(self, trial: Trial) -> dict[int, str]:
        """Return why each check, by its place, rests on what the run has not shown."""
        case = self._cases[trial.case]
        unseen = {}
        for place, (check, score) in enumerate(zip(case.checks, trial.scores, strict=False)):
            scorer = build_scorer(check)
            if not (score.passed or scorer.must_see_to_fail):
                continue
            trigger = trigger_of(check)
            if trigger and score.passed and not self._is_real(trigger):
                unseen[place] = (
                    f"no trial used a skill `{trigger.skill}`, and the target declares none; "
                    "mend the name, or add it to the target's `skills`"
                )
            for sight in scorer.must_see(case, self._declared):
                why_blind = self._blind_spots.why_blind(trial)
                if why_blind and sight in hidden_by_blind_spot(trial):
                    unseen[place] = why_blind
                elif sight not in self._shown:
                    unseen[place] = sight.why_unseen
        return unseen

    def _is_real(self, trigger: Trigger) -> bool:
        """Return whether a skill is known to exist. A misspelt one would never be used."""
        return trigger.exists or trigger.is_among(list(self._used_skills))


def _tells_of_its_work(trial: Trial) -> bool:
    """Return whether a trial has anything but an answer that an observer could learn from."""
    if trial.trajectory is not None or trial.tools_visible or trial.offered_tools:
        return True
    if trial.traffic or trial.blind_spots or trial.visits:
        return True
    answer = trial.answer
    return answer is not None and (answer.trace is not None or answer.used is not None)


def _may_need_to_see(scorer: str) -> bool:
    """Return whether a check by this scorer can rest on what a run does not show."""
    has_own_needs = getattr(find_scorer(scorer), "must_see", None) is not Scorer.must_see
    return has_own_needs or scorer == SKILL_TRIGGER


def _receivers(target: Target, offered_tools: Iterable[str]) -> set[str]:
    """Return, as identifiers, all that the target can hand over to: by a tool, or in a graph."""
    handoffs = (name for name in offered_tools if name.startswith(HANDOFF_PREFIX))
    names = [name.removeprefix(HANDOFF_PREFIX) for name in handoffs]
    for part in target.parts:
        if part.graph:
            names.extend(part.graph.nodes)
    return set(map(as_identifier, names))


def _mark_unseen(trial: Trial, unseen: Mapping[int, str]) -> None:
    """Make a trial unknown for these checks, unless it has failed another."""
    scores = list(trial.scores)
    for place, why_unseen in unseen.items():
        reason = f"`{scores[place].metric}` cannot pass: {why_unseen}"
        scores[place] = replace(scores[place], passed=False, unseen=True, reason=reason, parts=None)
    if trial.status == "failed" and any(score.failed for score in scores):
        trial.scores = tuple(scores)
        return
    trial.status = "unknown"
    trial.fault = Fault("unseen", scores[min(unseen)].reason)
    trial.score = None
    trial.scores = ()
