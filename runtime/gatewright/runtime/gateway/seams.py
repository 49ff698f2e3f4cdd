"""The model client and the event hook as the runner has them, where both are awaited."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.interface.seams import Completion, Event

Sender = Callable[[ModelRequest], Awaitable[Completion]]
Listener = Callable[[Event], Awaitable[None]]


class Seams(NamedTuple):
    """What every model call and every step of a trial passes through."""

    model: Sender
    hook: Listener
