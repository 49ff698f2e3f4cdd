"""Make the trials of an incremental check, which start from the baseline's recordings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from gatewright.compiler.plan import Case
from gatewright.runtime.contract.request import RecordedStart, Request
from gatewright.runtime.gateway.recording.files import recorded_variables
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.replay import Replay, RequestDifference
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.executor import not_run
from gatewright.runtime.running.new_run import trial_seed
from gatewright.runtime.running.trial_maker import TrialMaker
from gatewright.runtime.setup.environment import own_variables
from gatewright.spec.diagnostics import listed


class ReplayingMaker(TrialMaker):
    """Makes trials that start from a recording. Set `start_from` before the first."""

    # Gives, for a case's id and the number of a trial of this run, the recording that it starts
    # from, or None for a fresh trial.
    start_from: Callable[[str, int], RecordedStart | None]

    async def new_trial(self, case: Case, number: int, run_seed: int) -> Trial:
        """Run a trial with the number and the seed of its recording, if it starts from one."""
        request = self.request_for(case, number, run_seed)
        start = self.start_from(case.id, number)
        recorded = None
        damage = None
        if start:
            try:
                recorded = self.real_verdicts.recorded(case, start.number)
            except Unavailable as error:
                damage = RequestDifference(0, str(error))
            request = replace(
                request, trial=start.number, seed=start.seed, is_from_recording=not damage
            )
        trial = await self._scored_trial(case, request, recorded)
        trial.number = number
        trial.replay = trial.replay or Replay()
        trial.replay.recording = start.number if start else None
        trial.replay.difference = damage or trial.replay.difference
        return trial


class ContinuingMaker(ReplayingMaker):
    """Makes the trials that follow the survey, which go live where a request differs."""

    @contextmanager
    def wholly_live(self) -> Iterator[None]:
        """Take nothing from the baseline's recordings for a while, not even a judge's verdict."""
        start_from = self.start_from
        self.start_from = lambda case_id, number: None
        self.services.replays_judge = False
        try:
            yield
        finally:
            self.start_from = start_from
            self.services.replays_judge = True

    def use_dummy_keys_if_absent(self) -> None:
        """Only replay from now on, if the agent lacks the keys that it was recorded with."""
        if self._absent_keys:
            self._setup = replace(self._setup, mode="replay")

    async def new_trial(self, case: Case, number: int, run_seed: int) -> Trial:
        trial = await super().new_trial(case, number, run_seed)
        # A re-run tells trials apart by their seeds, and several may continue one recording.
        trial.seed = trial_seed(run_seed, case.id, number)
        return trial

    async def _run_trial(self, case: Case, request: Request) -> Trial:
        trial = await super()._run_trial(case, request)
        is_measured = trial.answer is not None or trial.status == "error"
        if not is_measured or _has_called_a_model(trial) or not self._absent_keys:
            return trial
        # Its replay had a dummy key. An agent may hide that it has none, or just crash.
        keys = listed(self._absent_keys)
        self._spending.stop(f"a touched case needs the model, and {keys} is not set")
        return not_run(case.id, request, self._spending.note_left_unrun())

    @cached_property
    def _absent_keys(self) -> list[str]:
        """Return the keys that were set for the recordings, if none of them is set now."""
        recorded = recorded_variables(self._setup.recordings) or []
        variables = own_variables(self._setup)
        return [] if any(variables.get(name, "").strip() for name in recorded) else recorded


def _has_called_a_model(trial: Trial) -> bool:
    replay = trial.replay
    return bool(trial.direct_calls or (replay and (replay.live_calls or replay.replayed_calls)))
