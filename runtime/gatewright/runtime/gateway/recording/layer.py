"""The layer that puts a recorder around each attempt of a run that replays or records."""

from collections.abc import Callable
from functools import partial

from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.setup.run_setup import RunSetup


def recorder_layer(setup: RunSetup) -> GatewayLayer | None:
    """Return the layer, or None for a run that neither replays nor records."""
    if setup.mode != "replay" and not (setup.record or setup.is_incremental):
        return None
    # Imported late, so that other runs start faster.
    from gatewright.runtime.gateway.recording.origins import ValueOrigins
    from gatewright.runtime.gateway.recording.recorder import AttemptRecorder

    redactor = Redactor(setup)
    origins = ValueOrigins(setup)
    make_recorder: Callable[..., AttemptRecorder] = AttemptRecorder
    if setup.is_incremental:
        from gatewright.runtime.gateway.recording.continuing import ContinuingPlayer
        from gatewright.runtime.gateway.recording.shared_calls import SharedCalls

        make_recorder = partial(ContinuingPlayer, shared_calls=SharedCalls(setup.recordings))

    def wrap(seams: Seams, attempt: Attempt) -> Seams:
        recorder = make_recorder(setup, attempt, seams.model, redactor, origins)
        return Seams(recorder.send, seams.hook)

    return wrap
