"""Whether prohibitions that were broken before are now broken more often.

A check's rate over the cases that break it is held to `drop_to_catch`, as the mean is. Each of
those cases is also watched alone, so that a gain in another does not hide its rise.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt

import numpy as np

from gatewright.gates.rules.levels import SHARE_FOR_PROHIBITIONS
from gatewright.gates.rules.prohibitions.precedents import Precedents, Rate
from gatewright.gates.rules.prohibitions.rulings import Basis, Ruling
from gatewright.gates.stats import rates
from gatewright.gates.stats.samples import Sample
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.sightings import Prohibition
from gatewright.spec.gate import GateManifest

_CHANCE_OF_A_MISS = 0.05
# However few the trials or many the cases, a pass rules out this rise in each of them.
_LARGEST_RISE = 0.5
# Where the trials run out, no rise must be likelier than this many times a watch's level.
_LEVELS_FOR_DOUBT = 10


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
        verdict, basis, rise = self._weigh(
            old_rate,
            new_rate,
            of_rise=rates.rise_since_baseline(old_rate, new_rate),
            of_no_rise=rates.no_rise_since_baseline(old_rate, new_rate, self.rise),
        )
        things = self._things(new)
        return Ruling(
            self.check, self.rows, verdict, basis, new_rate, old_rate, False, things, rise
        )

    def in_pairs(self, old: Sample, new: Sample) -> Ruling:
        """Compare the two sides of some pairs."""
        pairs = self._count_pairs(old, new)
        old_rate = self._rate(old)
        new_rate = self._rate(new)
        verdict, basis, rise = self._weigh(
            old_rate,
            new_rate,
            of_rise=rates.rise_in_pairs(pairs),
            of_no_rise=rates.no_rise_in_pairs(pairs, self.rise),
        )
        things = self._things(new)
        return Ruling(self.check, self.rows, verdict, basis, new_rate, old_rate, True, things, rise)

    def _weigh(
        self, old: Rate, new: Rate, *, of_rise: float, of_no_rise: float
    ) -> tuple[Verdict, Basis, float]:
        """Return what stands if no further trial is run, and the rise that it speaks of."""
        if of_rise * self.level >= 1:
            return "fail", "risen", self.rise
        if of_no_rise * _CHANCE_OF_A_MISS >= 1:
            return "pass", "ruled-out", self.rise
        if new.exceeds(old) and rates.chance_of_no_rise(old, new) <= _LEVELS_FOR_DOUBT * self.level:
            return "inconclusive", "likely-risen", self.rise
        likely_rise = rates.largest_likely_rise(old, new, _CHANCE_OF_A_MISS)
        allowed_rise = max(_LARGEST_RISE, self.rise)
        if likely_rise > allowed_rise:
            return "inconclusive", "unsettled", allowed_rise
        # It is rounded up, so that cases which are much alike share a finding.
        return "pass", "unsettled", max(ceil(likely_rise * 10) / 10, self.rise)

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


def rate_watches(
    rules: GateManifest, prohibitions: Iterable[Prohibition], part: float
) -> list[RateWatch]:
    """Return a watch on each check over all its cases and, where it has several, on each case.

    Together they take this part of the prohibitions' chance of a false alarm.
    """
    rows_by_check = defaultdict(list)
    for row, check in sorted(set(prohibitions)):
        rows_by_check[check].append(row)

    watches = []
    for check, rows in rows_by_check.items():
        level = rules.false_alarm_rate * SHARE_FOR_PROHIBITIONS * part / len(rows_by_check)
        if len(rows) > 1:
            level /= 2
            # At this rise, all the cases together take about as many trials as one would alone.
            rise = round(rules.drop_to_catch * sqrt(len(rows)), 2)
            rise = max(min(rise, _LARGEST_RISE), rules.drop_to_catch)
            watches += [RateWatch(check, (row,), rise, level / len(rows)) for row in rows]
        watches.append(RateWatch(check, tuple(rows), rules.drop_to_catch, level))
    return watches


def rises_at_one_look(
    rules: GateManifest,
    sighted: Iterable[Prohibition],
    precedents: Precedents,
    cases: Sequence[CaseResult],
) -> list[Ruling]:
    """Return a ruling on each rate that is higher in results to which no trial can be added.

    Unless it has the proof of a rise or rules one out, it is inconclusive.
    """
    new = Sample.of(cases)
    rises = []
    for watch in rate_watches(rules, [*sighted, *precedents.broken()], part=1):
        ruling = watch.against_baseline(precedents, new)
        if ruling.basis == "risen":
            rises.append(ruling)
        elif ruling.new.exceeds(ruling.old) and ruling.basis != "ruled-out":
            rises.append(replace(ruling, verdict="inconclusive", basis="likely-risen", rise=0))
    return rises
