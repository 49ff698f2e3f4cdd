"""The wire formats of model providers, one to a module.

To add one, subclass `base.WireProtocol` (or `base.ChatProtocol`, if it sends messages) in a new
module, and give it a row in `spec.registry.WIRE_PROTOCOLS`.
"""

from functools import cache, lru_cache

from gatewright.runtime.gateway.protocols.base import WireProtocol
from gatewright.spec import registry


@cache
def _protocols() -> list[WireProtocol]:
    """Return every protocol. They are imported only once a model is called."""
    return [registry.load(code)() for code in registry.WIRE_PROTOCOLS]


@lru_cache(maxsize=256)
def find_protocol(path: str) -> WireProtocol | None:
    """Return the protocol of a POST to this path, or None for a call that is only relayed."""
    for protocol in _protocols():
        if protocol.path.search(path):
            return protocol
    return None


def protocol_of(path: str) -> WireProtocol:
    """Return the protocol of a call that is known to have one."""
    protocol = find_protocol(path)
    assert protocol, f"no protocol is spoken at {path}"
    return protocol
