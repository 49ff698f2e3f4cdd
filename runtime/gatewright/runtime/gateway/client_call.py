"""What comes with a model call from an agent's own client, beside its body."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gatewright.runtime.gateway.protocols.base import Protocol
from gatewright.runtime.gateway.routes import GatewayRoute, Upstream

if TYPE_CHECKING:
    from gatewright.runtime.gateway.relay import Relay


@dataclass(frozen=True, slots=True)
class ClientCall:
    protocol: Protocol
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
