"""What a check needs of the old agents, and what it stores of them to reach its verdict again."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from pydantic import Field

from gatewright.gates.baselines.references import Origin
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.tally import Tally


class OldAgents(Protocol):
    """The agents that measured a bar's results: those that run now, or their stored runs."""

    def measure_pairs(self, origin: Origin, pairs: Mapping[str, int]) -> Tally:
        """Add this many further trials of each case to the new agent's run and to an old one's.

        Return the old agent's trials so far. Raise NotRunnable, before the trials or after them.
        """


class OldRun(NamedTuple):
    """The finished run of one old agent."""

    origin: Origin
    commit: str
    outcome: Outcome
    # The locks from which it got an environment of its own.
    own_locks: Sequence[str] = ()


class StoredOldRun(Record):
    """The run of an old agent, which lies in the folder `paired` of the new agent's run."""

    origin: Origin
    commit: str
    run: str


class Refusal(Record):
    """Why an old agent could not be run, or not any further."""

    reason: str
    sound_batches: int = Field(description="How many batches of pairs counted before that.")


class Pairing(Record):
    """How the old agents took part in a check."""

    runs: list[StoredOldRun] = []
    refusal: Refusal | None = None

    @classmethod
    def of(cls, old_runs: Sequence[OldRun], refusal: Refusal | None) -> "Pairing | None":
        """Return the record, or None if no old agent was asked for."""
        if not (old_runs or refusal):
            return None
        runs = [
            StoredOldRun(origin=old.origin, commit=old.commit, run=old.outcome.run.id)
            for old in old_runs
        ]
        return cls(runs=runs, refusal=refusal)
