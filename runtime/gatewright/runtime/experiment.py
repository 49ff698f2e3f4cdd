"""A run in progress: ask it for trials, in as many rounds as needed, and it keeps them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gatewright.compiler.files import make_ignored_folder
from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.runtime.git import commit_of, has_changes
from gatewright.runtime.redaction import Redactor
from gatewright.runtime.results import summarise
from gatewright.runtime.runner import Runner
from gatewright.runtime.runs import Run, RunFolder
from gatewright.runtime.scoring import scorer_fingerprints
from gatewright.runtime.surfaces import drop_stale_bytecode, read_surfaces
from gatewright.runtime.tally import Sample, Tally
from gatewright.runtime.trial import Trial
from gatewright.spec.diagnostics import counted


@dataclass(frozen=True)
class RunSettings:
    """How to run. None leaves the choice to the manifests."""

    concurrency: int | None = None
    seed: int | None = None
    runs_dir: Path | None = None
    # Called with a label, the trials done, and the trials asked for so far.
    on_progress: Callable[[str, int, int], None] | None = None
    # The number of each case's first trial, for adding to trials that were run earlier.
    first_trial: int = 0


@dataclass(frozen=True)
class Outcome:
    """A finished run, with what a report shows beside its figures."""

    run: Run
    folder: Path
    cases: Mapping[str, Case]
    samples: Mapping[str, Sample]
    unknown_reasons: Sequence[str]

    def why_unknown(self, min_coverage: float = 1) -> str | None:
        """Why the run does not count as a measurement, if it does not."""
        summary = self.run.summary
        measured = summary.trials - summary.unknown
        if measured < summary.trials * min_coverage - 1e-9:
            scored = f"{measured:,} of {counted(summary.trials, 'trial')} scored"
            return f"{scored}: {self.unknown_reasons[0]}"
        if measured == summary.errors:
            reason = next(each.reason for each in self.samples.values() if each.status == "error")
            return f"no trial produced an answer: {reason}"
        return None

    @property
    def trials_spent(self) -> int:
        return self.run.summary.trials - self.run.behaviour.faults.get("not-run", 0)


class Experiment:
    def __init__(
        self, plan: Plan, target: Target, eval: Eval, cases: Sequence[Case], settings: RunSettings
    ) -> None:
        self._plan, self._target, self._eval, self._settings = plan, target, eval, settings
        self.tally = Tally({case.id: case for case in cases})
        self._redactor = Redactor(name for each in plan.targets.values() for name in each.secrets)
        self._done = self._asked = 0

    def __enter__(self) -> Self:
        plan, target = self._plan, self._target
        surfaces = read_surfaces(target, plan)
        drop_stale_bytecode(surfaces.files)
        runs_dir = self._settings.runs_dir or plan.runs_dir
        if runs_dir.parent == plan.root / ".gatewright":
            make_ignored_folder(runs_dir.parent)
        with ExitStack() as stack:
            self._folder = RunFolder(runs_dir, f"{target.id}-{self._eval.id}")
            stack.callback(self._folder.close)
            files = {*plan.manifest_files, *surfaces.files}
            self._folder.snapshot(files, plan.repository, self._redactor)
            self._run = self._unfinished(surfaces.fingerprints)
            self._folder.save(self._run)

            self._loop = stack.enter_context(asyncio.Runner())
            self._runner = Runner(target, plan.root, self._run.seed)
            stack.callback(lambda: self._loop.run(self._runner.close()))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def measure(self, trials: Mapping[str, int]) -> None:
        """Run this many further trials of each case."""
        first = {id: self._settings.first_trial + self.tally.count(id) for id in trials}
        work = (
            (self.tally.cases[id], first[id] + round)
            for round in range(max(trials.values(), default=0))
            for id, count in trials.items()
            if round < count
        )
        self._asked += sum(trials.values())
        self._report_progress()
        concurrency = self._settings.concurrency or self._target.manifest.concurrency
        self._loop.run(self._runner.run(work, concurrency, self._keep))

    def finish(self, planned: Mapping[str, int] | None = None) -> Outcome:
        """`planned` gives the trials of each case that were not reruns."""
        tally = self.tally
        cases = tally.results()
        firsts = {
            id: tally.result_of_first(id, trials)
            for id, trials in (planned or {}).items()
            if trials < cases[id].trials
        }
        figures = {"cases": cases, "planned": firsts, "summary": summarise(cases, firsts)}
        run = self._run.model_copy(
            update={**figures, "behaviour": tally.behaviour(), "finished": True}
        )
        self._folder.save(run)
        reasons = [reason for reason, _ in tally.unknown_reasons.most_common(3)]
        return Outcome(run, self._folder.path, tally.cases, tally.samples, reasons)

    def _unfinished(self, surfaces: dict[str, str]) -> Run:
        commit = commit_of(self._plan.root, "HEAD")
        return Run(
            format=1,
            id=self._folder.path.name,
            started=self._folder.started,
            finished=False,
            smoke=len(self.tally.cases) < len(self._eval.cases),
            seed=self._settings.seed or 0,
            commit=commit,
            uncommitted_changes=commit is not None and has_changes(self._plan.root),
            target=self._target.id,
            prompt_variant=self._target.prompt_variant,
            eval=self._eval.id,
            source="live",
            surfaces=surfaces,
            scorers=scorer_fingerprints(self._eval),
            summary=summarise({}),
            behaviour=self.tally.behaviour(),
            cases={},
        )

    def _keep(self, trial: Trial) -> None:
        trial, line = self._redactor.trial(trial)
        self._folder.append(line)
        self.tally.add(trial)
        self._done += 1
        self._report_progress()

    def _report_progress(self) -> None:
        if self._settings.on_progress:
            label = f"{self._target.id} on {self._eval.id}"
            self._settings.on_progress(label, self._done, self._asked)


def run_once(
    plan: Plan,
    target: Target,
    eval: Eval,
    trials: Mapping[str, int],
    settings: RunSettings,
) -> Outcome:
    """An experiment of one round: this many trials of each of these cases."""
    with Experiment(plan, target, eval, [eval.by_id[id] for id in trials], settings) as experiment:
        experiment.measure(trials)
        return experiment.finish()
