"""Store a run: its record at the start, each trial as it ends, and the results at the end."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from gatewright.compiler.plan import Case, Eval
from gatewright.compiler.plan.triggers import has_triggers
from gatewright.compiler.repository.files import make_ignored_folder
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.tracker import FileTracker
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.bare_trials import PlainPass, bare_trial_json, plain_passes_json
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.outcome import Outcome, edited_files_message, results_after
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.hidden_trials import hide_in_file, without_secrets
from gatewright.runtime.records.redaction.learning import learned
from gatewright.runtime.records.repeated_texts import TextPacker
from gatewright.runtime.records.replay_totals import ReplayTotals
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import TRIALS_FILE, Run, RunFolder, Spent
from gatewright.runtime.records.skill_figures import skill_figures
from gatewright.runtime.records.survey import SurveyedCases
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Source, Trial, trial_json
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.runtime.running.file_tracking import is_reusable, note_unseen_trials, with_files
from gatewright.runtime.running.observer import Observer
from gatewright.runtime.running.progress import TrialCount
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.spending import RunSpending
from gatewright.runtime.setup.run_setup import RunSetup

# How release 0.1.0 counted usage and steps.
_FIRST_METERING = 1
# How often the files are looked at while no trial ends, to see an edit that is soon undone.
_LOOK_SECONDS = 0.05


class RunWriter:
    """The folder and the running figures of one run. Secrets are hidden in all that it keeps."""

    def __init__(
        self, run: Run, setup: RunSetup, eval: Eval, cases: Sequence[Case], settings: RunSettings
    ) -> None:
        self.run = run
        self.tally = Tally(_by_id(cases, eval))
        self.count = TrialCount()
        self._eval = eval
        self._settings = settings
        self._redactor = Redactor(setup)
        self._packer = TextPacker()
        self._observer = Observer(setup.target, self.tally.cases)
        self._folder: RunFolder | None = None
        self._files: FileTracker | None = None
        self._bypassed: set[str] = set()
        self._teardown_faults: list[str] = []
        self._replay_totals = ReplayTotals()
        self._trials_stored = 0
        # How many secrets had come to light when the first trial was stored.
        self._learned_in_time = 0
        self._has_read_file_logs = False
        self._checks_names = not run.shard

    @property
    def why_mixed(self) -> str | None:
        """Return why further trials would be of another agent or scorer, if they would."""
        if self._files and self._files.is_mixed:
            return edited_files_message(sorted(self._files.edited))
        return None

    def open(self, declared: DeclaredFiles, reused: Sequence[UsedFiles | None]) -> None:
        """Make the run's folder, with its record and a snapshot, and begin to track its files.

        `reused` are the lists of used files of the runs whose trials it may take.
        """
        plan = declared.tree.plan
        target_files = () if self._settings.rescore else declared.surfaces.files
        runs_dir = self._settings.runs_dir or plan.runs_dir
        if runs_dir.parent == plan.root / ".gatewright":
            make_ignored_folder(runs_dir.parent)
        self._folder = RunFolder(runs_dir, self.run.id)
        try:
            self._folder.save(self.run)
            folder = self._folder.path
            self._files = FileTracker(declared, folder, is_reusable(self.run), self._redactor.text)
            note_unseen_trials(self._files, self._settings, reused)
            files = {*plan.manifest_files, *target_files}
            self._folder.snapshot(files, plan.repository, self._redactor)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the list of used files and the file of trials, if they are open."""
        if self._files:
            # On a full disk, the trials that are stored have their entries already.
            with suppress(OSError):
                self._files.close(self._trials_stored)
            self._files = None
        if self._folder:
            self._folder.close()
            if learned.so_far():
                self._folder.hide_in_snapshot(self._redactor)
            if self._trials_stored and len(learned.so_far()) > self._learned_in_time:
                hide_in_file(self._folder.path / TRIALS_FILE, self._redactor)
            self._folder = None

    @contextmanager
    def round_of(self, trials: int) -> Iterator[None]:
        """Expect this many trials. When the block ends, all that were added have been stored."""
        self.count.planned += trials
        looking = asyncio.create_task(self._keep_looking())
        try:
            yield
        finally:
            looking.cancel()
            for trial in self._observer.release():
                self._store(trial)

    def follow(self, leader: "RunWriter") -> None:
        """Make this the writer of a run that goes on beside the leader's."""
        self._observer.learn_from(leader._observer)
        # The checks are written for the leader's target, whose run reports their mistakes.
        self._checks_names = False

    def add(self, trial: Trial) -> None:
        """Take a scored trial, which may wait for the end of its round to be stored."""
        self.count.done += 1
        if self.run.shard:
            # A shard is only a part of a run. What its checks could see is settled at the merge.
            self._store(trial)
            return
        for settled in self._observer.add(trial):
            self._store(settled)

    def add_bare(self, trials: Sequence[Trial]) -> None:
        """Take scored trials that `bare_trial` made. Most often they can be written together."""
        is_settled = not (self._observer.may_hold_trials or any(trial.fault for trial in trials))
        lines = "\n".join(map(bare_trial_json, trials)).encode() if is_settled else None
        if lines is None or self._redactor.may_be_in(lines):
            for trial in trials:
                self.add(trial)
            return
        self._append(lines, len(trials))
        for trial in trials:
            self.tally.add(trial)

    def try_adding_passes(self, passes: Sequence[PlainPass]) -> bool:
        """Store plain passes. Return False, with none stored, if they may hold a secret."""
        lines = plain_passes_json(passes)
        if self._redactor.may_be_in(lines):
            return False
        self._append(lines, len(passes))
        self.tally.add_passes(passes)
        return True

    async def carry(self, trials: Iterable[Trial], used_files: UsedFiles | None) -> None:
        """Store trials of earlier attempts, and take over the files that they rest on."""
        assert self._files, "the session is open"
        if used_files:
            self._files.adopt(used_files)
        with self.round_of(0):
            for trial in trials:
                self.count.planned += 1
                self.add(trial)
        counts = {id: self.tally.count(id) - self.run.replays_of(id) for id in self.tally.cases}
        carried = {id: count for id, count in counts.items() if count}
        self.run = self.run.model_copy(update={"carried": carried})

    def expect_one_less(self) -> None:
        """Stop waiting for one of the round's trials, which is not to be stored."""
        self.count.done += 1

    def note_survey(self, survey: SurveyedCases) -> None:
        """Note what the replays of an incremental check have found."""
        self.run = self.run.model_copy(update={"survey": survey})

    def note_seed(self, seed: int) -> None:
        """Give the run another seed, and store that at once."""
        assert self._folder, "the session is open"
        self.run = self.run.model_copy(update={"seed": seed})
        self._folder.save(self.run)

    def note_shards(self, interpreters: Sequence[UsedInterpreter], reused: int) -> None:
        """Name the interpreters of merged shards, and this machine's only if it added trials."""
        own = self.run.interpreters if self._trials_stored > reused else []
        merged = [*interpreters, *(used for used in own if used not in interpreters)]
        self.run = self.run.model_copy(update={"interpreters": merged})

    def note_cluster(self, interpreters: Sequence[UsedInterpreter]) -> None:
        """Name the interpreters of the Dask workers. On this machine, only the scorers ran."""
        scorers = [
            used.model_copy(update={"used_by": ["scorers"]})
            for used in self.run.interpreters
            if "scorers" in used.used_by
        ]
        self.run = self.run.model_copy(update={"interpreters": [*interpreters, *scorers]})

    def finish(
        self, planned: Mapping[str, int] | None, spending: RunSpending, reused: int
    ) -> Outcome:
        """Store the results and return them. Raises BadInput if a check misspells a tool."""
        assert self._folder and self._files, "the session is open"
        run = self._with_results(planned, spending, reused)
        self._files.finish(self._trials_stored, has_run=run.summary.trials > reused)
        run = with_files(run, self._files, self._settings)
        self._folder.save(run)
        if self._checks_names:
            self._observer.require_known_names()
        why_cut_short = spending.why_cut_short
        return Outcome(
            run=run,
            folder=self._folder.path,
            cases=self.tally.cases,
            samples=self.tally.examples,
            unknown_reasons=self.tally.commonest_unknown_reasons(),
            why_cut_short=self._redactor.text(why_cut_short) if why_cut_short else None,
            bypassed=sorted(self._bypassed),
            hide=self._redactor.text,
            own_cases=results_after(self.tally, run),
            teardown_faults=self._teardown_faults,
            replay_totals=self._replay_totals,
        )

    async def _keep_looking(self) -> None:
        while self._files:
            # Storing the next trial reports a full disk.
            with suppress(OSError):
                self._files.look_if_due(self._trials_stored, self._trials_stored)
            await asyncio.sleep(_LOOK_SECONDS)

    def _store(self, trial: Trial) -> None:
        assert self._folder, "the session is open"
        self._prepare_to_store()
        trial, line = without_secrets(trial, self._redactor, self._packer)
        if trial.hidden:
            from gatewright.runtime.records.redaction.case_pointers import point_into_case
            from gatewright.runtime.scoring.hidden_grading import grades_to_keep

            case = self.tally.cases[trial.case]
            point_into_case(trial.hidden.values, case)
            trial.hidden.grades |= grades_to_keep(trial, case, self.run.scorers)
            line = trial_json(trial)
        if trial.end_state:
            from gatewright.runtime.scoring.scorers.end_state import shorten_observations

            if shorten_observations(trial, self.tally.cases[trial.case]):
                line = trial_json(trial)
        self._folder.append(line)
        self.tally.add(trial)
        if trial.end_state and trial.end_state.teardown_fault:
            self._teardown_faults.append(trial.end_state.teardown_fault)
        if trial.replay:
            self._replay_totals.add(trial)
        if trial.traffic:
            self._bypassed.update(trial.traffic.bypassed)
        if trial.answer and trial.is_from_0_1 and not self.run.is_from_0_1:
            # Its usage and steps were counted as that release did.
            self.run = self.run.model_copy(update={"metering": _FIRST_METERING})
        self._trials_stored += 1

    def _append(self, lines: bytes, trials: int) -> None:
        assert self._folder, "the session is open"
        self._prepare_to_store()
        self._folder.append(lines)
        self._trials_stored += trials
        self.count.done += trials

    def _prepare_to_store(self) -> None:
        assert self._files, "the session is open"
        if not self._trials_stored:
            self._learned_in_time = len(learned.so_far())
        if not self._has_read_file_logs:
            self._read_file_logs(self._files)

    def _read_file_logs(self, files: FileTracker) -> None:
        """Note the files used by all trials that are stored in this turn of the loop.

        Their replies came in an earlier turn, so their use of files has been logged by now.
        """
        files.before_storing(self._trials_stored)
        self._has_read_file_logs = True
        asyncio.get_running_loop().call_soon(self._expect_new_file_logs)

    def _expect_new_file_logs(self) -> None:
        self._has_read_file_logs = False

    def _with_results(
        self, planned: Mapping[str, int] | None, spending: RunSpending, reused: int
    ) -> Run:
        tally = self.tally
        cases = tally.results()
        without_reruns = tally.results_without_reruns(cases, planned, self.run.survey)
        saw_steps = self._observer.saw_steps or self.run.shard is not None
        behaviour = tally.behaviour(saw_steps)
        if has_triggers(self._eval):
            skills = skill_figures(tally.cases.values(), cases | without_reruns)
            behaviour = behaviour.model_copy(update={"skills": skills})
        results = {
            "finished": True,
            "source": self._source(cases.values()),
            "cases": cases,
            "prices": dict(tally.prices),
            "planned": without_reruns,
            "summary": summarise(cases, without_reruns),
            "behaviour": behaviour,
            "reused": reused,
            "spent": spending.spent_by("agent"),
            "helpers_spent": self._spent_by_other_models(spending),
        }
        return self.run.model_copy(update=results)

    def _source(self, cases: Iterable[CaseResult]) -> Source:
        if self._bypassed:
            return "live"
        if self.tally.source:
            return self.tally.source
        # An agent that never called its model through the seams ran as it always does.
        return "live" if any(case.answered for case in cases) else self.run.source

    def _spent_by_other_models(self, spending: RunSpending) -> dict[str, Spent]:
        spent = {}
        if self._eval.judge:
            spent[self._eval.judge.id] = spending.spent_by("judge")
        if self._eval.user:
            spent[self._eval.user.id] = spending.spent_by("user")
        return spent


def _by_id(cases: Sequence[Case], eval: Eval) -> dict[str, Case]:
    """Return the cases by id. Runs of a whole eval share one mapping, since it may be large."""
    return eval.by_id if cases is eval.cases else {case.id: case for case in cases}
