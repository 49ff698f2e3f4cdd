"""A run in progress. It is asked for trials in as many rounds as needed, and stores them."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    nullcontext,
)
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.repository.files import require_inside
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import PARTNERS_FOLDER, RECORDINGS_FOLDER, Run
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.bursts import BurstMeasurer, suits_bursts
from gatewright.runtime.running.lanes import Bursts, run_in_lanes
from gatewright.runtime.running.new_run import choose_seed, new_run, setup_of
from gatewright.runtime.running.outside_services import require_live_run
from gatewright.runtime.running.preflight import runnable_cases
from gatewright.runtime.running.run_writer import RunWriter
from gatewright.runtime.running.runner import TrialRunner
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.spending import RunSpending
from gatewright.runtime.running.stale_bytecode import drop_stale_bytecode
from gatewright.runtime.running.trial_cache import cache_for
from gatewright.runtime.running.trial_maker import RunSubject, TrialMaker, load_recorded_traces
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup


class RunSession:
    """One run of a target on some of an eval's cases.

    Open it with `with`, call `measure` for each round, and then `finish`. Sessions that share an
    event loop use `async with` and `measure_async` instead.
    """

    def __init__(
        self, plan: Plan, target: Target, eval: Eval, cases: Sequence[Case], settings: RunSettings
    ) -> None:
        """Plan the run, which stores and starts nothing. Raises BadInput."""
        cases = runnable_cases(target, eval, cases)
        require_live_run(target, settings)
        self._plan = plan
        self._eval = eval
        self._cases = cases
        self._settings = settings
        self._first_trials = dict(settings.first_trials)
        self._setup = self._make_setup(target)
        if self._setup.record:
            require_inside(self._setup.recordings, plan.repository)

        runs_dir = settings.runs_dir or plan.runs_dir
        self._declared = DeclaredFiles.of(
            WorkingTree(plan, [runs_dir, *settings.merge]), target, eval
        )
        self._surfaces = self._declared.surfaces
        run = new_run(self._setup, eval, cases, self._surfaces, settings)
        self._cache = cache_for(run, self._declared, cases, settings)
        self._setup = replace(self._setup, run_folder=(runs_dir / run.id).resolve())
        if settings.records_in_run:
            self._setup = replace(self._setup, recordings=self.folder / RECORDINGS_FOLDER)
        seed = choose_seed(settings, self._cache.seed)
        run = run.model_copy(update={"seed": seed, "draws_on": self._cache.runs})
        self._writer = RunWriter(run, self._setup, eval, cases, settings)

        self._spending = RunSpending(self._setup)
        self._spending.stop(self._cache.why_incomplete)
        self._maker = self._new_maker(RunSubject(plan, eval, run, settings))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._loop = stack.enter_context(self._event_loop())
            stack.callback(lambda: self._loop.run(self.__aexit__()))
            self._loop.run(self.__aenter__())
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    async def __aenter__(self) -> Self:
        settings = self._settings
        drop_stale_bytecode(self._surfaces.files)
        runs_the_target = not (settings.rescore or settings.merge)
        if self._eval.packs or any(part.packs for part in self._setup.target.parts):
            from gatewright.runtime.running.pack_check import require_packs

            await require_packs(self._setup, self._eval, runs_the_target=runs_the_target)
        if runs_the_target and any(case.fixture for case in self._cases):
            from gatewright.runtime.running.fakeable import require_fakeable

            await require_fakeable(self._setup, self._cases)
        self._writer.open(self._declared, self._cache.used_files)
        self._spending.start_clock()
        is_partner = self.folder.parent.name == PARTNERS_FOLDER
        spent = self._spending.spent_so_far
        settings.progress.watch(self.run, self._writer.count, spent, is_partner=is_partner)
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await self._maker.close()
        finally:
            self._writer.close()
        if self._settings.record:
            from gatewright.runtime.gateway.recording.pieces import drop_unused_pieces

            drop_unused_pieces(self._setup.recordings)

    @property
    def run(self) -> Run:
        """Return what is being run, as yet without results."""
        return self._writer.run

    @property
    def tally(self) -> Tally:
        """Return the figures of the trials so far."""
        return self._writer.tally

    @property
    def folder(self) -> Path:
        """Return the folder in which the run is stored."""
        assert self._setup.run_folder
        return self._setup.run_folder

    @property
    def is_out_of_budget(self) -> bool:
        """Return whether the budget allows no further trial."""
        return self._spending.is_out_of_budget

    @property
    def declared(self) -> DeclaredFiles:
        """Return the files that the target and the eval declare."""
        return self._declared

    def next_number(self, case_id: str) -> int:
        """Return the number that a case's next trial will get."""
        return self._first_trials.get(case_id, 0) + self.tally.count(case_id)

    def number_from(self, next_numbers: Mapping[str, int]) -> None:
        """Give the next trials of these cases these numbers."""
        for case_id, number in next_numbers.items():
            self._first_trials[case_id] = number - self.tally.count(case_id)

    def use_seed(self, seed: int) -> None:
        """Derive the seeds of the open run's trials from this one. It has run none yet."""
        self._writer.note_seed(seed)

    def carry(self, trials: Iterable[Trial], used_files: UsedFiles | None = None) -> None:
        """Store trials of earlier attempts, which rest on these files, ahead of the run's own."""
        self._loop.run(self._writer.carry(trials, used_files))

    def take_stored(self) -> Iterator[Trial]:
        """Yield all the stored trials that the run could still use in place of running them."""
        return self._cache.take_all(self.tally.cases)

    def still_to_run(self, trials: Mapping[str, int]) -> Counter[str]:
        """Return those of `trials` that no earlier run supplies. The session need not be open."""
        wanted = self._in_turns(trials)
        return Counter(case.id for case, number in wanted if not self._cache.has(case, number))

    def measure(self, trials: Mapping[str, int]) -> None:
        """Run, score and store this many further trials of each case."""
        self._loop.run(self.measure_async(trials))

    def measure_all(self, trials: Mapping[str, int]) -> None:
        """Do what `measure` does, as the run's last round."""
        self._writer.count.may_grow = False
        self.measure(trials)

    async def measure_async(self, trials: Mapping[str, int]) -> None:
        """Do what `measure` does, on the caller's event loop."""
        async with self._round_of(sum(trials.values())) as lanes:
            await run_in_lanes(self._in_turns(trials), lanes, self._measure_trial, self._bursts())

    def wholly_live(self) -> AbstractContextManager[None]:
        """Return a context in which nothing is taken from a baseline's recordings."""
        return nullcontext()

    def finish(self, planned: Mapping[str, int] | None = None) -> Outcome:
        """Store the results. `planned` gives the trials of each case that were not reruns.

        Raises BadInput if a check misspells a tool. The run can then be scored again.
        """
        if self._maker.cluster:
            self._writer.note_cluster(self._maker.cluster.interpreters)
        if self._settings.merge:
            self._writer.note_shards(self._cache.interpreters, self._cache.reused)
        return self._writer.finish(planned, self._spending, self._cache.reused)

    def _event_loop(self) -> AbstractContextManager[asyncio.Runner]:
        return asyncio.Runner()

    def _make_setup(self, target: Target) -> RunSetup:
        load_env_files(self._plan.env_files)
        return setup_of(self._plan, target, self._eval, self._settings)

    def _new_maker(self, subject: RunSubject) -> TrialMaker:
        services = RunScorerServices(self._setup, self._eval)
        return TrialMaker(subject, self._setup, services, self._spending)

    @asynccontextmanager
    async def _round_of(self, trials: int) -> AsyncIterator[int]:
        """Expect this many trials, and yield how many of them to keep in flight."""
        with self._writer.round_of(trials):
            yield await self._maker.start()

    def _bursts(self) -> Bursts[tuple[Case, int]] | None:
        """Return the quick way for an instant agent, unless the run has more to do for a trial."""
        runner = self._maker.executor
        if not isinstance(runner, TrialRunner) or self._cache.runs or not self._suits_bursts:
            return None
        measurer = BurstMeasurer(runner, self._writer, self._spending, self._maker.services)
        return Bursts(measurer.is_wanted, measurer.measure, not self._setup.has_fixed_lanes)

    @cached_property
    def _suits_bursts(self) -> bool:
        return suits_bursts(self._setup, self._eval, self._cases)

    def _in_turns(self, trials: Mapping[str, int]) -> Iterator[tuple[Case, int]]:
        """Yield the case and the number of each trial.

        Every case comes once before any comes again, so that a run cut short has seen them all.
        """
        next_numbers = {id: self.next_number(id) for id in trials}
        cases = [self.tally.cases[id] for id in trials]
        for turn in range(max(trials.values(), default=0)):
            cases = [case for case in cases if trials[case.id] > turn]
            for case in cases:
                yield case, next_numbers[case.id] + turn

    async def _measure_trial(self, wanted: tuple[Case, int]) -> bool:
        """Get one trial, score it and store it. Return whether more should be in flight."""
        case, number = wanted
        stored = self._cache.take(case, number) if self._cache.runs else None
        if stored and not self._cache.has_valid_scores(stored, case):
            await self._maker.real_verdicts.score_stored(stored, case)
        elif stored and stored.answer and stored.is_from_0_1:
            await self._maker.real_verdicts.correct_old_scores(stored, case)
        self._writer.add(stored or await self._maker.new_trial(case, number, self.run.seed))
        self._spending.stop(self._writer.why_mixed)
        return self._maker.wants_more_lanes


def run_once(
    plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int], settings: RunSettings
) -> Outcome:
    """Make a run of one round: this many trials of each of these cases, or of one shard's."""
    if target.traces and settings.purpose == "run":
        trials = load_recorded_traces(target, eval).count_trials(trials)
    cases = cases_to_run(eval, trials, settings)
    if settings.shard:
        trials = {case.id: trials[case.id] for case in cases}
    with RunSession(plan, target, eval, cases, settings) as session:
        session.measure_all(trials)
        return session.finish()


def cases_to_run(eval: Eval, ids: Collection[str], settings: RunSettings) -> list[Case]:
    """Return the cases with these ids, or those of them that belong to the settings' shard."""
    if settings.shard:
        ids = settings.shard.select_cases(ids)
    return [eval.by_id[id] for id in ids]
