"""Lining up two sets of results: which cases can be compared, and which names differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.results import WRITTEN, Results
from gatewright.spec.diagnostics import listed


class Drift(Record):
    """Names whose fingerprints differ."""

    added: list[str]
    removed: list[str]
    edited: list[str]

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

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.edited)

    def without_added(self) -> "Drift":
        """Return only the names that were removed or edited."""
        return Drift(added=[], removed=self.removed, edited=self.edited)

    def describe(self, noun: str) -> list[str]:
        """Return a phrase for each kind of difference, such as "cases `a`, `b` added"."""
        phrases = []
        for change, names in self:
            if names:
                subject = noun if len(names) == 1 else f"{noun}s"
                phrases.append(f"{subject} {listed(names)} {change}")
        return phrases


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
        return Drift.between(self.before.surfaces, self.after.surfaces)

    @cached_property
    def pairs(self) -> dict[str, CasePair]:
        """Return, by id, the cases that are the same on both sides and were measured on both."""
        pairs = {}
        for case_id, after in self.after.cases.items():
            before = self.before.cases.get(case_id)
            if before and _is_comparable(before, after):
                pairs[case_id] = CasePair(before, after)
        return pairs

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
