"""Line up two sets of results: what can be compared, and what changed under them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gatewright.runtime.records.results import CaseResult, Results
from gatewright.runtime.records.trial import Record
from gatewright.spec.diagnostics import listed


class Drift(Record):
    """Names whose fingerprints differ."""

    added: list[str]
    removed: list[str]
    edited: list[str]

    @classmethod
    def between(cls, before: Mapping[str, str], after: Mapping[str, str]) -> "Drift":
        return cls(
            added=sorted(after.keys() - before.keys()),
            removed=sorted(before.keys() - after.keys()),
            edited=sorted(name for name in after if before.get(name, after[name]) != after[name]),
        )

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.edited)

    def describe(self, noun: str) -> list[str]:
        return [
            f"{noun}{'s' if len(names) > 1 else ''} {listed(names)} {what}"
            for what, names in self
            if names
        ]


@dataclass(frozen=True)
class Comparison:
    """Roles are explicit: every difference is `after` minus `before`."""

    before: Results
    after: Results

    @cached_property
    def cases(self) -> Drift:
        before, after = (
            {id: case.fingerprint for id, case in results.cases.items()}
            for results in (self.before, self.after)
        )
        return Drift.between(before, after)

    @cached_property
    def scorers(self) -> Drift:
        return Drift.between(self.before.scorers, self.after.scorers)

    @cached_property
    def surfaces(self) -> Drift:
        return Drift.between(self.before.surfaces, self.after.surfaces)

    @cached_property
    def pairs(self) -> dict[str, tuple[CaseResult, CaseResult]]:
        """The cases that are the same on both sides and were measured on both."""
        return {
            id: (before, after)
            for id, after in self.after.cases.items()
            if (before := self.before.cases.get(id))
            and before.fingerprint == after.fingerprint
            and before.measured
            and after.measured
        }

    def staleness(self) -> list[str]:
        """How the question changed, as opposed to the one who answers it."""
        reasons = self.cases.describe("case") + self.scorers.describe("scorer")
        if self.before.target != self.after.target:
            reasons.append(f"it is of target `{self.before.target}`")
        return reasons
