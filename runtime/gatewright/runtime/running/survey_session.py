"""The survey of an incremental check, which replays recordings for an open live run."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.lanes import run_in_lanes
from gatewright.runtime.running.replaying_session import ReplayingSession
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.setup.run_setup import RunSetup


class WantedReplay(NamedTuple):
    """A recorded trial, and the number that its replay has in the leader's run."""

    case_id: str
    number: int
    start: RecordedStart


class SurveySession(ReplayingSession):
    """Runs the agent with no key to a model, so that a trial stops where a request differs.

    It has no run of its own. A trial that replays to its end is stored in the leader's run, and a
    touched one nowhere. Open it with `with` while the leader is open.
    """

    def __init__(self, leader: RunSession) -> None:
        self._leader = leader
        settings = replace(leader._settings, mode="replay", resume=False, merge=())
        super().__init__(leader._plan, leader._setup.target, leader._eval, leader._cases, settings)
        # That has pointed the setup at a run folder of its own, which is never made.
        self._setup = self._make_setup(leader._setup.target)
        self._writer = leader._writer
        self._services = RunScorerServices(self._setup, self._eval)
        self._services.on_live_verdict = partial(leader._spending.pay, "judge")

    async def __aenter__(self) -> Self:
        self._spending.start_clock()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._services.close()
        if self._executor:
            await self._executor.close()

    def replay(self, wanted: Sequence[WantedReplay], note: Callable[[Trial], bool]) -> None:
        """Try these replays, and show each trial to `note`, which says whether to store it."""
        starts = {(each.case_id, each.number): each.start for each in wanted}
        self.start_from = lambda case_id, number: starts[case_id, number]
        if wanted:
            self._loop.run(self._replay_all(wanted, note))

    def store(self, trials: Sequence[Trial]) -> None:
        """Store replays that `note` had held back."""
        self._loop.run(self._store_all(trials))

    async def _store_all(self, trials: Sequence[Trial]) -> None:
        with self._writer.round_of(len(trials)):
            for trial in trials:
                self._writer.add(trial)

    async def _replay_all(
        self, wanted: Sequence[WantedReplay], note: Callable[[Trial], bool]
    ) -> None:
        async with self._round_of(len(wanted)) as lanes:
            await run_in_lanes(wanted, lanes, partial(self._replay_one, note))

    async def _replay_one(self, note: Callable[[Trial], bool], wanted: WantedReplay) -> bool:
        """Try one replay. Return whether more should be in flight."""
        trial = await self._new_trial(self.tally.cases[wanted.case_id], wanted.number)
        assert trial.replay, "every trial of an incremental check has one"
        trial.replay.is_surveyed = True
        if note(trial):
            self._writer.add(trial)
        else:
            self._writer.expect_one_less()
        self._spending.stop(self._writer.why_mixed)
        return self._wants_more_lanes

    def _event_loop(self) -> AbstractContextManager[asyncio.Runner]:
        return nullcontext(self._leader._loop)

    def _make_setup(self, target: Target) -> RunSetup:
        return replace(self._leader._setup, mode="replay")
