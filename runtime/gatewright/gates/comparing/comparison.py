"""Lining up two sets of results: which cases can be compared, and which names differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.compiler.plan.services import is_unseen_service
from gatewright.gates.comparing.packages import PackageChange, package_changes
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.locks import Locks, lock_fingerprints, without_locks
from gatewright.runtime.records.results import WRITTEN, Results
from gatewright.spec.diagnostics import listed

_MOST_PACKAGES_NAMED = 10


class Drift(SparseRecord):
    """Names whose fingerprints differ."""

    left_out_at_default = ("packages", "not_compared")

    added: list[str]
    removed: list[str]
    edited: list[str]
    # Where the names are of surfaces: what has moved in the locks among them.
    packages: list[PackageChange] = []
    # What may have changed too: a service that Gatewright does not start, and the locks where one
    # side is of release 0.1.0 and records none.
    not_compared: list[str] = []

    @classmethod
    def between(cls, before: Mapping[str, str], after: Mapping[str, str]) -> "Drift":
        """Return how two mappings from names to fingerprints differ."""
        edited = {name for name in after if name in before and before[name] != after[name]}
        # What a run writes for itself is no change.
        written = {name for side in (before, after) for name in side if side[name] == WRITTEN}
        return cls(
            added=sorted(after.keys() - before.keys() - written),
            removed=sorted(before.keys() - after.keys() - written),
            edited=sorted(edited - written),
        )

    @classmethod
    def of_surfaces(
        cls,
        before: Mapping[str, str],
        after: Mapping[str, str],
        locks_before: Locks | None,
        locks_after: Locks | None,
    ) -> "Drift":
        """Return how two sets of surfaces differ. Locks count only if both sides know theirs."""
        services = sorted(filter(is_unseen_service, before.keys() & after.keys()))
        if locks_before is None or locks_after is None:
            drift = cls.between(without_locks(before), without_locks(after))
            return cls(
                added=drift.added,
                removed=drift.removed,
                edited=drift.edited,
                not_compared=sorted(locks_before or locks_after or ()) + services,
            )
        drift = cls.between(before, after)
        packages = package_changes(locks_before, locks_after)
        return cls(
            added=drift.added,
            removed=drift.removed,
            edited=drift.edited,
            packages=packages,
            not_compared=services,
        )

    @classmethod
    def of_locks(cls, before: Locks, after: Locks) -> "Drift":
        """Return how two sets of locks differ."""
        return cls.of_surfaces(lock_fingerprints(before), lock_fingerprints(after), before, after)

    @property
    def has_unseen_service(self) -> bool:
        """Return whether both sides called a service that Gatewright did not start."""
        return any(map(is_unseen_service, self.not_compared))

    @property
    def by_change(self) -> dict[Literal["added", "removed", "edited"], list[str]]:
        """Return the names under each kind of change."""
        return {"added": self.added, "removed": self.removed, "edited": self.edited}

    @property
    def names(self) -> list[str]:
        """Return all the names that differ."""
        return [*self.added, *self.removed, *self.edited]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.edited)

    def without_added(self) -> "Drift":
        """Return only the names that were removed or edited."""
        return Drift(added=[], removed=self.removed, edited=self.edited)

    def describe(self, noun: str) -> list[str]:
        """Return a phrase for each kind of difference, such as "cases `a`, `b` added"."""
        phrases = []
        for change, names in self.by_change.items():
            if names:
                subject = noun if len(names) == 1 else f"{noun}s"
                phrases.append(f"{subject} {listed(names)} {change}")
        if self.packages:
            phrases.append(self.describe_packages())
        return phrases

    @property
    def first_packages(self) -> list[PackageChange]:
        """Return as many of the packages as a report has room for."""
        return self.packages[:_MOST_PACKAGES_NAMED]

    def describe_packages(self) -> str:
        """Name the first packages that moved, and count the rest."""
        named = [str(change) for change in self.first_packages]
        if len(self.packages) > len(named):
            named.append(f"and {len(self.packages) - len(named):,} more")
        return ", ".join(named)


@dataclass(frozen=True)
class NamedResults:
    """A run or a baseline, with the name that reports give it."""

    name: str
    results: Results
    # The folder of a run that holds the trials behind the results, if one is stored.
    folder: Path | None = None


class CasePair(NamedTuple):
    """The results of one case on both sides of a comparison."""

    before: CaseResult
    after: CaseResult


@dataclass(frozen=True)
class Comparison:
    """Two sets of results side by side. Every difference is `after` minus `before`."""

    before: Results
    after: Results

    @cached_property
    def cases(self) -> Drift:
        """Return the cases that were added, removed or edited."""
        return Drift.between(case_fingerprints(self.before), case_fingerprints(self.after))

    @cached_property
    def scorers(self) -> Drift:
        """Return the scorers that were added, removed or edited."""
        return Drift.between(self.before.scorers, self.after.scorers)

    @cached_property
    def surfaces(self) -> Drift:
        """Return the surfaces that were added, removed or edited."""
        before = self.before
        after = self.after
        return Drift.of_surfaces(
            after.as_it_sees(before.surfaces),
            before.as_it_sees(after.surfaces),
            before.known_locks,
            after.known_locks,
        )

    @cached_property
    def pairs(self) -> dict[str, CasePair]:
        """Return, by id, the cases that are the same on both sides and were measured on both."""
        return dict(self.each_pair())

    def each_pair(self) -> Iterator[tuple[str, CasePair]]:
        """Yield the items of `pairs`, without holding them all."""
        for case_id, after in self.after.cases.items():
            before = self.before.cases.get(case_id)
            if before and _is_comparable(before, after):
                yield case_id, CasePair(before, after)

    @property
    def has_pairs(self) -> bool:
        """Return whether any case can be compared, without pairing them all."""
        for case_id, after in self.after.cases.items():
            before = self.before.cases.get(case_id)
            if before and _is_comparable(before, after):
                return True
        return False


def case_fingerprints(results: Results) -> dict[str, str]:
    """Return the fingerprint of each case, by its id."""
    return {case_id: case.fingerprint for case_id, case in results.cases.items()}


def _is_comparable(before: CaseResult, after: CaseResult) -> bool:
    return before.fingerprint == after.fingerprint and before.measured > 0 and after.measured > 0
