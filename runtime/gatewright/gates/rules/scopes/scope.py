"""The scope of an ordinary check, in which every case is measured by live trials alone."""

from collections.abc import Callable

import numpy as np

from gatewright.gates.stats.samples import Flags, Moments, Sample
from gatewright.gates.stats.shift import Shift

# Picks one figure of a sample: its scores or its passes.
Figure = Callable[[Sample], Moments]


class Scope:
    """The cases that get trials, and how those trials speak for the whole suite."""

    def __init__(self, before: Sample) -> None:
        # The results that the mean is held to.
        self.before = before
        case_count = len(before.scores)
        # The cases whose trials are live.
        self.is_live: Flags = np.ones(case_count, bool)
        # The cases whose trials are further replays, since the agent's own code is noisy.
        self.is_replayed_again: Flags = np.zeros(case_count, bool)
        # The trials that were replayed before the test began.
        self.replayed: Sample | None = None
        # Whether replays stand in for some cases, which `widened` would run live.
        self.is_narrow = False
        # Whether the recordings score otherwise than `before`, which only all cases can confirm.
        self.has_gap = False

    @property
    def is_drawn(self) -> Flags:
        """Return the cases that get trials."""
        return self.is_live | self.is_replayed_again

    def widened(self) -> "Scope":
        """Return the scope with live trials for every case that can have them."""
        return self

    def changed_cases(self, negligible: float) -> Flags:
        """Return cases outside which the change has moved the mean by a negligible amount."""
        return self.is_live

    def whole_cases(self, alone: Sample) -> Sample:
        """Return a fair sample of each case that gets trials, for the tests of single cases."""
        return alone

    def figures(self, alone: Sample) -> Sample:
        """Return the sample of all cases, for the limits and for reports."""
        return alone

    def shift(self, figure: Figure, alone: Sample) -> Shift | None:
        """Return how far the suite's mean has moved, or None if nothing was measured."""
        return Shift.if_measured(figure(self.before), figure(alone))
