"""What comes with a model call from an agent's own client, beside its body."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gatewright.runtime.gateway.protocols.base import WireProtocol
from gatewright.runtime.gateway.routing.routes import GatewayRoute
from gatewright.runtime.gateway.routing.upstream import Upstream

if TYPE_CHECKING:
    # The relay needs aiohttp, which is slow to load.
    from gatewright.runtime.gateway.calls.relay import Relay


@dataclass(frozen=True, slots=True)
class ClientCall:
    """The HTTP request of an agent's own client, where it goes, and how to answer it."""

    protocol: WireProtocol
    route: GatewayRoute
    upstream: Upstream
    # Where the call goes on to. Its query may hold a key, so it is never shown or stored.
    url: str
    headers: Mapping[str, str]
    # The bytes that the client sent, and the body that they were read as.
    content: bytes
    body: Mapping[str, Any]
    model: str | None
    # The way back to the client.
    relay: "Relay"
    # Whether parts of the reply go back as they arrive, which an attachment may rule out.
    relays_parts: bool
    # Whether it wants a stream as one JSON array, as Gemini sends it by default.
    wants_array: bool
