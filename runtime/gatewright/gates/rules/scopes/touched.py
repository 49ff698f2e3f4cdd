"""The scope of an incremental check, which spends its live trials on the touched cases.

The unit is the recorded trial. The trials of a partly touched case continue its touched
recordings, so they are compared with what those had earned, and weigh as much as those do.
"""

from dataclasses import replace

import numpy as np

from gatewright.gates.rules.scopes.scope import Figure, Scope
from gatewright.gates.rules.scopes.survey_arrays import SurveyArrays
from gatewright.gates.stats.blending import blend
from gatewright.gates.stats.intervals import measured_in_both
from gatewright.gates.stats.samples import Flags, Floats, Moments, Sample
from gatewright.gates.stats.shift import Shift

# A path that at most this share of a case's recordings took is easily missed in another case.
_RARE_PATH = 0.5


class TouchedScope(Scope):
    """The touched cases, with replays standing in for the rest."""

    def __init__(
        self,
        before: Sample,
        survey: SurveyArrays,
        reopened: Flags,
        *,
        is_narrow: bool = True,
        counts_gap: bool = True,
    ) -> None:
        """Give live trials to the touched cases, and to the `reopened` ones that score as before.

        Without `counts_gap`, recordings that score otherwise than `before` are put down to drift or
        luck, and are no part of the change.
        """
        super().__init__(before)
        self._survey = survey
        is_fresh = reopened & ~survey.is_touched & ~survey.may_score_otherwise
        self._live_share: Floats = np.where(is_fresh, 1, survey.touched_share)
        self.is_live = self._live_share > 0
        self.is_replayed_again = survey.may_score_otherwise & ~self.is_live & survey.is_noisy
        self.replayed = survey.samples
        self.is_narrow = is_narrow
        self.has_gap = counts_gap and survey.differs_from(before)
        # These are compared with `before` itself, and not by way of their recordings.
        self._is_direct = (self._live_share == 1) | self.is_replayed_again

    def widened(self) -> Scope:
        """Return the scope with live trials for every case that can have them."""
        every_case = np.ones_like(self.is_live)
        return TouchedScope(self.before, self._survey, every_case, is_narrow=False)

    def changed_cases(self, negligible: float) -> Flags:
        """Return cases outside which the change has moved the mean by a negligible amount.

        Recordings cover only the paths that they took. So untouched cases are taken to hide as
        much of the change as was seen on rare paths.
        """
        survey = self._survey
        is_rare = survey.touched_share <= _RARE_PATH
        unseen = float((survey.touched_share * is_rare).mean())
        if not self.is_narrow or unseen > negligible:
            return np.ones_like(self.is_live)
        return self.is_live | survey.may_score_otherwise

    def whole_cases(self, alone: Sample) -> Sample:
        """Return a fair sample of each case that gets trials, for the tests of single cases."""
        is_seen = self.is_replayed_again | (self.is_live & (alone.score.size > 0))
        return self._blended(alone, is_seen).as_counted()

    def figures(self, alone: Sample) -> Sample:
        """Return the sample of all cases, for the limits and for reports."""
        return self._blended(alone, ~self.is_live | (alone.score.size > 0))

    def shift(self, figure: Figure, alone: Sample) -> Shift | None:
        """Return how far the suite's mean has moved, or None if nothing was measured."""
        before = figure(self.before)
        old = before.choose(self._is_direct, figure(self._survey.touched_recordings))
        new = figure(alone)
        if self.is_replayed_again.any():
            new = figure(self.figures(alone)).choose(self.is_replayed_again, new)

        is_known = before.size > 0
        needs_trials = is_known & self.is_drawn
        is_measured = needs_trials & (new.size > 0)
        is_counted = is_measured | (is_known & ~needs_trials)
        if needs_trials.any() and not is_measured.any():
            return None
        if not is_counted.any():
            return None
        cases = int(is_counted.sum())
        shift = self._shift_of_trials(old, new, is_measured, cases)
        return self._with_replays(shift, figure, is_counted & ~self._is_direct, cases)

    def _blended(self, alone: Sample, rows: Flags) -> Sample:
        replayed = self._survey.samples
        trials = alone.score.size
        # Further replays are samples like the first two.
        pooled_share = trials / np.maximum(trials + replayed.score.size, 1)
        return blend(
            alone, replayed, np.where(self.is_replayed_again, pooled_share, self._live_share), rows
        )

    def _shift_of_trials(self, old: Moments, new: Moments, rows: Flags, cases: int) -> Shift:
        """Return what the trials of these cases add to the shift of a suite of so many."""
        if not rows.any():
            return Shift()
        weights = np.where(self._is_direct, 1, self._live_share)
        recordings = np.where(self._is_direct, old.size, self._survey.recorded.score.size)[rows]
        old = old.times(weights).where(rows)
        new = new.times(weights).where(rows)
        shift = Shift.between(old, new, old_sizes=recordings).times(rows.sum() / cases)

        # How many of a case's recordings took the touched path is itself luck.
        luck_of_paths = (new.mean - old.mean) ** 2 * (1 - weights[rows]) / old.size
        # However the few trials agree, the next one could differ.
        one_trial = shift.old_mean / (int(new.size.sum()) + 1)
        return replace(
            shift,
            old_error=shift.old_error + float(luck_of_paths.sum()) / cases**2,
            new_error=shift.new_error or one_trial**2 / cases,
        )

    def _with_replays(self, shift: Shift, figure: Figure, rows: Flags, cases: int) -> Shift:
        """Add what these cases gained in their replays, and their recordings since `before`."""
        gains = self._survey.replayed_gains(figure).where(rows)
        squared_error = float((gains.variance / gains.size).sum())
        shift = shift.plus_known(float(gains.mean.sum()) / cases, squared_error / cases**2)

        before = figure(self.before).where(rows)
        recorded = figure(self._survey.recorded).where(rows)
        if not (self.has_gap and measured_in_both(before, recorded).any()):
            return shift
        gap = Shift.between(before, recorded).times(rows.sum() / cases)
        return shift.plus_known(gap.change, gap.old_error_upwards + gap.new_error)
