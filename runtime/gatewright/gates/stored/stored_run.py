"""A stored run, with all that is known about it and what it is to be compared with."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Plan
from gatewright.gates.comparing.changes import case_changes, movements
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.stored.finding import Stored, find_run, find_stored, run_behind
from gatewright.gates.stored.judged import Judged
from gatewright.gates.stored.rejudging import judged_of
from gatewright.gates.verdict import CaseChange, GateResult
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.stored_cases import Cases, cases_of

if TYPE_CHECKING:
    from gatewright.gates.comparing.differences import Differences


@dataclass(frozen=True)
class StoredRun:
    plan: Plan
    runs_dir: Path
    folder: Path
    run: Run
    # Given by the user, in place of the gate's baseline.
    against: Stored | None = None

    @classmethod
    def named(
        cls, plan: Plan, runs_dir: Path | None, name: str, against: str | None = None
    ) -> "StoredRun":
        runs_dir = runs_dir or plan.runs_dir
        other = find_stored(plan, runs_dir, against) if against else None
        return cls(plan, runs_dir, *find_run(runs_dir, name, plan), other)

    @cached_property
    def cases(self) -> Cases:
        return cases_of(self.folder, self.run, self.plan)

    @cached_property
    def judged(self) -> Judged | None:
        return None if self.against else judged_of(self.plan, self.folder, self.run)

    @property
    def result(self) -> GateResult | None:
        return self.judged.result if self.judged else None

    @cached_property
    def before(self) -> Stored | None:
        if self.against or not (self.judged and (baseline := self.judged.bars[0].baseline)):
            return self.against
        folder = run_behind(self.runs_dir, baseline, other_than=self.run.id)
        return Stored(f"baseline {baseline.gate}", baseline, folder)

    @cached_property
    def differences(self) -> "Differences | None":
        from gatewright.gates.comparing.differences import differences

        after = Stored(f"run {self.run.id}", self.run.without_reruns())
        return differences(self.before, after) if self.before else None

    @cached_property
    def changes(self) -> list[CaseChange]:
        # A gate leaves the cases of a target that never answered unknown, though they broke.
        if self.result and self.before and self.run.summary.errors < self.run.summary.trials:
            return self.result.cases
        before = self.before.results if self.before else None
        moved = movements(Comparison(before, self.run)) if before else {}
        return case_changes(before, self.run, moved, None)
