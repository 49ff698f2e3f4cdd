"""A run in progress. It is asked for trials in as many rounds as needed, and stores them."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.plan.services import has_fixed_port
from gatewright.compiler.plan.triggers import only_trigger
from gatewright.compiler.repository.files import require_inside
from gatewright.runtime.contract.replay_request import with_hidden_values
from gatewright.runtime.contract.request import Oracle, Request
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import RECORDINGS_FOLDER, Run
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.bursts import BurstMeasurer, suits_bursts
from gatewright.runtime.running.executor import Executor, UnscoredTrial, not_run
from gatewright.runtime.running.lanes import Bursts, run_in_lanes
from gatewright.runtime.running.new_run import choose_seed, new_run, setup_of, trial_seed
from gatewright.runtime.running.outside_services import require_live_run, why_workspace_is_unseen
from gatewright.runtime.running.preflight import runnable_cases
from gatewright.runtime.running.prior_score import grade_node
from gatewright.runtime.running.run_writer import RunWriter
from gatewright.runtime.running.runner import TrialRunner
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.spending import RunSpending
from gatewright.runtime.running.stale_bytecode import drop_stale_bytecode
from gatewright.runtime.running.task_files import fixture_for
from gatewright.runtime.running.trial_cache import cache_for
from gatewright.runtime.scoring.score import KnownGrade, score_trial
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup

if TYPE_CHECKING:
    from gatewright.runtime.gateway.recording.grades import RecordedGrades
    from gatewright.runtime.running.cluster import Cluster
    from gatewright.runtime.running.hidden_secrets.real_verdicts import RealVerdicts
    from gatewright.runtime.running.recorded_traces import RecordedTraces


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
        self._oracle = target.oracle_names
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

        self._services = RunScorerServices(self._scorer_setup(), eval)
        self._spending = RunSpending(self._setup)
        self._spending.stop(self._cache.why_incomplete or self._services.why_hopeless)
        self._services.on_live_verdict = partial(self._spending.pay, "judge")
        self._executor: Executor | None = None
        self._cluster: Cluster | None = None
        self._wants_more_lanes = False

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
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await self._services.close()
            if self._executor:
                await self._executor.close()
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
        if self._cluster:
            self._writer.note_cluster(self._cluster.interpreters)
        if self._settings.merge:
            self._writer.note_shards(self._cache.interpreters, self._cache.reused)
        return self._writer.finish(planned, self._spending, self._cache.reused)

    def _event_loop(self) -> AbstractContextManager[asyncio.Runner]:
        return asyncio.Runner()

    def _make_setup(self, target: Target) -> RunSetup:
        load_env_files(self._plan.env_files)
        return setup_of(self._plan, target, self._eval, self._settings)

    def _scorer_setup(self) -> RunSetup:
        return self._setup

    @asynccontextmanager
    async def _round_of(self, trials: int) -> AsyncIterator[int]:
        """Expect this many trials, and yield how many of them to keep in flight."""
        with self._writer.round_of(trials):
            if self._executor is None and not self._spending.why_stop:
                self._executor = self._make_executor()
                self._services.load_judge()
            lanes = await self._executor.count_lanes() if self._executor else 1
            yield 1 if has_fixed_port(self._setup.target) else lanes

    def _bursts(self) -> Bursts[tuple[Case, int]] | None:
        """Return the quick way for an instant agent, unless the run has more to do for a trial."""
        runner = self._executor
        if not isinstance(runner, TrialRunner) or self._cache.runs or not self._suits_bursts:
            return None
        measurer = BurstMeasurer(runner, self._writer, self._spending, self._services)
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
            await self._real_verdicts.score_stored(stored, case)
        elif stored and stored.answer and stored.is_from_0_1:
            await self._real_verdicts.correct_old_scores(stored, case)
        self._writer.add(stored or await self._new_trial(case, number))
        self._spending.stop(self._writer.why_mixed)
        return self._wants_more_lanes

    async def _new_trial(self, case: Case, number: int) -> Trial:
        """Run a trial and score it, as its real answer would be if secrets were hidden in it."""
        request = self._request_for(case, number)
        recorded = None
        if self._setup.mode == "replay":
            try:
                recorded = self._real_verdicts.recorded(case, number)
            except Unavailable as damage:
                trial = not_run(case.id, request, str(damage))
                await self._score(trial, case)
                return trial
        return await self._scored_trial(case, request, recorded)

    async def _scored_trial(
        self, case: Case, request: Request, recorded: "RecordedGrades | None"
    ) -> Trial:
        if recorded:
            request = with_hidden_values(request, recorded.values)
        trial = await self._run_trial(case, request)
        if recorded or trial.hidden or self._setup.record:
            await self._real_verdicts.score_new(trial, case, recorded)
        else:
            await self._score(trial, case)
        return trial

    @cached_property
    def _real_verdicts(self) -> "RealVerdicts":
        from gatewright.runtime.running.hidden_secrets.real_verdicts import RealVerdicts

        redactor = self._services.redactor
        return RealVerdicts(self._setup, self._eval, self.run.scorers, redactor, self._score)

    async def _run_trial(self, case: Case, request: Request) -> Trial:
        why_unseen = why_workspace_is_unseen(self._setup.target, case)
        if why_unseen:
            return not_run(case.id, request, why_unseen)
        unscored = None
        if self._executor and not self._spending.why_stop:
            if self._setup.budget.seconds:
                unscored = await self._run_in_time(self._executor, case, request)
            else:
                unscored = await self._executor.run_trial(case.id, request)
        if unscored is None:
            return not_run(case.id, request, self._spending.note_left_unrun())
        self._spending.count_trial(unscored)
        self._wants_more_lanes = unscored.wants_more_lanes
        return unscored.trial

    async def _run_in_time(
        self, executor: Executor, case: Case, request: Request
    ) -> UnscoredTrial | None:
        """Run a trial within the run's budget for time, or return None if that ends first."""
        seconds_left = self._spending.seconds_left()
        if seconds_left > 0:
            # Not `wait_for`, which in Python 3.11 can swallow a Ctrl-C.
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds_left):
                    return await executor.run_trial(case.id, request)
        self._spending.note_time_is_up()
        return None

    async def _score(self, trial: Trial, case: Case, known_grade: KnownGrade | None = None) -> None:
        trial.judge_usage = None
        await score_trial(trial, case, self._services, known_grade)
        if trial.judge_usage:
            self._spending.count_judging(trial)
        if trial.fault and trial.fault.kind == "environment":
            self._spending.stop(trial.fault.message)
        if self._services.why_hopeless:
            self._spending.stop(self._services.why_hopeless)

    def _request_for(self, case: Case, number: int) -> Request:
        seed = trial_seed(self.run.seed, case.id, number)
        fixture = fixture_for(self._setup.target, case)
        request = Request(case.input, case.turns, number, seed, fixture)
        request.trigger = only_trigger(case)
        if self._oracle:
            needs_scores = self._oracle != ["case_id"]
            grade = partial(grade_node, self._score, case, number) if needs_scores else None
            request.oracle = Oracle(case.id, grade)
        return request

    def _make_executor(self) -> Executor:
        if self._setup.target.traces:
            return load_recorded_traces(self._setup.target, self._eval)
        if self._settings.executor == "local":
            return TrialRunner(self._setup)
        from gatewright.runtime.running.cluster import Cluster, ClusterJob

        # Each worker keeps to the limits by itself.
        job = ClusterJob(replace(self._setup, limits={}), self._plan.repository, self.run.surfaces)
        self._cluster = Cluster(job, self._settings.scheduler)
        return self._cluster


def run_once(
    plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int], settings: RunSettings
) -> Outcome:
    """Make a run of one round: this many trials of each of these cases, or of one shard's."""
    if target.traces and settings.purpose == "run":
        trials = load_recorded_traces(target, eval).count_trials(trials)
    if settings.shard:
        trials = {id: trials[id] for id in settings.shard.select_cases(trials)}
    cases = [eval.by_id[id] for id in trials]
    with RunSession(plan, target, eval, cases, settings) as session:
        session.measure(trials)
        return session.finish()


def load_recorded_traces(target: Target, eval: Eval) -> "RecordedTraces":
    """Return a target's recorded traces, sorted by case. Their readers are imported only now."""
    from gatewright.runtime.running.recorded_traces import RecordedTraces

    return RecordedTraces(target, eval)
