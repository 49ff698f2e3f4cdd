"""A run in progress: ask it for trials, in as many rounds as needed, and it keeps them."""

import asyncio
import os
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gatewright.compiler.packs import pack_entrypoint
from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.files import make_ignored_folder, require_inside
from gatewright.compiler.repository.git import commit_of, has_changes
from gatewright.compiler.resolving.tool_names import check_declared_names
from gatewright.runtime.gateway.recordings import recordings_folder
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.results import METERING, summarise
from gatewright.runtime.records.runs import Run, RunFolder, Spent
from gatewright.runtime.records.surfaces import drop_stale_bytecode, read_surfaces
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.dispatch import Dispatcher, Executor
from gatewright.runtime.running.helpers import Helpers
from gatewright.runtime.running.observer import Observer
from gatewright.runtime.running.runner import Runner
from gatewright.runtime.running.settings import RunSettings as RunSettings  # BRIDGE
from gatewright.runtime.running.trial_cache import TrialCache, add_resumed, to_merge, to_rescore
from gatewright.runtime.scoring.score import scorer_fingerprints
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.fingerprint import fingerprint

if TYPE_CHECKING:
    from gatewright.runtime.running.recorded_traces import RecordedTraces


class RunSession:
    def __init__(
        self, plan: Plan, target: Target, eval: Eval, cases: Sequence[Case], settings: RunSettings
    ) -> None:
        self._plan, self._eval, self._settings = plan, eval, settings
        _require_runnable(target, eval, cases)
        self._setup = RunSetup(
            target=target,
            root=plan.root,
            mode=settings.mode or "live",
            recordings=recordings_folder(plan.root, target, eval.id),
            record=settings.record,
            budget=settings.budget.over(plan.budget),
            secrets=plan.secrets.union(target.secrets),
            env_files=plan.env_files,
            concurrency=settings.concurrency,
            user=eval.user,
            model_keys=plan.model_keys,
        )
        load_env_files(plan.env_files)
        if settings.record:
            require_inside(self._setup.recordings, plan.repository)
        self._redactor = Redactor(self._setup)
        self.tally = Tally({case.id: case for case in cases})
        self._cases = cases
        self._observer = Observer(target, self.tally.cases, self._keep)
        self._done = self._asked = 0
        self._bypassed: set[str] = set()

    def __enter__(self) -> Self:
        plan, settings = self._plan, self._settings
        surfaces = read_surfaces(self._setup.target, plan.root, plan.repository)
        drop_stale_bytecode(
            [*surfaces.files, *(f for each in self._eval.code.values() for f in each)]
        )
        if not (settings.rescore or settings.merge) and any(c.setting for c in self._cases):
            from gatewright.runtime.running.fakeable import require_fakeable

            require_fakeable(self._setup, self._cases)
        runs_dir = settings.runs_dir or plan.runs_dir
        run = self._unfinished(surfaces.fingerprints)
        stock = self._stock(run, runs_dir)
        drawn = 1 + secrets.randbelow(2**31) if settings.draws_seed else 0
        seed = next(seed for seed in (settings.seed, stock.seed, drawn) if seed is not None)
        self._run = run.model_copy(update={"seed": seed, "draws_on": stock.runs})

        if runs_dir.parent == plan.root / ".gatewright":
            make_ignored_folder(runs_dir.parent)
        with ExitStack() as stack:
            self._folder = RunFolder(runs_dir, run.id)
            stack.callback(self._folder.close)
            self._folder.save(self._run)
            files = {*plan.manifest_files, *([] if settings.rescore else surfaces.files)}
            self._folder.snapshot(files, plan.repository, self._redactor)

            self._loop = stack.enter_context(asyncio.Runner())
            self._dispatcher = Dispatcher(
                self._executor, stock, Helpers(self._setup, self._eval), seed, self._setup
            )
            stack.callback(lambda: self._loop.run(self._dispatcher.close()))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def still_to_run(self, trials: Mapping[str, int]) -> Counter[str]:
        """Those of `trials` that no earlier run supplies. Needs no `with`, and stores nothing."""
        plan = self._plan
        surfaces = read_surfaces(self._setup.target, plan.root, plan.repository)
        runs_dir = self._settings.runs_dir or plan.runs_dir
        stock = self._stock(self._unfinished(surfaces.fingerprints), runs_dir)
        return Counter(c.id for c, number in self._in_rounds(trials) if not stock.has(c, number))

    def measure(self, trials: Mapping[str, int]) -> None:
        """Run this many further trials of each case."""
        self._asked += sum(trials.values())
        self._report_progress()
        work = self._in_rounds(trials)
        # A shard is only a part of a run. What its checks could see is settled at the merge.
        on_trial = self._keep if self._settings.shard else self._observer.add
        try:
            self._loop.run(self._dispatcher.run(work, on_trial))
        finally:
            self._observer.release()

    @property
    def run(self) -> Run:
        """What is being run, as yet without results."""
        return self._run

    def finish(self, planned: Mapping[str, int] | None = None) -> Outcome:
        """Store the results. `planned` gives the trials of each case that were not reruns.

        Raises BadInput if a check misspells a tool. The run can then be scored again.
        """
        tally, dispatcher = self.tally, self._dispatcher
        cases = tally.results()
        firsts = tally.firsts(cases, planned)
        is_free = not self._setup.can_call_live
        spent = {who: Spent.of(s.tokens, s.cost, is_free) for who, s in dispatcher.spent.items()}
        has_answer = any(case.answered for case in cases.values())
        # An agent that never called its model through the seams ran as it always does.
        unmarked_source = "live" if has_answer else self._run.source
        figures = {
            "finished": True,
            "source": "live" if self._bypassed else tally.source or unmarked_source,
            "cases": cases,
            "prices": dict(tally.prices),
            "planned": firsts,
            "summary": summarise(cases, firsts),
            "behaviour": tally.behaviour(self._observer.saw_steps or bool(self._settings.shard)),
            "reused": dispatcher.reused,
            "spent": spent["agent"],
            "helpers_spent": {h.id: spent[h.id] for h in (self._eval.judge, self._eval.user) if h},
        }
        run = self._run.model_copy(update=figures)
        self._folder.save(run)
        if not self._settings.shard:
            self._observer.require_known_names()
        reasons = [reason for reason, _ in tally.unknown_reasons.most_common(3)]
        stopped = dispatcher.stopped and self._redactor.text(dispatcher.stopped)
        bypassed = sorted(self._bypassed)
        return Outcome(
            run, self._folder.path, tally.cases, tally.samples, reasons, stopped, bypassed
        )

    def _in_rounds(self, trials: Mapping[str, int]) -> Iterator[tuple[Case, int]]:
        """Every case once, then every case again, so that a run cut short has seen them all."""
        start, tally = self._settings.first_trials, self.tally
        left = [
            (tally.cases[id], start.get(id, 0) + tally.count(id), n) for id, n in trials.items()
        ]
        for round in count():
            if not (left := [each for each in left if round < each[2]]):
                return
            yield from ((case, first + round) for case, first, _ in left)

    def _executor(self) -> Executor:
        if self._setup.target.traces:
            return trace_shelf(self._setup.target, self._eval)
        if self._settings.executor == "local":
            return Runner(self._setup)
        from gatewright.runtime.running.cluster import Cluster, ClusterJob

        job = ClusterJob(self._setup, self._plan.repository, self._run.surfaces)
        return Cluster(job, self._settings.scheduler)

    def _stock(self, run: Run, runs_dir: Path) -> TrialCache:
        settings, stock = self._settings, TrialCache()
        if settings.rescore:
            return to_rescore(*settings.rescore, run)
        if settings.merge:
            stock = to_merge(settings.merge, run, self.tally.cases)
        # Replayed and stubbed trials are free, and their recordings may have changed.
        if settings.resume and self._setup.can_call_live:
            add_resumed(stock, runs_dir, run, settings.seed)
        return stock

    def _unfinished(self, surfaces: dict[str, str]) -> Run:
        root, target, settings = self._plan.root, self._setup.target, self._settings
        commit, started = commit_of(root, "HEAD"), datetime.now(UTC)
        run = Run(
            format=1,
            id=f"{started:%Y%m%d-%H%M%S}-{target.id}-{self._eval.id}-{secrets.token_hex(3)}",
            purpose=settings.purpose,
            started=started,
            finished=False,
            smoke=len(self.tally.cases) < len(self._eval.cases),
            shard=settings.shard,
            mode=self._setup.mode,
            recorded=settings.record,
            seed=0,
            first_trials=dict(settings.first_trials),
            environment=fingerprint([os.getenv(name) for name in target.required_env]),
            commit=commit,
            uncommitted_changes=commit is not None and has_changes(root),
            target=target.id,
            prompt_variant=target.prompt_variant,
            arm=target.arm,
            eval=self._eval.id,
            source={"live": "live", "replay": "replayed", "stub": "stub"}[
                "replay" if target.traces else self._setup.mode
            ],
            oracle=target.oracle,
            surfaces=surfaces,
            scorers=scorer_fingerprints(self._eval),
            summary=summarise({}),
            cases={},
            metering=METERING,
        )
        if settings.rescore:
            # The answers are those of the target as it was then.
            kept = (
                "surfaces",
                "environment",
                "mode",
                "source",
                "commit",
                "uncommitted_changes",
                "oracle",
            )
            return run.model_copy(update={key: getattr(settings.rescore[1], key) for key in kept})
        return run

    def _keep(self, trial: Trial) -> None:
        trial, line = self._redactor.trial(trial)
        self._folder.append(line)
        self.tally.add(trial)
        if trial.traffic:
            self._bypassed.update(trial.traffic.bypassed)
        if trial.answer and trial.tools_visible is None and not self._run.is_from_0_1:
            # It was stored by release 0.1.0, and counted as that release did.
            self._run = self._run.model_copy(update={"metering": 1})
        self._done += 1
        self._report_progress()

    def _report_progress(self) -> None:
        if self._settings.on_progress:
            label = f"{self._setup.target.id} on {self._eval.id}"
            self._settings.on_progress(label, self._done, self._asked)


