"""The model calls that an agent's own client has open.

A client may stop reading a stream once it has what it wants, and the agent may then answer before
the provider has counted the tokens. Such a call is read to its end, so that it is metered and
recorded whole.
"""

import asyncio

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.interface.seams import Completion

_MAX_WAIT_SECONDS = 30


def start_model_call(attempt: Attempt, request: ModelRequest) -> "asyncio.Task[Completion]":
    """Send a request through the trial's seams, in a task that outlasts the client's connection."""
    if not attempt.in_flight:
        attempt.in_flight = set()
    in_flight = attempt.in_flight

    async def answer() -> Completion:
        return await attempt.seams.model(request)

    def forget(task: "asyncio.Task[Completion]") -> None:
        in_flight.discard(task)
        if not task.cancelled():
            # The seams have noted any failure, even if no client is left to be told.
            task.exception()

    task = asyncio.create_task(answer())
    in_flight.add(task)
    task.add_done_callback(forget)
    return task


async def end_model_calls(attempt: Attempt, *, has_answered: bool) -> None:
    """Wait for the open calls of an agent that has answered, and cancel any that are left."""
    if not attempt.in_flight:
        return
    tasks = list(attempt.in_flight)
    try:
        if has_answered:
            with attempt.watch.paused():
                await asyncio.wait(tasks, timeout=_MAX_WAIT_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
    await asyncio.wait(tasks)
