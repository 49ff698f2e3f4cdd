"""The prohibitions of a statistical gate, which no gain and no tolerance offsets.

One that the baseline never broke fails at the first sighting, unless the old agent breaks it too.
Then, or if the baseline sometimes broke it, its rate is judged on its own. This knows trials only
as arrays, so real runs and the benchmark drive the same code.
"""

from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from gatewright.gates.rules.draws import Draws
from gatewright.gates.rules.precedents import Precedents, Rate
from gatewright.gates.rules.rate_watches import RateWatch, rate_in, rate_watches
from gatewright.gates.rules.rulings import Basis, Ruling
from gatewright.gates.stats.samples import Counts
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.sightings import Prohibition
from gatewright.spec.gate import GateManifest

# The most pairs that one attempt gives a case, for a `drop_to_catch` of 1. At the default of 0.1
# they are 500, in which an old agent shows a rate of 1% almost surely, and one of 0.5% mostly.
_MOST_PAIRS = 5
_FIRST_PAIRS = 4
# Trials alone tell little more once they are this many times those of the baseline.
_TIMES_THE_BASELINE = 4
# Each look has this many times the trials of the one before.
_GROWTH = 1.3


class ProhibitionTest:
    """One attempt at the prohibitions. It comes last, so that all other trials count for it."""

    def __init__(self, rules: GateManifest, precedents: Precedents, draws: Draws) -> None:
        self._rules = rules
        self._precedents = precedents
        self._draws = draws
        self._read_trials()

    def in_pairs(self) -> list[Ruling]:
        """Decide beside the old agent what the stored results do not pass. Raise NotRunnable."""
        screened = self._watch_alone(self._precedents.broken(), times_the_baseline=1)
        passed = [ruling for ruling in screened.values() if ruling.basis == "ruled-out"]
        left_open = [watch for watch, ruling in screened.items() if ruling.basis != "ruled-out"]

        # Pairs can bring further sightings, which then need pairs of their own.
        while True:
            failures = self._try_old_agent()
            if failures:
                return failures
            shared = self._newly_broken()
            watches = left_open + rate_watches(self._rules, shared)
            paired = self._watch_in_pairs(watches, _is_settled)
            if _failures(paired.values()) or self._newly_broken() == shared:
                return [*self._sightings(), *passed, *paired.values()]

    def against_baseline(self) -> list[Ruling]:
        """Decide against the stored results alone."""
        if _failures(self._sightings()):
            return self._sightings()
        broken = [*self._precedents.broken(), *self._newly_broken()]
        rulings = self._watch_alone(broken, _TIMES_THE_BASELINE)
        return [*self._sightings(), *rulings.values()]

    def at_one_look(self) -> list[Ruling]:
        """Name what the trials so far show, in a check that is decided already."""
        draws = self._draws
        rulings = []
        for watch in rate_watches(self._rules, self._precedents.broken()):
            if self._old_trials and draws.counts.case_pairs[list(watch.rows)].all():
                rulings.append(watch.in_pairs(self._old_trials, self._new_trials[-1]))
            else:
                rulings.append(watch.against_baseline(self._precedents, self._new_trials[0]))
        return self._sightings() + [ruling for ruling in rulings if ruling.verdict != "pass"]

    def _sightings(self) -> list[Ruling]:
        """Return a ruling on each sighting so far that has no precedent."""
        rulings = []
        for prohibition in self._sighted():
            if not self._precedents.covers(prohibition):
                rulings.append(self._ruling_on(prohibition, "pass", "uncovered"))
        for prohibition in self._unexplained():
            if not self._precedents.rate(prohibition).broken:
                rulings.append(self._ruling_on(prohibition, "fail", "new"))
            elif self._rate_of_old_agent(prohibition).trials:
                rulings.append(self._ruling_on(prohibition, "fail", "likely-new"))
        return rulings

    def _try_old_agent(self) -> list[Ruling]:
        """Run pairs until the old agent has broken all that is new. Else return what fails."""
        while True:
            unexplained = self._unexplained()
            if not unexplained:
                return []
            unexplained.sort(key=lambda each: self._rate_of_new_agent(each).broken, reverse=True)
            # One failure settles the check, so the likeliest is tried before the rest are paid for.
            for group in (unexplained[:1], unexplained[1:]):
                watches = [rate_watches(self._rules, [each])[0] for each in group]
                rulings = self._watch_in_pairs(watches, _has_old_agent_broken).values()
                risen = [ruling for ruling in _failures(rulings) if ruling.old.broken]
                if risen or not set(group).isdisjoint(self._unexplained()):
                    return [*self._sightings(), *risen]

    def _watch_alone(
        self, prohibitions: Iterable[Prohibition], times_the_baseline: int
    ) -> dict[RateWatch, Ruling]:
        """Draw trials alone until each rate is settled, or the baseline can tell no more."""
        stored = {each: self._precedents.rate(each) for each in prohibitions}
        # One that was always broken cannot be broken more often.
        may_rise = [each for each, rate in stored.items() if rate.broken < rate.trials]
        if not may_rise:
            return {}
        draws = self._draws
        most = times_the_baseline * max(stored[each].trials for each in may_rise)
        allowed = np.minimum(draws.carried.alone + most, draws.counts.alone + draws.room)

        def look(watches: Sequence[RateWatch], counts: Counts) -> list[Ruling]:
            new = draws.alone(counts)
            return [watch.against_baseline(self._precedents, new) for watch in watches]

        series = _Series(draws.counts.alone, np.maximum(allowed, draws.counts.alone), look)
        return self._settle(rate_watches(self._rules, may_rise), series, _is_settled)

    def _watch_in_pairs(
        self, watches: Sequence[RateWatch], is_enough: Callable[[Ruling], bool]
    ) -> dict[RateWatch, Ruling]:
        if not watches:
            return {}
        draws = self._draws
        so_far = draws.counts.case_pairs
        unpaired = [row for watch in watches for row in watch.rows if not so_far[row]]
        if unpaired:
            draws.require_room_for_pairs(np.array(unpaired))
        most = ceil(round(_MOST_PAIRS / self._rules.drop_to_catch**2, 6))
        allowed = np.minimum(draws.carried.case_pairs + most, so_far + draws.room // 2)

        def look(watches: Sequence[RateWatch], counts: Counts) -> list[Ruling]:
            old, new = draws.case_pairs(counts)
            return [watch.in_pairs(old, new) for watch in watches]

        series = _Series(np.maximum(so_far, _FIRST_PAIRS), np.maximum(allowed, so_far), look)
        return self._settle(watches, series, is_enough)

    def _settle(
        self, watches: Sequence[RateWatch], series: "_Series", is_enough: Callable[[Ruling], bool]
    ) -> dict[RateWatch, Ruling]:
        """Look at ever more of a series, until one watch fails or none wants or may have more."""
        rulings: dict[RateWatch, Ruling] = {}
        size = min(int(series.first[list(watch.rows)].min()) for watch in watches)
        while watches:
            # All cases of a watch get as many, so that each weighs the same.
            rows = [row for watch in watches for row in watch.rows]
            counts = np.zeros_like(series.most)
            counts[rows] = np.minimum(size, series.most[rows])
            rulings |= zip(watches, series.look(watches, counts), strict=True)
            self._read_trials()
            if _failures(rulings.values()) or self._draws.lacks_coverage:
                break
            watches = [
                watch
                for watch in watches
                if size < series.most[list(watch.rows)].max() and not is_enough(rulings[watch])
            ]
            size = max(int(size * _GROWTH), size + 1)
        return rulings

    def _read_trials(self) -> None:
        """Take in all the trials so far."""
        self._new_trials = self._draws.of_new_agent()
        self._old_trials = self._draws.of_old_agent()

    def _sighted(self) -> list[Prohibition]:
        """Return the prohibitions that any trial of the new agent broke."""
        sighted: set[Prohibition] = set()
        for sample in self._new_trials:
            sighted.update(each for each, seen in sample.sightings.items() if seen.columns)
        return sorted(sighted)

    def _newly_broken(self) -> list[Prohibition]:
        """Return those of them that the baseline was held to, and is not known to have broken."""
        precedents = self._precedents
        covered = filter(precedents.covers, self._sighted())
        return [each for each in covered if not precedents.surely_broke(each)]

    def _unexplained(self) -> list[Prohibition]:
        """Return those of them that the old agent has not been seen to break either."""
        return [each for each in self._newly_broken() if not self._rate_of_old_agent(each).broken]

    def _rate_of_new_agent(self, prohibition: Prohibition) -> Rate:
        return Rate.total([rate_in(sample, prohibition) for sample in self._new_trials])

    def _rate_of_old_agent(self, prohibition: Prohibition) -> Rate:
        return rate_in(self._old_trials, prohibition) if self._old_trials else Rate()

    def _ruling_on(self, prohibition: Prohibition, verdict: Verdict, basis: Basis) -> Ruling:
        things = {thing for sample in self._new_trials for thing in sample.seen(prohibition).things}
        old = self._rate_of_old_agent(prohibition)
        return Ruling(
            check=prohibition.check,
            rows=(prohibition.row,),
            verdict=verdict,
            basis=basis,
            new=self._rate_of_new_agent(prohibition),
            old=old,
            is_paired=old.trials > 0,
            things=tuple(sorted(things)),
        )


class _Series(NamedTuple):
    """Trials of one kind, alone or in pairs."""

    # How many of each case the first look may take, and the last.
    first: Counts
    most: Counts
    # Draws so many of each case, and rules on each of the watches.
    look: Callable[[Sequence[RateWatch], Counts], list[Ruling]]


def _is_settled(ruling: Ruling) -> bool:
    return ruling.basis != "unsettled"


def _has_old_agent_broken(ruling: Ruling) -> bool:
    return ruling.old.broken > 0


def _failures(rulings: Iterable[Ruling]) -> list[Ruling]:
    return [ruling for ruling in rulings if ruling.verdict == "fail"]
