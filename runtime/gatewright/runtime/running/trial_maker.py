"""Make the new trials of a run: ask an executor within the budget, and score what comes back."""

import asyncio
from contextlib import (
    suppress,
)
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.plan.services import has_fixed_port
from gatewright.compiler.plan.triggers import only_trigger
from gatewright.runtime.contract.replay_request import with_hidden_values
from gatewright.runtime.contract.request import Oracle, Request
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.executor import Executor, UnscoredTrial, not_run
from gatewright.runtime.running.new_run import trial_seed
from gatewright.runtime.running.outside_services import why_workspace_is_unseen
from gatewright.runtime.running.prior_score import grade_node
from gatewright.runtime.running.runner import TrialRunner
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.spending import RunSpending
from gatewright.runtime.running.task_files import fixture_for
from gatewright.runtime.scoring.score import KnownGrade, score_trial
from gatewright.runtime.setup.run_setup import RunSetup

if TYPE_CHECKING:
    from gatewright.runtime.gateway.recording.grades import RecordedGrades
    from gatewright.runtime.running.cluster import Cluster
    from gatewright.runtime.running.hidden_secrets.real_verdicts import RealVerdicts
    from gatewright.runtime.running.recorded_traces import RecordedTraces


class RunSubject(NamedTuple):
    """What a run's trials are made for."""

    plan: Plan
    eval: Eval
    # As it was planned. It may yet get another seed.
    run: Run
    settings: RunSettings


class TrialMaker:
    """The executor and the scorers of one run. It stores nothing."""

    def __init__(
        self,
        subject: RunSubject,
        setup: RunSetup,
        services: RunScorerServices,
        spending: RunSpending,
    ) -> None:
        self._subject = subject
        self._setup = setup
        self._spending = spending
        self._oracle = setup.target.oracle_names
        self.services = services
        self.executor: Executor | None = None
        self.cluster: Cluster | None = None
        # Whether the latest trial has asked for more to be in flight.
        self.wants_more_lanes = False
        spending.stop(services.why_hopeless)
        services.on_live_verdict = partial(spending.pay, "judge")

    async def start(self) -> int:
        """Get ready for a round, and return how many of its trials to keep in flight."""
        if self.executor is None and not self._spending.why_stop:
            self.executor = self._make_executor()
            self.services.load_judge()
        lanes = await self.executor.count_lanes() if self.executor else 1
        return 1 if has_fixed_port(self._setup.target) else lanes

    async def close(self) -> None:
        """End the processes and connections of the scorers and the executor."""
        await self.services.close()
        if self.executor:
            await self.executor.close()

    async def new_trial(self, case: Case, number: int, run_seed: int) -> Trial:
        """Run a trial and score it, as its real answer would be if secrets were hidden in it."""
        request = self.request_for(case, number, run_seed)
        recorded = None
        if self._setup.mode == "replay":
            try:
                recorded = self.real_verdicts.recorded(case, number)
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
            await self.real_verdicts.score_new(trial, case, recorded)
        else:
            await self._score(trial, case)
        return trial

    @cached_property
    def real_verdicts(self) -> "RealVerdicts":
        """Return what scores the trials that are stored, recorded or replayed."""
        from gatewright.runtime.running.hidden_secrets.real_verdicts import RealVerdicts

        redactor = self.services.redactor
        scorers = self._subject.run.scorers
        return RealVerdicts(self._setup, self._subject.eval, scorers, redactor, self._score)

    async def _run_trial(self, case: Case, request: Request) -> Trial:
        why_unseen = why_workspace_is_unseen(self._setup.target, case)
        if why_unseen:
            return not_run(case.id, request, why_unseen)
        unscored = None
        if self.executor and not self._spending.why_stop:
            if self._setup.budget.seconds:
                unscored = await self._run_in_time(self.executor, case, request)
            else:
                unscored = await self.executor.run_trial(case.id, request)
        if unscored is None:
            return not_run(case.id, request, self._spending.note_left_unrun())
        self._spending.count_trial(unscored)
        self.wants_more_lanes = unscored.wants_more_lanes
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
        await score_trial(trial, case, self.services, known_grade)
        if trial.judge_usage:
            self._spending.count_judging(trial)
        if trial.fault and trial.fault.kind == "environment":
            self._spending.stop(trial.fault.message)
        if self.services.why_hopeless:
            self._spending.stop(self.services.why_hopeless)

    def request_for(self, case: Case, number: int, run_seed: int) -> Request:
        """Return what the target is asked in this trial."""
        seed = trial_seed(run_seed, case.id, number)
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
            return load_recorded_traces(self._setup.target, self._subject.eval)
        if self._subject.settings.executor == "local":
            return TrialRunner(self._setup)
        from gatewright.runtime.running.cluster import Cluster, ClusterJob

        # Each worker keeps to the limits by itself.
        setup = replace(self._setup, limits={})
        job = ClusterJob(setup, self._subject.plan.repository, self._subject.run.surfaces)
        self.cluster = Cluster(job, self._subject.settings.scheduler)
        return self.cluster


def load_recorded_traces(target: Target, eval: Eval) -> "RecordedTraces":
    """Return a target's recorded traces, sorted by case. Their readers are imported only now."""
    from gatewright.runtime.running.recorded_traces import RecordedTraces

    return RecordedTraces(target, eval)
