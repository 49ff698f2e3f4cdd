"""What a sequential test is told beside its rules and its baseline's trials."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from gatewright.gates.rules.limits.bounds import Limit
from gatewright.gates.rules.prohibitions.precedents import Precedents
from gatewright.gates.stats.samples import Counts, Sample


class BarTerms(NamedTuple):
    """What else a bar holds a run to, and where its baseline comes from."""

    # What each single case is held to, if that is not what the mean is.
    protected: Sample | None = None
    # Returns the baseline for the limits, where that depends on the trials so far.
    for_limits: Callable[[], Sample] | None = None
    # These are judged beside the limits of the rules.
    more_limits: Sequence[Limit] = ()
    # How often the baseline broke each prohibition.
    precedents: Precedents | None = None
    # The figures that a later agent improved, such as `usage.tokens` after a saving. Their limits
    # are held to the stored results, even in pairs.
    figures_apart: Collection[str] = ()
    # Whether release 0.1.0 wrote the baseline, of this very agent.
    is_unchanged_since_0_1: bool = False
    # Whether the baseline is newer than the recordings, and has the change.
    is_recorded_by_change: bool = False
    # Whether nothing was edited since. If the recordings score otherwise, that is drift or luck.
    is_of_checked_agent: bool = False


class CheckTerms(NamedTuple):
    """What one check asks of the test, and what it allows."""

    # The fewest trials that each case asks for.
    least: Counts | int = 1
    check_limits: bool = True
    # Without this, a fall that the old agent shares still fails.
    waives_drift: bool = True
    # Whether an incremental check may run the untouched cases too, if nothing else can settle it.
    may_widen: bool = True


USUAL_BAR = BarTerms()
USUAL_CHECK = CheckTerms()
