"""The trials that one test has drawn, and how many more it may draw."""

from contextlib import suppress

import numpy as np

from gatewright.gates.rules.supply import NotRunnable, SupportsPairs, TrialCounts, TrialSupply
from gatewright.gates.stats.samples import Counts, Floats, OrderedTrials, Sample
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.spec.gate import GateManifest

# The room of a case in a gate without `max_trials`.
_UNLIMITED = 10**9


class Draws:
    """Takes trials from a supply. Counts include the trials that were carried over."""

    def __init__(self, supply: TrialSupply, rules: GateManifest) -> None:
        self._supply = supply
        self._most_trials = rules.max_trials or _UNLIMITED
        self._min_coverage = rules.min_coverage
        self.carried = supply.carried
        self.counts = self.carried
        self._alone: OrderedTrials | None = None
        self._suite_pairs: SupportsPairs | None = None
        self._case_pairs: SupportsPairs | None = None
        # How many of this attempt's trials of the new agent were not measured, for each kind.
        self._unknown: dict[str, int] = {}
        # A sighting in a pair that was carried over counts, even if no further pair is run.
        with suppress(NotRunnable):
            if self.carried.suite_pairs.any():
                self.suite_pairs(self.carried.suite_pairs)
            if self.carried.case_pairs.any():
                self.case_pairs(self.carried.case_pairs)

    @property
    def room(self) -> Counts:
        """Return how many more trials of each case `max_trials` allows in this attempt."""
        return self._most_trials - (self.counts.trials - self.carried.trials)

    @property
    def lacks_coverage(self) -> bool:
        """Return whether so many trials are unknown that no more of them could give a pass."""
        unknown = sum(self._unknown.values())
        if not unknown:
            return False
        drawn = int(np.sum(self.counts) - np.sum(self.carried))
        return 1 - unknown / drawn < self._min_coverage - EPSILON

    def allowed_alone(self, wanted: Counts) -> Counts:
        """Return the counts of trials alone, cut to what `max_trials` allows."""
        allowed: Counts = np.minimum(wanted, self.counts.alone + self.room)
        return allowed

    def alone(self, counts: Counts) -> Sample:
        """Return the first so many trials of the new agent alone, drawing any that are missing."""
        if not counts.any():
            no_trials = np.full((counts.size, 1), np.nan)
            return Sample(no_trials, no_trials)
        if self._alone is None or (counts > self.counts.alone).any():
            wanted = np.maximum(self.counts.alone, counts)
            # With many cases, there is no memory for the earlier arrays beside the new ones.
            self._alone = None
            self._alone = self._supply.alone(wanted)
            self._note("alone", wanted, self._alone.scores)
        return self._alone.first(counts)

    def suite_pairs(self, counts: Counts) -> tuple[Sample, Sample]:
        """Return the old and the new side of the first so many pairs for the mean."""
        wanted = np.maximum(self.counts.suite_pairs, counts)
        pairs = self._supply.suite_pairs(wanted)
        self._suite_pairs = pairs
        self._note("suite_pairs", wanted, pairs.new.scores)
        return pairs.old.first(counts), pairs.new.first(counts)

    def case_pairs(self, counts: Counts) -> tuple[Sample, Sample]:
        """Return the old and the new side of the first so many pairs for single cases."""
        wanted = np.maximum(self.counts.case_pairs, counts)
        pairs = self._supply.case_pairs(wanted)
        self._case_pairs = pairs
        self._note("case_pairs", wanted, pairs.new.scores)
        return pairs.old.first(counts), pairs.new.first(counts)

    def of_new_agent(self) -> list[Sample]:
        """Return all the new agent's trials so far: those alone first, and `case_pairs` last."""
        samples = [self.alone(self.counts.alone)]
        if self._suite_pairs:
            samples.append(self._suite_pairs.new.first(self.counts.suite_pairs))
        if self._case_pairs:
            samples.append(self._case_pairs.new.first(self.counts.case_pairs))
        return samples

    def of_old_agent(self) -> Sample | None:
        """Return all the trials so far of the agents that single cases are held to."""
        return self._case_pairs.old.first(self.counts.case_pairs) if self._case_pairs else None

    def require_room_for_pairs(self, rows: Counts) -> None:
        """Raise NotRunnable unless each of these cases may get one more pair."""
        if self.room[rows].min() < 2:
            raise NotRunnable("`max_trials` leaves no room for it")

    def _note(self, kind: str, counts: Counts, scores: Floats) -> None:
        self.counts = TrialCounts(**self.counts._asdict() | {kind: counts})
        is_unknown = np.isnan(scores)
        self._unknown[kind] = 0
        if is_unknown.any():
            columns = np.arange(scores.shape[1])
            is_new = (columns >= getattr(self.carried, kind)[:, None]) & (columns < counts[:, None])
            self._unknown[kind] = int((is_unknown & is_new).sum())
