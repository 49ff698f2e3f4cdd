"""The part of a verdict that says what an incremental check touched, replayed and saved."""

from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import Spent


class FirstDifference(Record):
    """The first request of a case that was not the recorded one."""

    case: str
    # The number of the baseline's trial that was being replayed.
    recording: int
    # The index of the call in that trial, counted from 0.
    call: int
    # The place in the request, with what it held before and holds now.
    message: str


class IncrementalResult(Record):
    """What an incremental check replayed, and what it had to run live."""

    cases: int
    # The cases with a recorded trial that did not replay to its end, or without usable recordings.
    touched_cases: int
    # The other cases, in which a replayed trial scores differently from the baseline's.
    rescored_cases: int = 0
    replayed_trials: int = 0
    # The trials that made a live call, those of the old agent included.
    live_trials: int = 0
    # Both count the calls of the judge and of the simulated user too.
    replayed_calls: int = 0
    live_calls: int = 0
    # What the replayed calls used when they were recorded.
    saved: Spent = Spent()
    first_difference: FirstDifference | None = None
    # By the id of each touched case.
    differences: dict[str, FirstDifference] = {}
    # For each case whose recordings could not be used, a clause that says why.
    unusable: dict[str, str] = {}
