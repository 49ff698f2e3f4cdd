"""A stored run, with all that is known about it and what it is to be compared with."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Plan
from gatewright.gates.case_changes import case_changes, moved_cases, with_paired_cases
from gatewright.gates.comparing.comparison import Comparison, NamedResults
from gatewright.gates.stored.judged import JUDGED_FILE, Judged, read_confirming_runs
from gatewright.gates.stored.lookup import find_run, find_stored, named_run, run_behind
from gatewright.gates.stored.rejudging import stored_or_new_verdict
from gatewright.gates.verdict import CaseChange, GateResult
from gatewright.runtime.records.runs import Run, partner_folder
from gatewright.runtime.records.stored_cases import CASES_FILE, Cases, cases_of

if TYPE_CHECKING:
    from gatewright.gates.differences import Difference, Differences


@dataclass(frozen=True)
class StoredRun:
    """A finished run of a project. What else is known of it is read when it is first needed."""

    plan: Plan
    runs_dir: Path
    folder: Path
    run: Run
    # What the user asks to compare it with, in place of the gate's baseline.
    against: NamedResults | None = None

    @classmethod
    def named(
        cls, plan: Plan, runs_dir: Path | None, name: str, against: str | None = None
    ) -> "StoredRun":
        """Return the run that a user names, to be compared with what `against` names."""
        runs_dir = runs_dir or plan.runs_dir
        other = find_stored(plan, runs_dir, against) if against else None
        folder, run = find_run(runs_dir, name, plan)
        return cls(plan, runs_dir, folder, run, other)

    def without_cases_of_project(self) -> "StoredRun":
        """Return it with a smaller plan, if a gate has stored its cases and its verdict."""
        if all((self.folder / name).is_file() for name in (CASES_FILE, JUDGED_FILE)):
            return replace(self, plan=self.plan.without_cases())
        return self

    @cached_property
    def cases(self) -> Cases:
        """Return what the run's trials were asked."""
        return cases_of(self.folder, self.run, self.plan)

    @cached_property
    def judged(self) -> Judged | None:
        """Return the verdict of the run's gate, unless it is compared with something else."""
        if self.against:
            return None
        return stored_or_new_verdict(self.plan, self.folder, self.run)

    @property
    def result(self) -> GateResult | None:
        """Return the result of the run's gate, if it has one."""
        return self.judged.result if self.judged else None

    @cached_property
    def before(self) -> NamedResults | None:
        """Return what the run is compared with: the user's choice, or its gate's baseline.

        In the cases that the gate confirmed, the old agent's results stand in for the baseline's.
        """
        if self.against:
            return self.against
        baseline = self.judged.bars[0].baseline_with_locks if self.judged else None
        if baseline is None:
            return None
        old_runs = read_confirming_runs(self.folder, self.judged) if self.judged else []
        if old_runs:
            name = f"baseline {baseline.gate}, with its agent run again"
            results = with_paired_cases(baseline, old_runs)
            return NamedResults(name, results, partner_folder(self.folder, old_runs[0].id))
        folder = run_behind(self.runs_dir, baseline, other_than=self.run.id)
        return NamedResults(f"baseline {baseline.gate}", baseline, folder)

    @cached_property
    def differences(self) -> "Differences | None":
        """Return how the run differs from what it is compared with, if there is anything."""
        if self.before is None:
            return None
        # Imported late, since scipy is slow to load.
        from gatewright.gates.differences import differences

        return differences(self.before, named_run(self.run))

    @cached_property
    def paired_differences(self) -> "list[Difference]":
        """Return only the figures among those differences, which takes far less memory."""
        if self.before is None:
            return []
        from gatewright.gates.differences import paired_differences

        return paired_differences(self.before.results, self.run.without_reruns())

    @cached_property
    def changes(self) -> list[CaseChange]:
        """Return the cases that changed, the worst first."""
        if self.before is None:
            return case_changes(None, self.run, {}, None)
        # A gate leaves the cases of a target that never answered unknown, though they broke.
        has_answered = self.run.summary.errors < self.run.summary.trials
        if self.result and has_answered:
            return self.result.cases
        before = self.before.results
        return case_changes(before, self.run, moved_cases(Comparison(before, self.run)), None)
