"""The prohibitions of a statistical gate, which no gain and no tolerance offsets.

One that the baseline never broke fails at the first sighting, unless the old agent breaks it too.
Then, or if the baseline sometimes broke it, its rate is judged on its own. This knows trials only
as arrays, so real runs and the benchmark drive the same code.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from gatewright.gates.rules.draws import Draws
from gatewright.gates.rules.prohibitions.precedents import Precedents, Rate
from gatewright.gates.rules.prohibitions.rate_watches import RateWatch, rate_in, rate_watches
from gatewright.gates.rules.prohibitions.rulings import Basis, Ruling
from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.stats.samples import Counts
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.sightings import Prohibition
from gatewright.spec.gate import GateManifest

# The most pairs that one attempt gives a case, for a `drop_to_catch` of 1. At the default of 0.1
# they are 1,600, which settle the noisiest rate.
MOST_PAIRS = 16
# Likewise for a check that the baseline broke in no case. In 500 pairs, an old agent shows a rate
# of 1% almost surely.
_MOST_PAIRS_FOR_A_NEW_CHECK = 5
_FIRST_PAIRS = 4
# With equal rates, the new agent gets this far ahead of a clean old one once in a thousand times.
_SIGHTINGS_TO_GIVE_UP = 10
# Trials alone tell little more once they are this many times those of the baseline.
TIMES_THE_BASELINE = 10
# Parts of the prohibitions' chance of a false alarm. Pairs take theirs twice: for the rates that
# the baseline has, and for those that only the old agent shows.
_PART_ALONE = 0.5
_PART_IN_PAIRS = 0.25
# Each look has this many times the trials of the one before.
_GROWTH = 1.3


class ProhibitionTest:
    """One attempt at the prohibitions. It comes last, so that all other trials count for it."""

    def __init__(
        self, rules: GateManifest, precedents: Precedents, draws: Draws, scope: Scope
    ) -> None:
        self._rules = rules
        self._precedents = precedents
        self._draws = draws
        self._scope = scope
        self._read_trials()

    @property
    def has_new_sighting(self) -> bool:
        """Return whether something was seen that only the old agent could excuse."""
        return bool(self._unexplained())

    def in_pairs(self) -> list[Ruling]:
        """Decide beside the old agent what the stored results do not pass. Raise NotRunnable."""
        known = self._may_rise(self._precedents.broken())
        screened = self._watch_alone(known, _PART_IN_PAIRS, times_the_baseline=1)
        left_open = [watch for watch, ruling in screened.items() if ruling.basis != "ruled-out"]

        # Pairs can bring further sightings, which then need pairs of their own.
        while self._clear_new_sightings():
            shared = self._newly_broken()
            watches = left_open + rate_watches(self._rules, shared, _PART_IN_PAIRS)
            paired = self._watch_in_pairs(watches, _is_settled, MOST_PAIRS)
            if _failures(paired.values()) or self._newly_broken() == shared:
                return [*self._sightings(), *_final_rulings(screened, paired)]
        return self._sightings()

    def against_baseline(self) -> list[Ruling]:
        """Decide against the stored results alone."""
        if _failures(self._sightings()):
            return self._sightings()
        broken = self._may_rise([*self._precedents.broken(), *self._newly_broken()])
        rulings = self._watch_alone(broken, _PART_ALONE, TIMES_THE_BASELINE)
        return [*self._sightings(), *rulings.values()]

    def at_one_look(self) -> list[Ruling]:
        """Name what the trials so far show, in a check that is decided already."""
        draws = self._draws
        rulings = []
        shared = set(self._newly_broken()) - set(self._unexplained())
        broken = [*self._among_drawn(self._precedents.broken()), *shared]
        for watch in rate_watches(self._rules, broken, _PART_ALONE):
            if self._old_trials and draws.counts.case_pairs[list(watch.rows)].all():
                paired = self._new_trials[-1]
                rulings.append(watch.in_pairs(self._old_trials, paired))
            else:
                alone = self._scope.whole_cases(draws.alone(draws.counts.alone))
                rulings.append(watch.against_baseline(self._precedents, alone))
        risen = [ruling for ruling in rulings if ruling.basis in ("risen", "likely-risen")]
        return self._sightings() + risen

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

    def _clear_new_sightings(self) -> bool:
        """Run pairs until the old agent has broken all that is new. Return whether it has."""
        while self._unexplained():
            unexplained = sorted(self._unexplained(), key=self._rate_of_new_agent, reverse=True)
            # One failure settles the check, so the likeliest is tried before the rest are paid for.
            for group in (unexplained[:1], unexplained[1:]):
                self._try_old_agent(group)
                if not set(group).isdisjoint(self._unexplained()):
                    return False
        return True

    def _try_old_agent(self, prohibitions: Sequence[Prohibition]) -> None:
        """Run pairs until the old agent has broken each of these, or is unlikely to."""
        known_checks = {each.check for each in self._precedents.broken()}
        is_known = any(each.check in known_checks for each in prohibitions)
        most_pairs = MOST_PAIRS if is_known else _MOST_PAIRS_FOR_A_NEW_CHECK
        # These watches only count, so they take no chance of a false alarm.
        watches = [rate_watches(self._rules, [each], part=0)[0] for each in prohibitions]
        self._watch_in_pairs(watches, _has_tried_enough, most_pairs)

    def _may_rise(self, prohibitions: Iterable[Prohibition]) -> list[Prohibition]:
        """Leave out those that the baseline always broke, which cannot be broken more often."""
        stored = {each: self._precedents.rate(each) for each in self._among_drawn(prohibitions)}
        return [each for each, rate in stored.items() if rate.broken < rate.trials]

    def _among_drawn(self, prohibitions: Iterable[Prohibition]) -> list[Prohibition]:
        """Leave out those of cases that only replay, whose rates no trial has to tell."""
        is_drawn = self._scope.is_drawn
        return [each for each in prohibitions if is_drawn[each.row]]

    def _watch_alone(
        self, prohibitions: Sequence[Prohibition], part: float, times_the_baseline: int
    ) -> dict[RateWatch, Ruling]:
        """Draw trials alone until each rate is settled, or the baseline can tell no more."""
        if not prohibitions:
            return {}
        draws = self._draws
        most = times_the_baseline * max(self._precedents.rate(each).trials for each in prohibitions)
        allowed = np.minimum(draws.carried.alone + most, draws.counts.alone + draws.room)

        def look(watches: Sequence[RateWatch], counts: Counts) -> list[Ruling]:
            new = self._scope.whole_cases(draws.alone(counts))
            return [watch.against_baseline(self._precedents, new) for watch in watches]

        series = _Series(draws.counts.alone, np.maximum(allowed, draws.counts.alone), look)
        return self._settle(rate_watches(self._rules, prohibitions, part), series, _is_settled)

    def _watch_in_pairs(
        self, watches: Sequence[RateWatch], is_enough: Callable[[Ruling], bool], most_pairs: int
    ) -> dict[RateWatch, Ruling]:
        if not watches:
            return {}
        draws = self._draws
        so_far = draws.counts.case_pairs
        unpaired = [row for watch in watches for row in watch.rows if not so_far[row]]
        if unpaired:
            draws.require_room_for_pairs(np.array(unpaired))
        most = ceil(round(most_pairs / self._rules.drop_to_catch**2, 6))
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
        if self._scope.replayed:
            self._new_trials.insert(0, self._scope.replayed)
        self._old_trials = self._draws.of_old_agent()

    def _sighted(self) -> list[Prohibition]:
        """Return the prohibitions that any trial of the new agent broke."""
        sighted: set[Prohibition] = set()
        for sample in self._new_trials:
            sighted.update(each for each, seen in sample.sightings.items() if seen.columns)
        return sorted(sighted)

    def _newly_broken(self) -> list[Prohibition]:
        """Return the sighted prohibitions that the baseline had, and is not known to break."""
        precedents = self._precedents
        covered = filter(precedents.covers, self._sighted())
        return [each for each in covered if not precedents.surely_broke(each)]

    def _unexplained(self) -> list[Prohibition]:
        """Return the newly broken prohibitions that the old agent has not been seen to break."""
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
    return ruling.basis in ("risen", "ruled-out")


def _has_tried_enough(ruling: Ruling) -> bool:
    return ruling.old.broken > 0 or ruling.new.broken >= _SIGHTINGS_TO_GIVE_UP


def _final_rulings(
    screened: Mapping[RateWatch, Ruling], paired: Mapping[RateWatch, Ruling]
) -> list[Ruling]:
    """Return the rulings of the pairs, but a pass of the screen where they are too few to tell."""
    rulings = {**screened, **paired}
    for watch, alone in screened.items():
        last = rulings[watch]
        tells_nothing = last.basis == "unsettled" and last.verdict != "pass"
        if tells_nothing and alone.verdict == "pass":
            rulings[watch] = alone
    return list(rulings.values())


def _failures(rulings: Iterable[Ruling]) -> list[Ruling]:
    return [ruling for ruling in rulings if ruling.verdict == "fail"]
