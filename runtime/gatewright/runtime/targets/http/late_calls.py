"""Keep the model calls that a service makes after its reply out of the next trial.

A call says only which process it came from. So a trial keeps its process for a moment after the
reply, and the calls of a background task still count for it.
"""

import asyncio
from typing import NoReturn

from gatewright.runtime.contract.nodes import is_within
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.gateway.server.in_flight import end_model_calls
from gatewright.runtime.interface.seams import Unavailable

_SHORT_WAIT_SECONDS = 0.1
_LONG_WAIT_SECONDS = 1
# This many different requests get the long wait, to see whether the service needs it.
_REQUESTS_WATCHED = 8
_MOST_WAITS = 10


class LateCalls:
    """What one run has shown of a service's background work."""

    def __init__(self) -> None:
        # Whether a call has come too late for its trial, so that no process may be used again.
        self.has_strays = False
        self._has_late_calls = False
        self._calls_a_model = False
        self._watched: set[int] = set()

    async def wait_for(self, attempt: Attempt) -> None:
        """Return once the service has made no call for a while, after its reply to the attempt."""
        await end_model_calls(attempt, has_answered=True)
        self._calls_a_model |= _count_calls(attempt) > 0
        seconds = self._seconds_after(attempt.request)
        for _ in range(_MOST_WAITS):
            calls = _count_calls(attempt)
            await asyncio.sleep(seconds)
            await end_model_calls(attempt, has_answered=True)
            if _count_calls(attempt) == calls:
                return
            self._has_late_calls = True
            seconds = _LONG_WAIT_SECONDS
        self.has_strays = True

    def between_trials(self) -> Attempt:
        """Return the attempt that gets the calls of an idle process, and refuses them."""

        async def refuse(call: object) -> NoReturn:
            self.has_strays = True
            raise Unavailable("no trial is using this service")

        return Attempt("", Request(None, [], 0, 0), lambda _: Seams(refuse, refuse))

    def _seconds_after(self, request: Request) -> float:
        if self._has_late_calls:
            return _LONG_WAIT_SECONDS
        if request.key in self._watched or len(self._watched) == _REQUESTS_WATCHED:
            return _SHORT_WAIT_SECONDS if self._calls_a_model else 0
        self._watched.add(request.key)
        return _LONG_WAIT_SECONDS


def _count_calls(attempt: Attempt) -> int:
    return sum(step.kind == "model" and is_within(step, attempt.node) for step in attempt.steps)
