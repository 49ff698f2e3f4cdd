"""Read a provider's response, and pass the parts of a stream to the client as they arrive."""

import asyncio
import json
from contextlib import suppress

import aiohttp

from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.calls.client_call import ClientCall
from gatewright.runtime.gateway.protocols.base import UNREADABLE
from gatewright.runtime.gateway.protocols.event_stream import stream_data

# How long a connection may stay open after a stream's last event, and still be used again.
_CLOSING_SECONDS = 0.05
# More than the longest of the marks that are looked for in a stream.
_OVERLAP_BYTES = 64


async def read_response(
    response: aiohttp.ClientResponse, client: ClientCall, *, relays_parts: bool
) -> str:
    """Return a copy of the whole body.

    The event on which a client acts is held back until the call has been read and noted. The
    agent's next step would otherwise overtake it.
    """
    protocol = client.protocol
    body = bytearray()
    has_last_event = False
    while part := await response.content.readany():
        # A stream that opens with an error is held back, so that the call can be retried.
        if relays_parts and not body and _opens_with_an_error(part):
            relays_parts = False
        search_start = max(len(body) - _OVERLAP_BYTES, 0)
        body += part
        if len(body) > MAX_REPLY_BYTES:
            raise AgentError.too_large()
        if not relays_parts:
            continue
        if protocol.last_event.search(body, search_start):
            has_last_event = True
        if has_last_event or protocol.tool_call_event.search(body, search_start):
            client.relay.hold_remaining_parts()
        await client.relay.send_part(part)
        if has_last_event and body.endswith((b"\n\n", b"\r\n\r\n")):
            await _wait_for_end(response)
            break
    return body.decode(errors="replace")


async def _wait_for_end(response: aiohttp.ClientResponse) -> None:
    """Give the server a moment to end its response, so that the connection can be used again."""
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(_CLOSING_SECONDS):
            await response.content.read()


def _opens_with_an_error(part: bytes) -> bool:
    if b'"error"' not in part:
        return False
    first_data = next(stream_data(part.decode(errors="replace")), "")
    try:
        event = json.loads(first_data)
        return bool(event.get("error")) or event.get("type") == "error"
    except UNREADABLE:
        return False
