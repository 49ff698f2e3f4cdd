"""Whether prohibitions that were broken before are now broken more often.

A check's rate over the cases that break it is held to `drop_to_catch`, as the mean is. Each of
those cases is also watched alone, for a rise so large that the others must not hide it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gatewright.gates.rules.precedents import Precedents, Rate
from gatewright.gates.rules.rulings import Basis, Ruling
from gatewright.gates.stats import rates
from gatewright.gates.stats.samples import Sample
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.sightings import Prohibition
from gatewright.spec.gate import GateManifest

# The chance of a false alarm over all rates, as a share of `false_alarm_rate`.
_SHARE_OF_FALSE_ALARMS = 1 / 3
_CHANCE_OF_A_MISS = 0.05
_RISE_IN_ONE_CASE = 0.5
# Where the trials run out, this part of the evidence that proves a rise is too much for a pass.
_PART_OF_PROOF_FOR_DOUBT = 0.1


@dataclass(frozen=True)
class RateWatch:
    """The test of one check's rate, over one case or several."""

    check: str
    rows: tuple[int, ...]
    # The rise that a pass rules out.
    rise: float
    # The chance of a false alarm that this test may take.
    level: float

    @property
    def prohibitions(self) -> list[Prohibition]:
        """Return the check of each of its cases."""
        return [Prohibition(row, self.check) for row in self.rows]

    def against_baseline(self, precedents: Precedents, new: Sample) -> Ruling:
        """Compare trials of the new agent with the stored results."""
        old_rate = Rate.total([precedents.rate(each) for each in self.prohibitions])
        new_rate = self._rate(new)
        verdict, basis = self._weigh(
            of_rise=rates.rise_since_baseline(old_rate, new_rate),
            of_no_rise=rates.no_rise_since_baseline(old_rate, new_rate, self.rise),
        )
        things = self._things(new)
        return Ruling(
            self.check, self.rows, verdict, basis, new_rate, old_rate, False, things, self.rise
        )

    def in_pairs(self, old: Sample, new: Sample) -> Ruling:
        """Compare the two sides of some pairs."""
        pairs = self._count_pairs(old, new)
        verdict, basis = self._weigh(
            of_rise=rates.rise_in_pairs(pairs),
            of_no_rise=rates.no_rise_in_pairs(pairs, self.rise),
        )
        new_rate = self._rate(new)
        old_rate = self._rate(old)
        things = self._things(new)
        return Ruling(
            self.check, self.rows, verdict, basis, new_rate, old_rate, True, things, self.rise
        )

    def _weigh(self, *, of_rise: float, of_no_rise: float) -> tuple[Verdict, Basis]:
        if of_rise * self.level >= 1:
            return "fail", "risen"
        if of_no_rise * _CHANCE_OF_A_MISS >= 1:
            return "pass", "ruled-out"
        is_in_doubt = of_rise * self.level >= _PART_OF_PROOF_FOR_DOUBT
        return "inconclusive" if is_in_doubt else "pass", "unsettled"

    def _rate(self, sample: Sample) -> Rate:
        return Rate.total([rate_in(sample, each) for each in self.prohibitions])

    def _things(self, sample: Sample) -> tuple[str, ...]:
        things = {thing for each in self.prohibitions for thing in sample.seen(each).things}
        return tuple(sorted(things))

    def _count_pairs(self, old: Sample, new: Sample) -> rates.PairCounts:
        """Count the pairs of which both trials were measured."""
        only_new = 0
        only_old = 0
        total = 0
        for prohibition in self.prohibitions:
            is_whole = ~np.isnan(old.scores[prohibition.row] + new.scores[prohibition.row])
            in_old = set(old.seen(prohibition).columns)
            in_new = set(new.seen(prohibition).columns)
            only_new += int(is_whole[list(in_new - in_old)].sum())
            only_old += int(is_whole[list(in_old - in_new)].sum())
            total += int(is_whole.sum())
        return rates.PairCounts(only_new, only_old, total - only_new - only_old)


def rate_in(sample: Sample, prohibition: Prohibition) -> Rate:
    """Return how often a sample broke a prohibition. A trial that is unknown may have, too."""
    broken = len(sample.seen(prohibition).columns)
    return Rate(broken, max(int(sample.score.size[prohibition.row]), broken))


def rate_watches(rules: GateManifest, prohibitions: Iterable[Prohibition]) -> list[RateWatch]:
    """Return a watch on each check over all its cases and, where it has several, on each case."""
    rows_by_check = defaultdict(list)
    for row, check in sorted(set(prohibitions)):
        rows_by_check[check].append(row)

    watches = []
    for check, rows in rows_by_check.items():
        level = rules.false_alarm_rate * _SHARE_OF_FALSE_ALARMS / len(rows_by_check)
        if len(rows) > 1:
            level /= 2
            rise = max(_RISE_IN_ONE_CASE, rules.drop_to_catch)
            watches += [RateWatch(check, (row,), rise, level / len(rows)) for row in rows]
        watches.append(RateWatch(check, tuple(rows), rules.drop_to_catch, level))
    return watches


def proven_rises(
    rules: GateManifest,
    sighted: Iterable[Prohibition],
    precedents: Precedents,
    cases: Sequence[CaseResult],
) -> list[Ruling]:
    """Return the rates that have risen in stored results, to which no trial can be added."""
    new = Sample.of(cases)
    watches = rate_watches(rules, [*sighted, *precedents.broken()])
    rulings = [watch.against_baseline(precedents, new) for watch in watches]
    return [ruling for ruling in rulings if ruling.verdict == "fail"]
