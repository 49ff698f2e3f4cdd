"""What the two sessions of an incremental check share: trials that start from a recording."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gatewright.compiler.plan import Case
from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.replay import Replay, RequestDifference
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.session import RunSession


class ReplayingSession(RunSession):
    """A run whose settings have `baseline_recordings`. Set `start_from` before it measures."""

    # Gives, for a case's id and the number of a trial of this run, the recording that it starts
    # from, or None for a fresh trial.
    start_from: Callable[[str, int], RecordedStart | None]

    @contextmanager
    def wholly_live(self) -> Iterator[None]:
        """Take nothing from the baseline's recordings for a while, not even a judge's verdict."""
        start_from = self.start_from
        self.start_from = lambda case_id, number: None
        self._services.replays_judge = False
        try:
            yield
        finally:
            self.start_from = start_from
            self._services.replays_judge = True

    async def _new_trial(self, case: Case, number: int) -> Trial:
        """Run a trial with the number and the seed of its recording, if it starts from one."""
        request = self._request_for(case, number)
        start = self.start_from(case.id, number)
        recorded = None
        damage = None
        if start:
            try:
                recorded = self._real_verdicts.recorded(case, start.number)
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
