"""The two seams of a trial, in the awaitable form that the runner uses."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.interface.seams import Completion, Event

# Makes one model call.
Sender = Callable[[ModelRequest], Awaitable[Completion]]
# Takes one step of the trial.
Listener = Callable[[Event], Awaitable[None]]


class Seams(NamedTuple):
    """What every model call and every step of a trial passes through."""

    model: Sender
    hook: Listener
