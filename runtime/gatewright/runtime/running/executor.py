"""What a run session needs of the place where its trials run."""

from typing import NamedTuple, Protocol

from gatewright.runtime.contract.request import Request
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.trial import Fault, Source, Trial


class Paid(NamedTuple):
    """What the live calls of a trial have used. None stands for a model that had none."""

    agent: Usage | None
    user: Usage | None


class UnscoredTrial(NamedTuple):
    """A trial as it comes back from an executor, with what it means for the rest of the run."""

    trial: Trial
    # Whether no other trial could succeed either.
    is_hopeless: bool = False
    # Whether more trials should be kept in flight than `count_lanes` said.
    wants_more_lanes: bool = False
    # Set where that is not the trial's own usage, since some of its calls were replayed.
    paid: Paid | None = None


class Executor(Protocol):
    """Where trials run: in this process, on a cluster, or nowhere, as for recorded traces.

    It is never shown a check.
    """

    async def count_lanes(self) -> int:
        """Return how many trials to keep in flight."""

    async def run_trial(self, case: str, request: Request) -> UnscoredTrial:
        """Run one trial of the case with this id. Several calls may be open at once."""

    async def close(self) -> None:
        """End the processes and connections that it holds."""


def not_run(case: str, request: Request, reason: str, source: Source = "live") -> Trial:
    """Return the record of a trial that was never begun, and so is unknown."""
    return Trial(
        case=case,
        number=request.trial,
        seed=request.seed,
        source=source,
        status="unknown",
        fault=Fault(kind="not-run", message=reason),
    )


def hopeless(case: str, request: Request, reason: str) -> UnscoredTrial:
    """Return a trial that was never begun, for a reason that stops the whole run."""
    return UnscoredTrial(not_run(case, request, reason), is_hopeless=True)
