"""Leaving out of a comparison what a baseline of release 0.1.0 could not see."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from gatewright.gates.bars import Bar
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.comparing.packages import package_changes
from gatewright.gates.old_baselines.refitting import Refit, refits
from gatewright.runtime.records.case_results import CaseResult, Resource, usage_mean
from gatewright.runtime.records.locks import lock_fingerprints, without_locks
from gatewright.runtime.records.results import Results
from gatewright.spec.gate import GateManifest

R = TypeVar("R", bound=Results)

_METERED: tuple[Resource, ...] = ("tokens", "cost", "steps")


@dataclass(frozen=True)
class Allowance:
    """What is left out when a run is compared with a baseline that saw fewer tokens and steps.

    Only an unchanged agent is granted it. In any other, a call to a second provider may well be
    new. An allowance that is not granted leaves everything as it is.
    """

    rules: GateManifest
    # The results that the mean is held to.
    baseline: Results | None
    # Whether the baseline is of release 0.1.0, and the run is not.
    is_baseline_old: bool
    is_granted: bool
    # Whether the locks have moved since the baseline, or git cannot tell. That withholds nothing.
    may_be_bumped: bool = False

    @classmethod
    def of(cls, bar: Bar, run: Results) -> "Allowance":
        """Return the allowance of a run that is held to a bar.

        An agent is unchanged if it is that of the baseline, or that of the base commit.
        """
        baseline = bar.baseline.mean_reference.results if bar.baseline else None
        if baseline is None or not baseline.is_from_0_1 or run.is_from_0_1:
            return cls(bar.rules, baseline, is_baseline_old=False, is_granted=False)
        is_as_before = (
            run.has_surfaces_of(baseline) or without_locks(run.surfaces) == bar.base_surfaces
        )
        is_unchanged = is_as_before and not _has_other_packages(bar, run)
        may_be_bumped = bool(Drift.of_locks(bar.baseline_locks or baseline.locks, run.locks))
        return cls(
            bar.rules,
            baseline,
            is_baseline_old=True,
            is_granted=is_unchanged,
            may_be_bumped=may_be_bumped,
        )

    @cached_property
    def narrowed_resources(self) -> list[Resource]:
        """Return the resources that are counted as release 0.1.0 counted them."""
        if not self.is_granted:
            return []
        return [resource for resource in _METERED if resource not in self._absent_resources]

    @cached_property
    def waived_resources(self) -> list[Resource]:
        """Return the resources whose growth a rule limits, though the baseline lacks them."""
        if not self.is_granted:
            return []
        return [
            resource
            for resource in self._absent_resources
            if getattr(self.rules, f"max_{resource}_growth") is not None
        ]

    @cached_property
    def rules_in_force(self) -> GateManifest:
        """Return the rules, without those on the growth of a figure that the baseline lacks."""
        waived = {f"max_{resource}_growth": None for resource in self.waived_resources}
        return self.rules.model_copy(update=waived)

    def view(self, run: R) -> R:
        """Return the run without what is left out."""
        if not self.is_granted:
            return run
        cases = {case_id: self._case_view(case_id, case) for case_id, case in run.cases.items()}
        return run.model_copy(update={"cases": cases})

    def regrades(self, case_id: str, fingerprint: str) -> bool:
        """Return whether a case is graded as release 0.1.0 did. A new or edited one is not."""
        if not (self.baseline and self.is_granted):
            return False
        recorded = self.baseline.cases.get(case_id)
        if recorded is None or recorded.fingerprint != fingerprint:
            return False
        # A case that was added to an old baseline has been graded in full.
        return not recorded.grades_in_0_1

    def excused_cases(self, run: Results) -> list[str]:
        """Return the cases whose grades differ only by steps that release 0.1.0 could not see."""
        if not self.is_granted:
            return []
        return [
            case_id
            for case_id, case in run.cases.items()
            if case.grades_in_0_1 and self.regrades(case_id, case.fingerprint)
        ]

    def unseen_resources(self, run: Results) -> list[Resource]:
        """Return the resources of which the run has more than the baseline could see."""
        if not self.is_baseline_old:
            return []
        cases = run.cases.values()
        unseen = {resource for resource in self._absent_resources if usage_mean(cases, resource)}
        for case in cases:
            unseen.update(case.usage_in_0_1 or ())
        # More tokens cost more, which needs no word of its own.
        if "tokens" in unseen:
            unseen.discard("cost")
        return [resource for resource in _METERED if resource in unseen]

    def refits(self, run: Results) -> list[Refit]:
        """Return how far each limit may move, for what is newly seen in the run."""
        if not self.is_granted:
            return []
        return refits(self.rules, self.view(run), run)

    def refitted_rules(self, run: Results, new_rules: GateManifest) -> GateManifest:
        """Return the rules, with each limit that `new_rules` move by no more than is newly seen."""
        rules = self.rules
        for refit in self.refits(run):
            if refit.permits(new_rules):
                rules = refit.copy_limit(new_rules, into=rules)
        return rules

    @cached_property
    def _absent_resources(self) -> list[Resource]:
        """Return the resources for which the baseline has no figure."""
        cases = self.baseline.cases.values() if self.baseline else ()
        return [resource for resource in _METERED if usage_mean(cases, resource) is None]

    def _case_view(self, case_id: str, case: CaseResult) -> CaseResult:
        if self.regrades(case_id, case.fingerprint):
            case = case.graded_as_in_0_1()
        old_usage = case.usage_in_0_1 or {}
        narrowed = {
            resource: old_usage[resource]
            for resource in self.narrowed_resources
            if resource in old_usage
        }
        return replace(case, usage=case.usage | narrowed)


def _has_other_packages(bar: Bar, run: Results) -> bool:
    """Return whether a change moves the agent's locks, other than to upgrade Gatewright in them."""
    if bar.base_locks is None or run.known_locks is None:
        return False
    for change in package_changes(bar.base_locks, run.locks):
        if change.name == "gatewright" and change.before and run.locks:
            return False
    return lock_fingerprints(bar.base_locks) != lock_fingerprints(run.locks)


def counted_as_in_0_1(case: CaseResult) -> CaseResult:
    """Return a result that may stand beside those of release 0.1.0 in one baseline."""
    usage = case.usage | (case.usage_in_0_1 or {})
    return replace(case, usage=usage, usage_in_0_1=None, models=None)
