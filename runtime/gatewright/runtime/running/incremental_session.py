"""The run of an incremental check, whose trials continue the baseline's recordings."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial

from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.records.survey import SurveyedCase, SurveyedCases
from gatewright.runtime.running.lanes import run_in_lanes
from gatewright.runtime.running.replaying_maker import ContinuingMaker, ReplayingMaker
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.spending import RunSpending
from gatewright.runtime.running.surveyor import Surveyor
from gatewright.runtime.running.trial_maker import RunSubject


class IncrementalSession(RunSession):
    """A live run that begins with the replays of its `surveyor`, or with those of its shards.

    Call `go_on_from` once they are stored, and then `measure` as for any run.
    """

    _maker: ContinuingMaker

    @contextmanager
    def surveyor(self) -> Iterator[Surveyor]:
        """Yield what replays recordings for the open run, on an executor of its own."""
        setup = replace(self._setup, mode="replay")
        spending = RunSpending(setup)
        spending.start_clock()
        services = RunScorerServices(setup, self._eval)
        subject = RunSubject(self._plan, self._eval, self.run, self._settings)
        maker = ReplayingMaker(subject, setup, services, spending)
        # The judge may go live, and the run pays for that.
        services.on_live_verdict = partial(self._spending.pay, "judge")
        try:
            yield Surveyor(maker, spending, self._writer, self._loop)
        finally:
            self._loop.run(maker.close())

    def take_replays_of_shards(self) -> SurveyedCases:
        """Store the replays of the shards that are merged, and return what those found."""
        survey = {id: self._cache.survey.get(id, SurveyedCase()) for id in self.tally.cases}
        self._use_dummy_keys_for_noise(survey)
        self._loop.run(self._take_replays(survey))
        return survey

    def go_on_from(self, survey: SurveyedCases) -> None:
        """Store what the replays found, and let further trials start from touched recordings."""
        self._use_dummy_keys_for_noise(survey)
        self._writer.note_survey(survey)
        self.number_from({id: case.first_live_number for id, case in survey.items()})
        self._maker.start_from = lambda case_id, number: _start_of(survey[case_id], number)

    def wholly_live(self) -> AbstractContextManager[None]:
        return self._maker.wholly_live()

    def _new_maker(self, subject: RunSubject) -> ContinuingMaker:
        services = RunScorerServices(self._setup, self._eval)
        return ContinuingMaker(subject, self._setup, services, self._spending)

    def _use_dummy_keys_for_noise(self, survey: SurveyedCases) -> None:
        """Give a noisy agent its further replays with dummy keys, if it has no real ones."""
        is_touched = any(case.is_touched for case in survey.values())
        is_noisy = any(case.is_rescored and not case.is_steady for case in survey.values())
        if is_noisy and not is_touched:
            self._maker.use_dummy_keys_if_absent()

    async def _take_replays(self, survey: SurveyedCases) -> None:
        cases = self.tally.cases
        wanted = [(cases[id], number) for id, case in survey.items() for number in case.replays]
        async with self._round_of(len(wanted)) as lanes:
            await run_in_lanes(wanted, lanes, self._measure_trial)


def _start_of(case: SurveyedCase, number: int) -> RecordedStart | None:
    """Return the recording that a trial starts from, or None if it is a fresh one.

    A case that is touched only in part keeps to its touched recordings, since a fresh trial would
    seldom take their branch.
    """
    turn = number - case.first_live_number
    if case.replays:
        is_fresh = not (case.is_touched or case.is_rescored or case.has_second_replays)
    else:
        is_fresh = case.differs_at_once or turn >= len(case.recorded)
    if is_fresh:
        return None
    candidates = case.touched or case.recorded
    recorded = candidates[turn % len(candidates)]
    return RecordedStart(recorded.number, recorded.seed)
