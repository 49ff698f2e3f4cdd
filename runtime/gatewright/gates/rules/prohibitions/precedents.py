"""How often a baseline broke each prohibition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.sightings import Prohibition, metric_of, sightings_of, times_broken
from gatewright.spec.gate import GateManifest

# The chance that luck makes a refresh seem to break a prohibition less often.
_LEVEL_OF_MENDING = 0.01
# And that it makes a refresh seem never to break it. The old agent can still clear such a case.
_LEVEL_OF_VANISHING = 0.15


class Rate(NamedTuple):
    """So many trials broke a prohibition, out of so many."""

    broken: int = 0
    trials: int = 0

    @classmethod
    def total(cls, rates: Sequence["Rate"]) -> "Rate":
        """Return the rate of all the trials together."""
        return cls(sum(rate.broken for rate in rates), sum(rate.trials for rate in rates))

    def exceeds(self, other: "Rate") -> bool:
        """Return whether a larger share of these trials broke it."""
        return self.broken * other.trials > other.broken * self.trials


@dataclass(frozen=True)
class Precedents:
    """A baseline's results for each of a run's cases. A case that is new or edited has None."""

    cases: Sequence[CaseResult | None]
    # The metrics whose checks are not those that the baseline was scored by.
    changed_metrics: frozenset[str] = frozenset()
    # Those of an earlier bar of the same check. What that bar covers is left to it.
    earlier: "Precedents | None" = None

    @classmethod
    def of(
        cls, baseline: Results | None, fingerprints: Mapping[str, str], scorers: Mapping[str, str]
    ) -> Self:
        """Line a baseline up with the fingerprints of a run's cases and scorers."""
        stored_cases = baseline.cases if baseline else {}
        stored_scorers = baseline.scorers if baseline else {}
        cases = []
        for case_id, fingerprint in fingerprints.items():
            case = stored_cases.get(case_id)
            is_comparable = case is not None and case.fingerprint == fingerprint and case.measured
            cases.append(case if is_comparable else None)
        changed = [metric for metric in scorers if stored_scorers.get(metric) != scorers[metric]]
        return cls(cases, frozenset(changed))

    def covers(self, prohibition: Prohibition) -> bool:
        """Return whether the baseline was held to this prohibition."""
        if self.earlier and self.earlier.covers(prohibition):
            return False
        case = self.cases[prohibition.row]
        metric = metric_of(prohibition.check)
        return case is not None and metric in case.metrics and metric not in self.changed_metrics

    def rate(self, prohibition: Prohibition) -> Rate:
        """Return the highest rate at which the baseline may have broken one that it covers."""
        case = self.cases[prohibition.row]
        assert case
        return Rate(times_broken(case, prohibition.check).at_most, case.measured)

    def surely_broke(self, prohibition: Prohibition) -> bool:
        """Return whether the baseline is known to have broken it."""
        case = self.cases[prohibition.row]
        return case is not None and prohibition.check in sightings_of(case)

    def has_fallen(self, prohibition: Prohibition, new: CaseResult) -> bool:
        """Return whether a new result scores less on the check than the baseline did."""
        case = self.cases[prohibition.row]
        assert case
        metric = metric_of(prohibition.check)
        return new.metrics.get(metric, 0) < case.metrics[metric]

    def broken(self) -> Iterator[Prohibition]:
        """Yield the prohibitions that the baseline is known to have broken."""
        for row, case in enumerate(self.cases):
            if case is None:
                continue
            for check in sightings_of(case):
                if self.covers(Prohibition(row, check)):
                    yield Prohibition(row, check)


def breaks_more(old: CaseResult, new: CaseResult) -> bool:
    """Return whether a new result of a case breaks one of its old prohibitions more often."""
    return any(
        Rate(count, new.measured).exceeds(Rate(times_broken(old, check).at_most, old.measured))
        for check, count in sightings_of(new).items()
        if metric_of(check) in old.metrics
    )


def breaks_less(rules: GateManifest, old: CaseResult, new: CaseResult) -> bool:
    """Return whether a new result breaks a prohibition less often, by more than luck explains."""
    for check, count in sightings_of(old).items():
        new_count = times_broken(new, check).at_most
        if not Rate(count, old.measured).exceeds(Rate(new_count, new.measured)):
            continue
        if rules.deterministic or (count == old.measured and not new_count):
            return True
        # Imported late, since scipy takes longer than many a deterministic gate.
        from gatewright.gates.stats.exact import case_p_value

        level = _LEVEL_OF_MENDING if new_count else _LEVEL_OF_VANISHING
        if case_p_value(count, old.measured, new_count, new.measured) <= level:
            return True
    return False
