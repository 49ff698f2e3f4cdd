"""One model call on its way through the gateway."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.setup.timing import Stopwatch

if TYPE_CHECKING:
    from gatewright.runtime.gateway.calls.client_call import ClientCall

CHAT_PATH = "/chat/completions"


class Caller(NamedTuple):
    """The member of a workload that makes a model call, and the clock that times that member."""

    target: Target
    watch: Stopwatch


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One model call. Its path says which protocol the body is in."""

    body: Mapping[str, Any]
    path: str = CHAT_PATH
    # From an agent that brings its own client. None means the declared `model`.
    client: "ClientCall | None" = None
    node: str | None = None
    # The member of a workload that makes it.
    caller: Caller | None = None

    @property
    def model(self) -> str | None:
        """Return the name of the model that is asked for."""
        name = self.client.model if self.client else self.body.get("model")
        return name if isinstance(name, str) else None

    def calling_target(self, default: Target) -> Target:
        """Return the member of a workload that makes the call, or else `default`."""
        return self.caller.target if self.caller else default

    @property
    def has_started_reply(self) -> bool:
        """Return whether the agent's own client has had the first byte of a reply."""
        return self.client is not None and self.client.relay.has_started

    @property
    def client_timeout(self) -> ProviderOutage | None:
        """Return the outage that was noted if the agent's own client gave up waiting."""
        return self.client.relay.timeout if self.client else None

    @property
    def is_billed(self) -> bool:
        """Return whether the call runs a model. One that only counts tokens does not."""
        return self.client is None or self.client.protocol.is_billed

    @property
    def upstream_url(self) -> str | None:
        """Return the base URL that the call goes to, or None for that of the declared `model`."""
        if self.client is None or self.client.upstream.is_declared:
            return None
        return self.client.upstream.base_url

    @property
    def is_openai_route(self) -> bool:
        """Return whether the call came from Gatewright's own client or by `OPENAI_BASE_URL`."""
        return self.client is None or self.client.route.was_seen_by_first_release
