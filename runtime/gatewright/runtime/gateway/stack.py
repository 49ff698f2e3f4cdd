"""Put the gateway together: its layers, and under them a live model or the stub.

From the outside in, a call passes the traffic watcher, the manifest's attachments, the watcher of
failures, and then the layers in `registry.GATEWAY_LAYERS` from last to first.
"""

import time
from functools import partial
from typing import Protocol

from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Listener, Seams, Sender
from gatewright.runtime.gateway.providers.live import LiveClient
from gatewright.runtime.gateway.watching.failures import FailedCalls
from gatewright.runtime.gateway.watching.traffic import TrafficWatcher
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec import registry


class SeamWrapper(Protocol):
    """The attachments that a manifest names, as the gateway sees them."""

    def wrap_model(self, send: Sender) -> Sender:
        """Return a model client whose calls pass the attachments on their way to `send`."""

    def wrap_hook(self, keep: Listener) -> Listener:
        """Return an event hook whose steps pass the attachments on their way to `keep`."""


class GatewayStack:
    """The gateway of one run, which builds the seams of each attempt."""

    def __init__(self, setup: RunSetup, *, is_live: bool) -> None:
        self._target = setup.target
        self._live_clients = _live_clients(setup) if is_live else {}
        self._layers: list[GatewayLayer] = []
        for code in registry.GATEWAY_LAYERS.values():
            layer = registry.load(code)(setup)
            if layer:
                self._layers.append(layer)

    def connect(self, attempt: Attempt, attachments: SeamWrapper | None = None) -> Seams:
        """Return the seams of an attempt, built from the innermost layer outwards."""
        failures = FailedCalls()
        watcher = TrafficWatcher(self._target, attempt.steps)
        attempt.gateway.failures = failures
        attempt.gateway.watcher = watcher

        # The meter's steps pass the attachments too, so those get the hook from within.
        hook: Listener = watcher.add_step
        if attachments:
            hook = attachments.wrap_hook(hook)
        seams = Seams(partial(self._send, attempt), hook)
        for layer in self._layers:
            seams = layer(seams, attempt)
        send = failures.wrap_model(seams.model)
        if attachments:
            send = attachments.wrap_model(send)
        return Seams(watcher.wrap_model(send), watcher.wrap_hook(seams.hook))

    async def close(self) -> None:
        """Close the connections to providers."""
        for client in self._live_clients.values():
            await client.close()

    async def _send(self, attempt: Attempt, request: ModelRequest) -> Completion:
        target = request.calling_target(self._target)
        client = self._live_clients.get(target.id)
        if client:
            return await _send_live(client, request, attempt.gateway.unanswered)
        from gatewright.runtime.gateway.providers.stub import stub_reply

        attempt.gateway.source = "stub"
        return await stub_reply(target, attempt.request.trial, request)


async def _send_live(
    client: LiveClient, request: ModelRequest, unanswered: list[float]
) -> Completion:
    """Make a live call. One that is cancelled stays in `unanswered`, to explain a timeout."""
    started = time.monotonic()
    unanswered.append(started)
    try:
        completion = await client.send(request)
    except Exception:
        unanswered.remove(started)
        raise
    unanswered.remove(started)
    return completion


def _live_clients(setup: RunSetup) -> dict[str, LiveClient]:
    """Return a client for the target and for each of its members, by their ids."""
    clients = {setup.target.id: LiveClient(setup)}
    for member in setup.target.parts[1:]:
        clients[member.id] = LiveClient(setup.for_member(member))
    return clients
