"""The way back to an agent's own client, for the reply to one call."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from aiohttp import web

from gatewright.runtime.contract.outages import ProviderOutage, error_body
from gatewright.runtime.gateway.protocols.event_stream import is_event_stream, take_whole_events
from gatewright.runtime.gateway.protocols.stream_usage import is_usage_event
from gatewright.runtime.gateway.routing.headers import end_to_end_headers

_JSON = "application/json"
_EVENTS = "text/event-stream"


class Relay:
    """Passes a reply back to the client, in parts as they arrive or whole once it is known."""

    def __init__(self, request: web.BaseRequest, *, hides_usage: bool = False) -> None:
        self._request = request
        self._hides_usage = hides_usage
        self._held_back = bytearray()
        self._is_holding = False
        self._last_part_at = time.monotonic()
        self._stream: web.StreamResponse | None = None
        # Those of the provider's latest response. A replayed or stubbed reply has none.
        self.provider_headers: Mapping[str, str] = {}
        self.has_hung_up = False
        self.on_hang_up: Callable[[], None] | None = None
        # Set where the client hung up because it had waited too long.
        self.timeout: ProviderOutage | None = None

    @property
    def has_started(self) -> bool:
        """Return whether the client has had a first byte, after which no retry is possible."""
        return self._stream is not None

    @property
    def is_lost(self) -> bool:
        """Return whether the client hung up before it had any of the reply."""
        return self.has_hung_up and not self.has_started

    @property
    def silent_seconds(self) -> float:
        """Return the seconds since the call began, or since the provider last sent a part."""
        return time.monotonic() - self._last_part_at

    def hold_remaining_parts(self) -> None:
        """Keep all further parts back until the call has ended."""
        self._is_holding = True

    def note_hang_up(self) -> None:
        """Note that the client has hung up, and call `on_hang_up` the first time."""
        if not self.has_hung_up:
            self.has_hung_up = True
            if self.on_hang_up:
                self.on_hang_up()

    async def send_part(self, part: bytes, status: int = 200) -> None:
        """Pass on a part of a stream. What comes after the client has hung up is dropped."""
        self._last_part_at = time.monotonic()
        if self.has_hung_up:
            return
        if self._is_holding:
            self._held_back += part
            return
        try:
            if self._stream is None:
                headers = end_to_end_headers(self.provider_headers)
                self._stream = web.StreamResponse(status=status, headers=headers)
                await self._stream.prepare(self._request)
            released = self._release(part)
            if released:
                await self._stream.write(released)
        except ConnectionError:
            self.note_hang_up()

    async def end(self, body: str = "") -> web.StreamResponse:
        """Return the response to a call that succeeded with this body."""
        if self._stream is not None:
            # Many clients hang up as soon as they have the last event.
            with suppress(ConnectionError):
                await self._stream.write_eof(self._release_all())
            return self._stream
        self._held_back = bytearray(body.encode())
        content = self._release_all()
        content_type = _EVENTS if is_event_stream(body) else _JSON
        return self._response(200, content, content_type)

    def fail(self, status: int, body: str) -> web.StreamResponse:
        """Return the response to a call that failed. A stream that has started breaks off."""
        if self._stream is not None:
            if self._request.transport:
                self._request.transport.close()
            return self._stream
        is_json = body.lstrip().startswith(("{", "["))
        content_type = _JSON if is_json else "text/plain"
        response = self._response(status, body.encode(), content_type)
        # The retries have been made already. OpenAI's and Anthropic's SDKs obey this header.
        response.headers["x-should-retry"] = "false"
        return response

    def refuse(self, status: int, message: str) -> web.StreamResponse:
        """Return the response to a call that Gatewright itself does not make."""
        self.provider_headers = {}
        return self.fail(status, error_body(status, message))

    def _release_all(self) -> bytes:
        return self._release(b"") + self._held_back

    def _release(self, part: bytes) -> bytes:
        """Return what may go on now. The usage that only the gateway asked for is kept back."""
        if not self._hides_usage:
            return part
        self._held_back += part
        events = take_whole_events(self._held_back)
        return b"".join(event for event in events if not is_usage_event(event))

    def _response(self, status: int, content: bytes, content_type: str) -> web.Response:
        response = web.Response(
            status=status, body=content, headers=end_to_end_headers(self.provider_headers)
        )
        response.content_type = content_type
        return response
