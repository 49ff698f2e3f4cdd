"""Where a statistical gate's test gets its trials from.

A real check, a stored one and a simulated one each supply them, so all share one decision code.
"""

from typing import Literal, NamedTuple, Protocol

import numpy as np

from gatewright.gates.stats.samples import Counts, Floats, OrderedTrials

# Named as the fields of `TrialCounts` are.
Kind = Literal["alone", "suite_pairs", "case_pairs"]


class NotRunnable(Exception):
    """The old agent cannot give a fair comparison. The message says why, as a clause."""


class Pairs(NamedTuple):
    """Trials that were run side by side. A trial's partner has the same row and column."""

    old: OrderedTrials
    new: OrderedTrials


class SupportsPairs(Protocol):
    """Pairs whose sides may each be laid out only when they are first read."""

    @property
    def old(self) -> OrderedTrials:
        """Return the old agent's side."""

    @property
    def new(self) -> OrderedTrials:
        """Return the new agent's side."""


class Replays(NamedTuple):
    """What an incremental check learns for free, by case (row) and recording (column).

    All the arrays have one shape, with at least one column.
    """

    # What the baseline's trials earned. NaN stands where there is no usable recording.
    recorded_scores: Floats
    recorded_passes: Floats
    # What they earn now. NaN stands where the change touched the recording.
    replayed: OrderedTrials
    # The second replay of the cases in which one scored differently, or of all cases if noise is
    # widespread. NaN stands for the others.
    repeated: OrderedTrials
    # Whether the bar holds other trials than the recorded ones, even if they scored the same.
    is_held: bool = False


class TrialCounts(NamedTuple):
    """How much of each kind every case has. A trial of the new agent belongs to one kind only."""

    alone: Counts
    suite_pairs: Counts
    case_pairs: Counts

    @classmethod
    def zeros(cls, case_count: int) -> "TrialCounts":
        """Return the counts of a check that has run nothing."""
        return cls(*np.zeros((3, case_count), np.int64))

    @property
    def trials(self) -> Counts:
        """Return the trials of each case, those of the old agent included."""
        return self.alone + 2 * (self.suite_pairs + self.case_pairs)


class TrialSupply(Protocol):
    """Runs what is missing for each case to have `wanted` trials or pairs of one kind.

    Each method returns at least the first `wanted` of each case, in the order in which they were
    run, so those that were carried over come first. A trial that was not measured is NaN.
    """

    @property
    def carried(self) -> TrialCounts:
        """Return what earlier attempts at the same check have measured."""

    def alone(self, wanted: Counts) -> OrderedTrials:
        """Return trials of the new agent, which are compared with the stored baseline.

        In an incremental check, those of a touched case continue its touched recordings in order.
        They then go round again, or are fresh if all were touched. Those of an untouched case with
        a second replay go through its recordings in the same way. Any other case's are fresh.
        """

    def suite_pairs(self, wanted: Counts) -> SupportsPairs:
        """Return pairs with the agent that the mean is held to. Raise NotRunnable."""

    def case_pairs(self, wanted: Counts) -> SupportsPairs:
        """Return pairs with the agent that each single case is held to. Raise NotRunnable."""
