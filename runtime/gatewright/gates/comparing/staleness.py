"""Whether a baseline, or a stored run, is still of what a gate would run now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gatewright.compiler.plan import Eval, Gate, Plan
from gatewright.gates.comparing.comparison import Drift, case_fingerprints
from gatewright.runtime.dependencies.loaded import changed_between, changed_since
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.locks import Locks
from gatewright.runtime.records.results import Results, without_wrapped
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.scoring.score import scorer_fingerprints
from gatewright.spec.diagnostics import listed


@dataclass(frozen=True)
class Fingerprints:
    """What results are of: their cases and scorers, and their target with its surfaces."""

    cases: Mapping[str, str]
    scorers: Mapping[str, str]
    # Both are None where only an eval is described. The target is then not compared.
    target: str | None = None
    surfaces: Mapping[str, str] | None = None
    # What the scorers read, as results have it, or else the working tree that holds those files.
    scorer_files: Mapping[str, str] | WorkingTree | None = None
    # None where the locks are not known, which then are not compared.
    locks: Locks | None = None
    is_from_0_1: bool = False

    @classmethod
    def of_results(cls, results: Results) -> "Fingerprints":
        """Return the fingerprints that a run or a baseline holds."""
        return cls(
            case_fingerprints(results),
            results.scorers,
            results.target,
            results.surfaces,
            results.scorer_files,
            results.known_locks,
            results.is_from_0_1,
        )

    @classmethod
    def of_eval(cls, eval: Eval) -> "Fingerprints":
        """Return the fingerprints of an eval alone."""
        return cls({case.id: case.fingerprint for case in eval.cases}, scorer_fingerprints(eval))

    @classmethod
    def of_files(cls, plan: Plan, gate: Gate) -> "Fingerprints":
        """Return the fingerprints that a run of the gate would hold now. This reads files."""
        surfaces = read_surfaces(gate.target, plan.root, plan.repository)
        return replace(
            cls.of_eval(gate.eval),
            target=gate.target.id,
            surfaces=surfaces.fingerprints,
            locks=surfaces.locks,
            scorer_files=WorkingTree(plan),
        )


@dataclass(frozen=True)
class Staleness:
    """All that has changed since some results were recorded."""

    cases: Drift
    scorers: Drift
    surfaces: Drift
    # The id of the target that was recorded, if the present one has another.
    former_target: str | None
    # The changed files among those that the scorers read.
    scorer_files: Sequence[str] = ()

    @property
    def state(self) -> Literal["current", "drifted", "stale"]:
        """Return `stale` if the question has changed, and `drifted` if only the surfaces have.

        A gate is there to judge changed surfaces, so a drifted baseline still serves it.
        """
        if self.cases or self.scorers or self.former_target or self.scorer_files:
            return "stale"
        return "drifted" if self.surfaces else "current"

    @property
    def reasons(self) -> list[str]:
        """Return a phrase for each change that makes the results stale."""
        reasons = self.cases.describe("case") + self.scorers.describe("scorer")
        if self.scorer_files:
            reasons.append(f"{listed(self.scorer_files)}, which a scorer reads, changed")
        if self.former_target:
            reasons.append(f"it is of target `{self.former_target}`")
        return reasons

    @property
    def changes(self) -> list[str]:
        """Return a phrase for every change, those of the surfaces included."""
        return self.surfaces.describe("surface") + self.reasons

    @property
    def losses(self) -> list[str]:
        """Return a phrase for the cases and scorers that were removed or edited."""
        lost_cases = self.cases.without_added().describe("case")
        lost_scorers = self.scorers.without_added().describe("scorer")
        return lost_cases + lost_scorers


def staleness(recorded: Results | Fingerprints, current: Results | Fingerprints) -> Staleness:
    """Return what has changed between `recorded` and `current`.

    `current` is a new run, or `Fingerprints.of_files` to ask the files without running anything.
    A smoke run leaves cases out on purpose, so those that it lacks do not count.
    """
    before = _fingerprints(recorded)
    after = _fingerprints(current)

    cases = Drift.between(before.cases, after.cases)
    if isinstance(recorded, Run) and recorded.smoke:
        cases = cases.without_added()

    surfaces = Drift(added=[], removed=[], edited=[])
    if before.surfaces is not None and after.surfaces is not None:
        now = without_wrapped(after.surfaces) if before.is_from_0_1 else after.surfaces
        surfaces = Drift.of_surfaces(before.surfaces, now, before.locks, after.locks)

    is_same_target = after.target in (None, before.target)
    return Staleness(
        cases=cases,
        scorers=Drift.between(before.scorers, after.scorers),
        surfaces=surfaces,
        former_target=None if is_same_target else before.target,
        scorer_files=_changed_scorer_files(before, after),
    )


def _changed_scorer_files(before: Fingerprints, after: Fingerprints) -> list[str]:
    if not (
        isinstance(before.scorer_files, Mapping) and before.scorer_files and after.scorer_files
    ):
        return []
    if isinstance(after.scorer_files, WorkingTree):
        return changed_since(after.scorer_files, before.scorer_files)
    return changed_between(before.scorer_files, after.scorer_files)


def _fingerprints(source: Results | Fingerprints) -> Fingerprints:
    return source if isinstance(source, Fingerprints) else Fingerprints.of_results(source)
