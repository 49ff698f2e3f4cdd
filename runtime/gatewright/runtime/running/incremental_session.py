"""The run of an incremental check, whose trials continue the baseline's recordings."""

from dataclasses import replace
from functools import cached_property

from gatewright.compiler.plan import Case
from gatewright.runtime.contract.request import RecordedStart, Request
from gatewright.runtime.gateway.recording.files import recorded_variables
from gatewright.runtime.records.survey import SurveyedCase, SurveyedCases
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.executor import not_run
from gatewright.runtime.running.lanes import run_in_lanes
from gatewright.runtime.running.new_run import trial_seed
from gatewright.runtime.running.replaying_session import ReplayingSession
from gatewright.runtime.setup.environment import own_variables
from gatewright.spec.diagnostics import listed


class IncrementalSession(ReplayingSession):
    """A live run that begins with the replays of a `SurveySession`, or with those of its shards.

    Call `go_on_from` once they are stored, and then `measure` as for any run.
    """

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
        self.start_from = lambda case_id, number: _start_of(survey[case_id], number)

    def _use_dummy_keys_for_noise(self, survey: SurveyedCases) -> None:
        """Give a noisy agent its further replays with dummy keys, if it has no real ones."""
        is_touched = any(case.is_touched for case in survey.values())
        is_noisy = any(case.is_rescored and not case.is_steady for case in survey.values())
        if is_noisy and not is_touched and self._absent_keys:
            self._setup = replace(self._setup, mode="replay")

    async def _take_replays(self, survey: SurveyedCases) -> None:
        cases = self.tally.cases
        wanted = [(cases[id], number) for id, case in survey.items() for number in case.replays]
        async with self._round_of(len(wanted)) as lanes:
            await run_in_lanes(wanted, lanes, self._measure_trial)

    async def _run_trial(self, case: Case, request: Request) -> Trial:
        trial = await super()._run_trial(case, request)
        is_measured = trial.answer is not None or trial.status == "error"
        if not is_measured or _has_called_a_model(trial) or not self._absent_keys:
            return trial
        # Its replay had a dummy key. An agent may hide that it has none, or just crash.
        keys = listed(self._absent_keys)
        self._spending.stop(f"a touched case needs the model, and {keys} is not set")
        return not_run(case.id, request, self._spending.note_left_unrun())

    async def _new_trial(self, case: Case, number: int) -> Trial:
        trial = await super()._new_trial(case, number)
        # A re-run tells trials apart by their seeds, and several may continue one recording.
        trial.seed = trial_seed(self.run.seed, case.id, number)
        return trial

    @cached_property
    def _absent_keys(self) -> list[str]:
        """Return the keys that were set for the recordings, if none of them is set now."""
        recorded = recorded_variables(self._setup.recordings) or []
        variables = own_variables(self._setup)
        return [] if any(variables.get(name, "").strip() for name in recorded) else recorded


def _has_called_a_model(trial: Trial) -> bool:
    replay = trial.replay
    return bool(trial.direct_calls or (replay and (replay.live_calls or replay.replayed_calls)))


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
