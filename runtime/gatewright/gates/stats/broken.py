"""Find single cases that broke, spending trials only on those that may have."""

from dataclasses import dataclass, field

import numpy as np

from gatewright.gates.stats.exact import case_p_value
from gatewright.gates.stats.samples import Sample

# A case is watched in three ways, which share its chance of a false alarm.
_FOR_PASSES, _FOR_SCORES = 0.8, 0.1
# A case is suspect while it does this many times worse than it did.
_WORSE_BY = 3
# Trials for a case that mostly passed and now fails, where no number of them could be proof.
_BENEFIT_OF_DOUBT = 10


@dataclass
class Breaks:
    """Rows of cases."""

    broken: set[int] = field(default_factory=set)
    # More trials could settle these.
    suspect: set[int] = field(default_factory=set)
    # These mostly passed and now never did, but the trials allowed are too few to prove it.
    unproven: set[int] = field(default_factory=set)


def has_broken(old_passes: int, old_trials: int, passes: int, trials: int, level: float) -> bool:
    """True with a chance of at most `level` for an unchanged case, however often it is asked.

    For a given number of new passes, asking after every trial costs nothing: the runs of failures
    are nested. So the level is shared out among those numbers: 3/4 for none, 3/16 for one, ...
    """
    return case_p_value(old_passes, old_trials, passes, trials) <= level * 0.75 * 0.25**passes


def find_breaks(
    before: Sample, after: Sample, level: float, tolerance: float, most_trials: int
) -> Breaks:
    """`level` is the chance of a false alarm for the whole suite."""
    old_trials, trials = before.score.size, after.score.size
    views = [((before.passes == 1).sum(axis=1), (after.passes == 1).sum(axis=1), _FOR_PASSES)]
    if before.is_graded:
        # For a graded case, to pass is to score no lower than it ever did; or than in all but its
        # worst fifth of trials, so that one bad trial in the baseline hides nothing.
        ranked = np.sort(before.scores)
        for left_out in (old_trials * 0, old_trials // 5):
            floor = np.take_along_axis(ranked, left_out[:, None], axis=1) - tolerance - 1e-6
            views.append((old_trials - left_out, (after.scores >= floor).sum(axis=1), _FOR_SCORES))

    found = Breaks()
    for old_passes, passes, share in views:
        each = level * share / len(trials)
        is_worse = _WORSE_BY * passes * old_trials <= old_passes * trials
        for row in np.flatnonzero(is_worse & (old_passes > 0) & (trials > 0)).tolist():
            was = int(old_passes[row]), int(old_trials[row])
            passed, tried = int(passes[row]), int(trials[row])
            if has_broken(*was, passed, tried, each):
                found.broken.add(row)
            elif tried < most_trials and has_broken(*was, passed, most_trials, each):
                found.suspect.add(row)
            elif 3 * was[0] >= 2 * was[1] and not passed:
                is_early = tried < min(most_trials, _BENEFIT_OF_DOUBT)
                (found.suspect if is_early else found.unproven).add(row)
    found.suspect -= found.broken
    found.unproven -= found.broken
    return found
