"""A stored run, with all that is known about it and what it is to be compared with."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Plan
from gatewright.gates.case_changes import case_changes, moved_cases
from gatewright.gates.comparing.comparison import Comparison, NamedResults
from gatewright.gates.stored.judged import Judged
from gatewright.gates.stored.lookup import find_run, find_stored, named_run, run_behind
from gatewright.gates.stored.rejudging import stored_or_new_verdict
from gatewright.gates.verdict import CaseChange, GateResult
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.stored_cases import Cases, cases_of

if TYPE_CHECKING:
    from gatewright.gates.differences import Differences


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
        """Return what the run is compared with: the user's choice, or its gate's baseline."""
        if self.against:
            return self.against
        baseline = self.judged.bars[0].baseline_with_locks if self.judged else None
        if baseline is None:
            return None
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
