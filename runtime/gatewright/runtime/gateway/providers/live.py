"""Make a target's live model calls: to its declared model, or on behalf of its own client."""

from typing import TYPE_CHECKING

from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.providers.declared import DeclaredModel
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.setup.environment import own_variables
from gatewright.runtime.setup.run_setup import RunSetup

if TYPE_CHECKING:
    from gatewright.runtime.gateway.providers.forwarding import Forwarder


class LiveClient:
    """Sends one target's calls to a real provider."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        # Made now, so that the time it takes to import an HTTP client is no trial's latency.
        self._declared = DeclaredModel(setup.target) if setup.target.endpoint else None
        self._forwarder: Forwarder | None = None

    async def send(self, request: ModelRequest) -> Completion:
        """Make one attempt at a call."""
        if request.client:
            return await self._open_forwarder().send(request)
        assert self._declared
        return await self._declared.send(request)

    async def close(self) -> None:
        """Close the connections to providers."""
        if self._declared:
            await self._declared.close()
        if self._forwarder:
            await self._forwarder.close()

    def _open_forwarder(self) -> "Forwarder":
        if self._forwarder is None:
            # Imported only where an agent brings its own client.
            from gatewright.runtime.gateway.providers.forwarding import Forwarder

            self._forwarder = Forwarder(own_variables(self._setup))
        return self._forwarder
