"""What the survey of an incremental check says of each case, before any trial is live."""

from functools import cached_property

import numpy as np

from gatewright.gates.rules.scopes.scope import Figure
from gatewright.gates.rules.supply import Replays
from gatewright.gates.stats.blending import joined
from gatewright.gates.stats.samples import Flags, Floats, Moments, Sample
from gatewright.runtime.records.arithmetic import EPSILON


class SurveyArrays:
    """The survey by case (row) and recording (column): what replayed, and what is touched."""

    def __init__(self, replays: Replays) -> None:
        self._replays = replays
        self.recorded = Sample(replays.recorded_scores, replays.recorded_passes)
        self.replayed = replays.replayed.whole()
        self._is_replayed = ~np.isnan(self.replayed.scores)

        recordings = self.recorded.score.size
        # The share of each case's recordings that is touched. It is 1 for a case that has none.
        self.touched_share: Floats = 1 - self.replayed.score.size / np.maximum(recordings, 1)
        self.is_touched: Flags = self.touched_share > 0

        gains = self.replayed.scores - self.recorded.scores
        gains_in_passes = self.replayed.passes - self.recorded.passes
        # For each recording, whether its replay earned less, or more.
        self.has_lost: Flags = (gains < -EPSILON) | (gains_in_passes < 0)
        self._has_gained: Flags = (gains > EPSILON) | (gains_in_passes > 0)
        self.is_rescored: Flags = (self.has_lost | self._has_gained).sum(axis=1) > 0

    @cached_property
    def is_noisy(self) -> bool:
        """Return whether the agent's own code varies, as it does if any two replays disagree."""
        repeated = self._replays.repeated
        has_same_score = np.abs(repeated.scores - self.replayed.scores) <= EPSILON
        is_repeated = has_same_score & (repeated.passes == self.replayed.passes)
        return bool((self._is_replayed & ~is_repeated)[self.is_rescored].any())

    @cached_property
    def may_score_otherwise(self) -> Flags:
        """Return the rescored cases, and those that widespread noise gave a second replay."""
        if not self.is_noisy:
            return self.is_rescored
        return self.is_rescored | (self.samples.score.size > self.replayed.score.size)

    @cached_property
    def is_exact(self) -> bool:
        """Return whether luck has no part in what the replays lost and gained.

        Seeded code that now draws its numbers in another order repeats itself too, but it moves the
        trials of one case both ways.
        """
        moves_both_ways = self.has_lost.any(axis=1) & self._has_gained.any(axis=1)
        return not (self.is_noisy or moves_both_ways.any())

    @cached_property
    def samples(self) -> Sample:
        """Return the replayed trials. A second replay counts only where it is a new draw."""
        if not self.is_noisy:
            return self.replayed
        return joined(self._replays.replayed, self._replays.repeated).whole()

    @cached_property
    def touched_recordings(self) -> Sample:
        """Return what the touched recordings had earned."""
        return Sample(
            np.where(self._is_replayed, np.nan, self.recorded.scores),
            np.where(self._is_replayed, np.nan, self.recorded.passes),
        )

    @cached_property
    def as_scored_now(self) -> Sample:
        """Return the recordings as they score now, if the touched ones score as they did."""
        return Sample(
            np.where(self._is_replayed, self.replayed.scores, self.recorded.scores),
            np.where(self._is_replayed, self.replayed.passes, self.recorded.passes),
        )

    def replayed_gains(self, figure: Figure) -> Moments:
        """Return the moments of what each recording gained in its replay. A touched one has 0."""
        now = self.as_scored_now
        gains = Sample(now.scores - self.recorded.scores, now.passes - self.recorded.passes)
        moments = figure(gains)
        if self.is_exact:
            return moments._replace(variance=moments.variance * 0)
        return moments

    def differs_from(self, results: Sample) -> bool:
        """Return whether some results score otherwise than the recordings, in a shared case."""
        recorded = self.recorded
        differs = (
            (recorded.score.size != results.score.size)
            | (np.abs(recorded.score.mean - results.score.mean) > EPSILON)
            | (np.abs(recorded.passing.mean - results.passing.mean) > EPSILON)
        )
        return bool(differs[(recorded.score.size > 0) & (results.score.size > 0)].any())
