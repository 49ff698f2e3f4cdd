"""The trials of a stored run, handed out again as if they were being run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Check
from gatewright.runtime.records.outcome import Outcome, results_after
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import Run, read_trials
from gatewright.runtime.records.stored_cases import Cases
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial import Fault, Trial
from gatewright.runtime.records.trial_index import TrialIndex


class StoredTrials:
    """A `TrialSource` that stands in for an open run. Each instance gives one outcome."""

    def __init__(self, folder: Path, run: Run, cases: Cases, stopped: str | None = None) -> None:
        """Read the run's trials. `stopped` says why the run was cut short, if it was."""
        self.run = run
        self.tally = Tally(cases.outlines(run, folder))
        self.folder = folder
        self._stopped = stopped

        self._index = TrialIndex(folder)
        self._handed_out = 0
        if not all(case.checks for case in self.tally.cases.values()):
            for trial in read_trials(folder):
                self._learn_checks(trial)

    @property
    def has_trials_left(self) -> bool:
        """Return whether any stored trial has not been handed out yet."""
        return self._handed_out < len(self._index)

    def recounted_outcome(self) -> Outcome:
        """Return the outcome of every trial that the run says it has, counted anew."""
        self.measure({case_id: case.trials for case_id, case in self.run.cases.items()})
        return self.finish({case_id: case.trials for case_id, case in self.run.planned.items()})

    def stored_outcome(self) -> Outcome:
        """Return the outcome with the run's own figures, which need no knowledge of its cases."""
        return replace(self.recounted_outcome(), run=self.run)

    def measure(self, trials: Mapping[str, int]) -> None:
        """Add this many further trials of each case to the tally, in the order of their numbers."""
        for case_id, count in trials.items():
            start = self.tally.count(case_id)
            lines = self._index.lines_of(case_id)[start : start + count]
            for trial in self._index.read(lines):
                self.tally.add(trial)
            self._handed_out += len(lines)
            for _ in range(count - len(lines)):
                self.tally.add(self._missing_trial(case_id))

    def finish(self, planned: Mapping[str, int] | None = None) -> Outcome:
        """Return the results. `planned` gives the trials of each case that were not reruns."""
        tally = self.tally
        cases = tally.results()
        without_reruns = tally.results_without_reruns(cases, planned, self.run.survey)
        run = self.run.model_copy(
            update={
                "cases": cases,
                "planned": without_reruns,
                "summary": summarise(cases, without_reruns),
                "prices": self.run.prices | tally.prices,
            }
        )
        reasons = tally.commonest_unknown_reasons()
        outcome = Outcome(run, self.folder, tally.cases, tally.examples, reasons, self._stopped)
        return replace(outcome, own_cases=results_after(tally, run))

    def _learn_checks(self, trial: Trial) -> None:
        """Give a case whose checks were not stored those that its trial was scored on."""
        case = self.tally.cases.get(trial.case)
        if case and trial.scores and not case.checks:
            checks = tuple(Check(score.metric, score.scorer, None) for score in trial.scores)
            self.tally.cases[trial.case] = case._replace(checks=checks)

    def _missing_trial(self, case_id: str) -> Trial:
        fault = Fault("not-run", "the stored run lacks a trial that the gate needs")
        return Trial(case_id, self.tally.count(case_id), 0, self.run.source, "unknown", fault=fault)
