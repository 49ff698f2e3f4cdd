"""The sums of what a run's trials took from a baseline's recordings, and what they ran live."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.runtime.records.trial import Trial


@dataclass
class ReplayTotals:
    """The sums over the trials so far. The calls include those of the judge and the user."""

    replayed_trials: int = 0
    live_trials: int = 0
    replayed_calls: int = 0
    live_calls: int = 0
    # What the replayed calls used when they were recorded. None is a figure that one of them lacks.
    saved_tokens: float | None = 0
    saved_cost: float | None = 0

    def add(self, trial: Trial) -> None:
        """Count a trial. One that is carried over from an earlier attempt has no `replay`."""
        replay = trial.replay
        if replay is None or (trial.fault and trial.fault.kind == "not-run"):
            return
        if replay.is_surveyed or trial.source == "replayed":
            self.replayed_trials += 1
        elif replay.live_calls or trial.status != "unknown":
            self.live_trials += 1
        self.replayed_calls += replay.replayed_calls
        self.live_calls += replay.live_calls
        if replay.saved:
            self.saved_tokens = sum_if_known([self.saved_tokens, replay.saved.tokens])
            self.saved_cost = sum_if_known([self.saved_cost, replay.saved.cost])


def sum_if_known(amounts: Sequence[float | None]) -> float | None:
    """Return the sum of the amounts, or None if any of them is."""
    return None if None in amounts else sum(filter(None, amounts))
