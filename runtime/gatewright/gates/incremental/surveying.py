"""Finding out, at no cost, which of the baseline's trials a change has touched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gatewright.gates.incremental.recorded import BaselineRecordings
from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.replay import RequestDifference
from gatewright.runtime.records.survey import RecordedTrial, SurveyedCase, SurveyedCases
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.survey_session import SurveySession, WantedReplay


@dataclass
class _CaseFindings:
    """What the replays of one case have shown so far."""

    id: str
    recorded: Sequence[RecordedTrial]
    unusable: str | None
    # Both go by the numbers of the replays.
    replays: set[int] = field(default_factory=set)
    differences: dict[int, RequestDifference] = field(default_factory=dict)
    is_rescored: bool = False

    def note(self, trial: Trial) -> None:
        """Take in the trial of one replay."""
        is_second_replay = trial.number >= len(self.recorded)
        if trial.score is not None:
            self.replays.add(trial.number)
            before = self.recorded[trial.number % len(self.recorded)]
            has_same_score = round(trial.score, PLACES) == round(before.score, PLACES)
            self.is_rescored |= not has_same_score or (trial.status == "passed") != before.passed
        elif trial.replay and trial.replay.difference and not is_second_replay:
            self.differences[trial.number] = trial.replay.difference

    def first_replay(self) -> Iterator[WantedReplay]:
        """Yield the replay of the first recording, if the case has one."""
        if self.recorded:
            yield self._wanted(0)

    def other_replays(self) -> Iterator[WantedReplay]:
        """Yield those of the others, unless the first shows that they would differ at once."""
        if not self.result().differs_at_once:
            yield from map(self._wanted, range(1, len(self.recorded)))

    def second_replays(self) -> Iterator[WantedReplay]:
        """Yield the replays that tell a steady change of scores from the agent's own noise."""
        if self.is_rescored:
            for number in sorted(self.replays):
                yield self._wanted(number + len(self.recorded))

    def result(self) -> SurveyedCase:
        """Return the findings as a run stores them."""
        first_touched = min(self.differences, default=None)
        return SurveyedCase(
            recorded=list(self.recorded),
            replays=sorted(self.replays),
            is_rescored=self.is_rescored,
            difference=None if first_touched is None else self.differences[first_touched],
            differs_in=0 if first_touched is None else self.recorded[first_touched].number,
            unusable=self.unusable,
        )

    def _wanted(self, number: int) -> WantedReplay:
        recorded = self.recorded[number % len(self.recorded)]
        return WantedReplay(self.id, number, RecordedStart(recorded.number, recorded.seed))


def take_survey(
    session: RunSession, recordings: BaselineRecordings, *, is_statistical: bool
) -> SurveyedCases:
    """Replay the recordings of the session's cases, and store in its run those that get through."""
    cases = {
        id: _CaseFindings(id, recordings.trials.get(id, ()), recordings.problems.get(id))
        for id in session.tally.cases
    }
    rounds = [_CaseFindings.first_replay, _CaseFindings.other_replays]
    if is_statistical:
        rounds.append(_CaseFindings.second_replays)
    with SurveySession(session) as survey:
        for replays_of in rounds:
            wanted = [replay for case in cases.values() for replay in replays_of(case)]
            survey.replay(wanted, lambda trial: cases[trial.case].note(trial))
    return {id: case.result() for id, case in cases.items()}
