"""The survey of an incremental check, which replays recordings for an open live run."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.lanes import run_in_lanes
from gatewright.runtime.running.replaying_maker import ReplayingMaker
from gatewright.runtime.running.run_writer import RunWriter
from gatewright.runtime.running.spending import RunSpending

# Is shown the trial of a replay, and returns whether to store it.
_Note = Callable[[Trial], bool]


class WantedReplay(NamedTuple):
    """A recorded trial, and the number that its replay has in the run."""

    case_id: str
    number: int
    start: RecordedStart


@dataclass(eq=False)
class Surveyor:
    """Runs the agent with no key to a model, so that a trial stops where a request differs.

    A trial that replays to its end is stored in the run, and a touched one nowhere.
    """

    maker: ReplayingMaker
    # The maker's own, since what stops the replays need not stop the live trials.
    spending: RunSpending
    writer: RunWriter
    loop: asyncio.Runner

    def replay(self, wanted: Sequence[WantedReplay], note: _Note) -> None:
        """Try these replays, and show each trial to `note`, which says whether to store it."""
        starts = {(each.case_id, each.number): each.start for each in wanted}
        self.maker.start_from = lambda case_id, number: starts[case_id, number]
        if wanted:
            self.loop.run(self._replay_all(wanted, note))

    def store(self, trials: Sequence[Trial]) -> None:
        """Store replays that `note` had held back."""
        self.loop.run(self._store_all(trials))

    async def _store_all(self, trials: Sequence[Trial]) -> None:
        with self.writer.round_of(len(trials)):
            for trial in trials:
                self.writer.add(trial)

    async def _replay_all(self, wanted: Sequence[WantedReplay], note: _Note) -> None:
        with self.writer.round_of(len(wanted)):
            lanes = await self.maker.start()
            await run_in_lanes(wanted, lanes, partial(self._replay_one, note))

    async def _replay_one(self, note: _Note, wanted: WantedReplay) -> bool:
        """Try one replay. Return whether more should be in flight."""
        case = self.writer.tally.cases[wanted.case_id]
        trial = await self.maker.new_trial(case, wanted.number, self.writer.run.seed)
        assert trial.replay, "every trial of an incremental check has one"
        trial.replay.is_surveyed = True
        if note(trial):
            self.writer.add(trial)
        else:
            self.writer.expect_one_less()
        self.spending.stop(self.writer.why_mixed)
        return self.maker.wants_more_lanes
