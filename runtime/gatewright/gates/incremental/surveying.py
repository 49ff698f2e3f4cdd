"""Finding out, at no cost, which of the baseline's trials a change has touched."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gatewright.gates.incremental.recorded import BaselineRecordings
from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.replay import RequestDifference
from gatewright.runtime.records.survey import (
    RecordedTrial,
    SurveyedCase,
    SurveyedCases,
    should_repeat_all,
)
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.incremental_session import IncrementalSession
from gatewright.runtime.running.surveyor import Surveyor, WantedReplay

# A trial's score, and whether it passed.
_Grade = tuple[float | None, bool]


@dataclass
class _CaseSurvey:
    """What the replays of one case have shown so far."""

    id: str
    recorded: Sequence[RecordedTrial]
    unusable: str | None
    # The keys of both are the numbers that the trials have in the run.
    replays: dict[int, _Grade] = field(default_factory=dict)
    differences: dict[int, RequestDifference] = field(default_factory=dict)
    is_rescored: bool = False
    is_steady: bool = False
    unstored_live_calls: int = 0

    def note(self, trial: Trial) -> bool:
        """Take in the trial of a first replay, and return whether it is one to store."""
        if trial.score is None:
            self.leave_out(trial)
            if trial.replay and trial.replay.difference:
                self.differences[trial.number] = trial.replay.difference
            return False
        before = self.recorded[trial.number]
        self.replays[trial.number] = _grade_of(trial)
        self.is_rescored |= _grade_of(trial) != (round(before.score, PLACES), before.passed)
        return True

    def leave_out(self, trial: Trial) -> None:
        """Count the questions that a judge was asked in a replay which is not stored."""
        if trial.replay:
            self.unstored_live_calls += trial.replay.live_calls

    def is_repeated_by(self, second: Trial) -> bool:
        """Return whether a second replay scored as the first one did."""
        return _grade_of(second) == self.replays[second.number - len(self.recorded)]

    def first_replay(self) -> Iterator[WantedReplay]:
        """Yield the replay of the first recording, if the case has one."""
        if self.recorded:
            yield self._wanted(0)

    def other_replays(self) -> Iterator[WantedReplay]:
        """Yield the replays of the other recordings, unless the very first request differs."""
        if not self.result().differs_at_once:
            yield from map(self._wanted, range(1, len(self.recorded)))

    def second_replays(self) -> Iterator[WantedReplay]:
        """Yield the replays that tell a steady change of scores from the agent's own noise."""
        for number in sorted(self.replays):
            yield self._wanted(number + len(self.recorded))

    def result(self) -> SurveyedCase:
        """Return the findings as a run stores them."""
        first_touched = min(self.differences, default=None)
        return SurveyedCase(
            recorded=list(self.recorded),
            replays=sorted(self.replays),
            is_rescored=self.is_rescored,
            is_steady=self.is_steady,
            unstored_live_calls=self.unstored_live_calls,
            difference=None if first_touched is None else self.differences[first_touched],
            differs_in=0 if first_touched is None else self.recorded[first_touched].number,
            unusable=self.unusable,
        )

    def _wanted(self, number: int) -> WantedReplay:
        recorded = self.recorded[number % len(self.recorded)]
        return WantedReplay(self.id, number, RecordedStart(recorded.number, recorded.seed))


def take_survey(
    session: IncrementalSession, recordings: BaselineRecordings, *, is_statistical: bool
) -> SurveyedCases:
    """Replay the recordings of the session's cases, and store the untouched trials in its run."""
    cases = {
        id: _CaseSurvey(id, recordings.trials.get(id, ()), recordings.problems.get(id))
        for id in session.tally.cases
    }

    def note(trial: Trial) -> bool:
        return cases[trial.case].note(trial)

    with session.surveyor() as survey:
        survey.replay([each for case in cases.values() for each in case.first_replay()], note)
        survey.replay([each for case in cases.values() for each in case.other_replays()], note)
        if is_statistical:
            _replay_again(survey, cases)
    return {id: case.result() for id, case in cases.items()}


def _replay_again(survey: Surveyor, cases: Mapping[str, _CaseSurvey]) -> None:
    """Replay the rescored cases a second time, and the others too if noise is widespread.

    Those are new trials only if the agent is noisy.
    """
    replayed = [case for case in cases.values() if case.replays]
    trials = _second_replays(survey, (case for case in replayed if case.is_rescored))
    noisy_ids = {trial.case for trial in trials if not cases[trial.case].is_repeated_by(trial)}
    if not noisy_ids:
        for trial in trials:
            cases[trial.case].is_steady = True
            cases[trial.case].leave_out(trial)
        return
    if should_repeat_all(
        noisy_cases=len(noisy_ids),
        replayed_cases=len(replayed),
        recordings=max(len(case.recorded) for case in replayed),
    ):
        trials += _second_replays(survey, (case for case in replayed if not case.is_rescored))
    scored = [trial for trial in trials if trial.score is not None]
    for trial in scored:
        cases[trial.case].replays[trial.number] = _grade_of(trial)
    survey.store(scored)


def _second_replays(survey: Surveyor, cases: Iterable[_CaseSurvey]) -> list[Trial]:
    """Replay these cases a second time, and return the trials without storing them."""
    trials: list[Trial] = []

    def hold_back(trial: Trial) -> bool:
        trials.append(trial)
        return False

    survey.replay([each for case in cases for each in case.second_replays()], hold_back)
    return trials


def _grade_of(trial: Trial) -> _Grade:
    score = None if trial.score is None else round(trial.score, PLACES)
    return score, trial.status == "passed"
