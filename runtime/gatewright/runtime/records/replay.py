"""What a trial of an incremental check took from the baseline's recording of it."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from gatewright.runtime.interface.seams import Usage


@dataclass(slots=True)
class RequestDifference:
    """The first request of a trial that its recording cannot answer."""

    call: Annotated[int, Field(description="Counts the trial's model calls from 0.")]
    message: Annotated[str, Field(description="What differed.")]


@dataclass(slots=True)
class Replay:
    """How a trial's model calls were answered, with those of its judge and its simulated user."""

    recording: Annotated[
        int | None, Field(description="The recorded trial that it began from, unless it is fresh.")
    ] = None
    replayed_calls: int = 0
    live_calls: int = 0
    saved: Annotated[
        Usage | None, Field(description="What the replayed calls would have cost.")
    ] = None
    difference: Annotated[RequestDifference | None, Field(description="Set if it is touched.")] = (
        None
    )
    restarted: Annotated[
        bool, Field(description="It could not go live from the middle, and so began again live.")
    ] = False
    is_surveyed: Annotated[
        bool, Field(description="It is a replay of the survey, with which the check began.")
    ] = False
