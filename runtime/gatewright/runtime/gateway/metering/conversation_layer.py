"""The layer that keeps each model call, with its time, for the trial's conversation."""

import time
from functools import partial

from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer, GatewayNotes
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams, Sender
from gatewright.runtime.gateway.watching.model_calls import CallLog
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.setup.run_setup import RunSetup


def conversation_layer(setup: RunSetup) -> GatewayLayer:
    """Return the layer, which every run has."""

    def wrap(seams: Seams, attempt: Attempt) -> Seams:
        return Seams(partial(_send, seams.model, attempt.gateway), seams.hook)

    return wrap


async def _send(model: Sender, notes: GatewayNotes, request: ModelRequest) -> Completion:
    if not request.is_billed:
        return await model(request)
    if notes.call_log is None:
        notes.call_log = CallLog()
    started = time.monotonic()
    try:
        completion = await model(request)
    except BaseException as error:
        reason = str(error) or "the call was given up before its reply had come"
        notes.call_log.add_failure(request, reason, time.monotonic() - started)
        raise
    notes.call_log.add_reply(request, completion, time.monotonic() - started)
    return completion
