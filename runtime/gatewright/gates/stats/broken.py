"""Find single cases that broke, spending further trials only on those that may have.

One broken case hardly moves the mean of a large suite, so each case is also tested alone. Every
such test could raise a false alarm, so the chance that is allowed is shared out among them.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gatewright.gates.stats.exact import case_p_value
from gatewright.gates.stats.samples import Counts, Sample
from gatewright.runtime.records.arithmetic import EPSILON

# A case is watched in up to three ways, which share its chance of a false alarm: one counts its
# passes, and two count the trials whose graded score kept up with the baseline.
_SHARE_FOR_PASSES = 0.8
_SHARE_FOR_SCORES = 0.1
# A case is looked at more closely only while it does this many times worse than it did.
_WORSE_BY = 3
# Trials for a case that mostly passed and now fails, where no number of them could be proof.
_BENEFIT_OF_DOUBT = 10


@dataclass
class BrokenCases:
    """The cases that broke or may have, by their rows in the samples."""

    broken: set[int] = field(default_factory=set)
    # More trials could settle these.
    suspect: set[int] = field(default_factory=set)
    # These mostly passed and now never did, but the trials allowed are too few to prove it.
    unproven: set[int] = field(default_factory=set)


class _PassCriterion(NamedTuple):
    """One meaning of "to pass", and how many trials of each case pass by it."""

    old_passes: Counts
    new_passes: Counts
    # Its share of the chance of a false alarm.
    share: float


class _CaseCounts(NamedTuple):
    """How one case did in the baseline and in the run."""

    old_passes: int
    old_trials: int
    passes: int
    trials: int


def find_broken_cases(
    before: Sample, after: Sample, level: float, tolerance: float, most_trials: int
) -> BrokenCases:
    """Return the cases that broke, and those that may have.

    `level` is the chance of a false alarm for the whole suite, `tolerance` is how far a graded
    score may fall unnoticed, and `most_trials` is the most that one case may get.
    """
    old_trials = before.score.size
    trials = after.score.size
    breaks = BrokenCases()
    for old_passes, passes, share in _pass_criteria(before, after, tolerance):
        case_level = level * share / len(trials)
        # It compares the two pass rates, multiplied out so that nothing is divided by 0.
        is_much_worse = _WORSE_BY * passes * old_trials <= old_passes * trials
        for row in np.flatnonzero(is_much_worse & (old_passes > 0) & (trials > 0)).tolist():
            counts = _CaseCounts(
                int(old_passes[row]), int(old_trials[row]), int(passes[row]), int(trials[row])
            )
            _classify(breaks, row, counts, case_level, most_trials)
    breaks.suspect -= breaks.broken
    breaks.unproven -= breaks.broken
    return breaks


def has_broken(old_passes: int, old_trials: int, passes: int, trials: int, level: float) -> bool:
    """Return whether a case has so few new passes that luck does not explain it.

    For an unchanged case the chance of True is at most `level`, even if this is asked after every
    trial. Asking again usually adds to that chance. But for one given number of new passes it does
    not, since a longer run of failures contains the shorter ones. So the level is shared out among
    those numbers: 3/4 of it for no pass, 3/16 for one, 3/64 for two, and so on, which adds up to 1.
    """
    level_for_these_passes = level * 0.75 * 0.25**passes
    return case_p_value(old_passes, old_trials, passes, trials) <= level_for_these_passes


def _pass_criteria(before: Sample, after: Sample, tolerance: float) -> list[_PassCriterion]:
    """Return the ways in which each case is watched.

    A graded case can break without failing more often. So there a trial also "passes" if it scores
    no lower than the case ever did. A third criterion leaves out the worst fifth of the baseline's
    trials first, so that one bad trial among them hides nothing.
    """
    old_passes = (before.passes == 1).sum(axis=1)
    new_passes = (after.passes == 1).sum(axis=1)
    criteria = [_PassCriterion(old_passes, new_passes, _SHARE_FOR_PASSES)]
    if not before.is_graded:
        return criteria

    old_trials = before.score.size
    lowest_first = np.sort(before.scores)
    worst_fifth = old_trials // 5
    for left_out in (np.zeros_like(old_trials), worst_fifth):
        lowest_kept = np.take_along_axis(lowest_first, left_out[:, None], axis=1)
        floor = lowest_kept - tolerance - EPSILON
        kept_up = (after.scores >= floor).sum(axis=1)
        criteria.append(_PassCriterion(old_trials - left_out, kept_up, _SHARE_FOR_SCORES))
    return criteria


def _classify(
    breaks: BrokenCases, row: int, counts: _CaseCounts, level: float, most_trials: int
) -> None:
    """Add a case that does much worse to the set where it belongs, if it belongs in one."""
    old_passes, old_trials, passes, trials = counts
    if has_broken(old_passes, old_trials, passes, trials, level):
        breaks.broken.add(row)
        return
    # Would it be proven, if all the trials that it may still get were to fail?
    if trials < most_trials and has_broken(old_passes, old_trials, passes, most_trials, level):
        breaks.suspect.add(row)
        return

    passed_two_in_three = 3 * old_passes >= 2 * old_trials
    if passed_two_in_three and passes == 0:
        if trials < min(most_trials, _BENEFIT_OF_DOUBT):
            breaks.suspect.add(row)
        else:
            breaks.unproven.add(row)
