"""One model call on its way through the gateway."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.setup.timing import Stopwatch

if TYPE_CHECKING:
    from gatewright.runtime.gateway.client_call import ClientCall

CHAT = "/chat/completions"


class Caller(NamedTuple):
    """The member of a workload that makes a model call, and the clock that times that member."""

    target: Target
    watch: Stopwatch


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One model call. Its path says which protocol the body is in."""

    body: Mapping[str, Any]
    path: str = CHAT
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

    @property
    def is_billed(self) -> bool:
        """Return whether it runs a model, as a call that only counts tokens does not."""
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
