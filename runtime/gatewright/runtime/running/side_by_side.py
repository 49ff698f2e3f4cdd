"""Running another version of a target beside an open run, trial for trial.

The two trials of a pair have the same case, number and seed, and start one after the other. So
whatever the provider does at that moment, it does to both.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import islice

from gatewright.compiler.plan import Case, Plan, Target
from gatewright.runtime.records.runs import PARTNERS_FOLDER, RUN_FILE, find_runs
from gatewright.runtime.running.lanes import run_in_lanes
from gatewright.runtime.running.new_run import trial_seed
from gatewright.runtime.running.other_version import OtherVersionSession
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.trial_cache import is_measured
from gatewright.runtime.setup.run_setup import Checkout
from gatewright.runtime.targets.agent_caches.shared_caches import SharedCaches
from gatewright.runtime.targets.agent_caches.stored_answers import GivenAnswer
from gatewright.spec.diagnostics import BadInput

_MOST_ANSWERS_SOUGHT = 20
_REFUSED_FILE = "refused"
# A session, and the case and the number of one of its trials.
_Job = tuple[RunSession, tuple[Case, int]]


class PartnerSession(OtherVersionSession):
    """A run whose every trial has a partner in the leader's run, in whose folder it is stored.

    It has the leader's cases, scorers, seed, variables, budget and limits. Open it with `with`
    while the leader is open, and call `measure_pairs` in place of `measure`.
    """

    def __init__(
        self,
        leader: RunSession,
        plan: Plan,
        target: Target,
        commit: str,
        purpose: str,
        checkout: Checkout | None,
    ) -> None:
        self._leader = leader
        settings = replace(
            leader._settings,
            purpose=purpose,
            checkout=checkout,
            seed=leader.run.seed,
            runs_dir=leader.folder / PARTNERS_FOLDER,
            resume=False,
            record=False,
            merge=(),
        )
        super().__init__(leader._setup, commit, plan, target, leader._eval, leader._cases, settings)
        self._shared_caches = SharedCaches(leader._setup, self._setup)
        self._resume()

    def why_unsound(self) -> str | None:
        """Return why its trials so far may not all be the work of its own version."""
        cache = self._shared_caches.holding(self._example_answers())
        if cache:
            return f"both agents would take answers from the cache in {cache}"
        return self._writer.why_mixed

    def refuse(self) -> None:
        """Keep any later run from resuming these trials, since they are not fit to compare with."""
        (self.folder / _REFUSED_FILE).touch()

    def measure_pairs(self, pairs: Mapping[str, int]) -> None:
        """Run this many further trials of each case in the leader's run, and the same ones here.

        Both sides together keep as many trials in flight as the leader alone would.
        """
        self._writer.follow(self._leader._writer)
        with self._leader.wholly_live():
            self._loop.run(self._measure_pairs(pairs))

    def _resume(self) -> None:
        """Take up this commit's trials from the runs that the leader resumes."""
        for run_id in self._leader.run.draws_on:
            partners = self._leader.folder.with_name(run_id) / PARTNERS_FOLDER
            for folder, run in find_runs(partners.glob(f"*/{RUN_FILE}")):
                is_same = (run.commit, run.seed) == (self.run.commit, self.run.seed)
                if is_same and not (folder / _REFUSED_FILE).exists():
                    self._cache.add_run(folder, is_measured)
                    self._cache.runs.append(run.id)

    async def _measure_pairs(self, pairs: Mapping[str, int]) -> None:
        count = sum(pairs.values())
        async with self._leader._round_of(count) as lanes, self._round_of(count):
            await run_in_lanes(self._interleaved(pairs), lanes, self._run_job)

    def _interleaved(self, pairs: Mapping[str, int]) -> Iterator[_Job]:
        """Yield the two trials of each pair in turn."""
        for case, number in self._leader._in_turns(pairs):
            sides = [self._leader, self]
            if not all(side._cache.has(case, number) for side in sides):
                # A trial of an earlier run is no partner for one that is run now.
                for side in sides:
                    side._cache.drop(case, number)
            if trial_seed(self.run.seed, case.id, number) % 2:
                # Either may go first, since the second can gain from a provider's prompt cache.
                sides.reverse()
            for side in sides:
                yield side, (case, number)

    async def _run_job(self, job: _Job) -> bool:
        """Get one side's trial. Return whether more should be in flight."""
        side, wanted = job
        await side._measure_trial(wanted)
        return self._maker.wants_more_lanes and self._leader._maker.wants_more_lanes

    def _example_answers(self) -> list[GivenAnswer]:
        """Return an answer to each of the first cases that have been run here."""
        answers = []
        for case_id, example in islice(self.tally.examples.items(), _MOST_ANSWERS_SOUGHT):
            request = self._maker.request_for(self.tally.cases[case_id], 0, self.run.seed)
            answers.append(GivenAnswer.of(request, example.output or "", began=0))
        return answers

    def _event_loop(self) -> AbstractContextManager[asyncio.Runner]:
        return nullcontext(self._leader._loop)

    async def _measure_trial(self, wanted: tuple[Case, int]) -> bool:
        try:
            return await super()._measure_trial(wanted)
        except BadInput as error:
            # A fault of this version must not end the leader's run.
            self._spending.stop(str(error))
            return await super()._measure_trial(wanted)
