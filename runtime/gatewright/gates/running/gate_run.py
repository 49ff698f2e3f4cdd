"""The record of a gate's finished run, whether it was just made or drawn again from its trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gatewright.gates.confirming.pairing import OldRun, Refusal
from gatewright.gates.evaluation.measurement import Measurement, SequentialStop
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run

if TYPE_CHECKING:
    from gatewright.gates.reruns.rerun import Rerun


@dataclass(frozen=True)
class GateRun:
    """A finished run of a gate, and how its trials were chosen."""

    outcome: Outcome
    # The most trials that one case could get, or None if their numbers were fixed in advance.
    most_trials: int | None = None
    stops: Sequence[SequentialStop] = ()
    # Whether a fall that the old agent shares could pass.
    waives_drift: bool = True
    # The old agents that ran beside it, and why one could not.
    old_runs: Sequence[OldRun] = ()
    refusal: Refusal | None = None
    # Set if it is an attempt that a later one may continue.
    rerun: "Rerun | None" = None

    @property
    def confirming_runs(self) -> list[Run]:
        """Return the runs of the old agents, unless the check had to do without them."""
        if any(stop.decision.why_unconfirmed for stop in self.stops):
            return []
        return [old.outcome.run for old in self.old_runs]

    @property
    def measurement(self) -> Measurement:
        """Return what `evaluate` needs of the run."""
        return Measurement.of(self.outcome, self.stops)