def _require_runnable(target: Target, eval: Eval, cases: Sequence[Case]) -> None:
    """Before any trial is paid for."""
    if obstacles := {each: None for case in cases for each in case.obstacles}:
        raise BadInput(*obstacles)
    problems = Problems()
    check_declared_names(target, cases, problems)
    problems.finish()
    parts = [pack_entrypoint("scorer", name) for name in sorted(eval.packs)]
    for each in target.parts:
        parts += [found.entrypoint for found in each.attachments if "/" in found.entrypoint]
        if each.settings.pack:
            parts.append(pack_entrypoint("adapter", each.settings.pack))
    for part in parts:
        from gatewright.runtime.worker.packs import find_part

        find_part(part)


def trace_shelf(target: Target, eval: Eval) -> "RecordedTraces":
    from gatewright.runtime.running.recorded_traces import RecordedTraces

    return RecordedTraces(target, eval)


def run_once(
    plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int], settings: RunSettings
) -> Outcome:
    """A run of one round: this many trials of each of these cases, or of one shard."""
    if target.traces and settings.purpose == "run":
        trials = trace_shelf(target, eval).trials(trials)
    if settings.shard:
        trials = {id: trials[id] for id in settings.shard.part_of(trials)}
    with RunSession(plan, target, eval, [eval.by_id[id] for id in trials], settings) as run:
        run.measure(trials)
        return run.finish()
