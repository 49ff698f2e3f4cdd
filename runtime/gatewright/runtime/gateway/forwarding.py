"""Send the calls of an agent's own client on to their provider, byte for byte."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from urllib.parse import urlsplit

import aiohttp
import certifi
from yarl import URL

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.client_call import ClientCall
from gatewright.runtime.gateway.completions import Refused, failure_of, read_completion
from gatewright.runtime.gateway.event_stream import data_of, split_events
from gatewright.runtime.gateway.headers import for_upstream, key_sent
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.protocols.base import UNREADABLE, Body
from gatewright.runtime.gateway.protocols.openai_chat import asking_for_usage
from gatewright.runtime.gateway.proxies import Proxies
from gatewright.runtime.gateway.routes import GatewayRoute, Upstream
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.keys import issuer_of

# Where clients in Python and Node look for the certificates of a company's own authority.
_AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# How a server refuses an option that it does not know, whether or not it names the option.
_MALFORMED = (400, 422)
# How long a connection may stay open after a stream's last event, and still be used again.
_CLOSING_SECONDS = 0.05
# More than the longest of the marks that are looked for in a stream.
_OVERLAP = 64
_LOOPBACK_URL = re.compile(r"\w+://(localhost|127(\.\d+){3}|\[::1\])(:|/|$)")


class Forwarder:
    """Connects as an agent with these variables would, through its proxy and with its trust."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._proxies = Proxies(variables)
        # The base URLs of servers that refuse to be asked for the usage of a stream.
        self._without_usage: set[str] = set()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            # The agent's client has its own patience, and the trial has its timeout.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Content-Type", "User-Agent"),
        )

    async def send(self, request: ModelRequest) -> Completion:
        """Make one attempt at a model call, and pass a stream's parts back as they arrive."""
        client = request.client
        assert client
        base_url = client.upstream.base_url
        hides_usage = client.protocol.hides_usage(request.body)
        if hides_usage and base_url not in self._without_usage:
            try:
                return await self._send(request, client, asking_for_usage(request.body))
            except Refused as refusal:
                if client.relay.has_started or refusal.status not in _MALFORMED:
                    raise
            completion = await self._send(request, client, request.body)
            self._without_usage.add(base_url)
            return completion
        return await self._send(request, client, request.body)

    @asynccontextmanager
    async def exchange(
        self,
        method: str,
        url: str,
        route: GatewayRoute,
        to: Upstream,
        headers: Mapping[str, str],
        content: bytes,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Open the response to any request. Raises ProviderOutage where the connection fails."""
        if to.doubt:
            raise Unavailable(to.doubt, permanent=True)
        if to.is_assumed:
            self._require_own_key(route, headers)
        proxy = self._proxy_for(to.base_url)
        try:
            async with self._session.request(
                method,
                URL(url, encoded=True),
                headers=for_upstream(headers, route.provider, to, self._variables),
                data=content or None,
                proxy=proxy,
                ssl=self._trust if url.startswith("https:") else True,
            ) as response:
                yield response
        except (ValueError, aiohttp.NonHttpUrlClientError):
            # Not the URL itself, which may hold a password.
            rule = "begin with http:// or https://, and hold no credentials"
            reason = f"cannot send to the base URL in {route.variable}, which must {rule}"
            raise Unavailable(reason, permanent=True) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ProviderOutage(_without_url(error)) from None

    async def close(self) -> None:
        await self._session.close()

    async def _send(self, request: ModelRequest, client: ClientCall, body: Body) -> Completion:
        content = client.content if body is client.body else json.dumps(body).encode()
        opening = self.exchange(
            "POST", client.url, client.route, client.upstream, client.headers, content
        )
        try:
            async with opening as response:
                client.relay.provider_headers = response.headers
                is_success = 200 <= response.status < 300
                text = await _read(
                    response, client, relays_parts=is_success and client.relays_parts
                )
            if not is_success:
                raise failure_of(response.status, text, response.headers)
            return read_completion(request, text)
        except ProviderOutage as outage:
            raise outage.at(_shown(client.upstream.base_url)) from None

    def _require_own_key(self, route: GatewayRoute, headers: Mapping[str, str]) -> None:
        """Keep a call that carries another provider's key from the provider that was assumed."""
        issuer = issuer_of(key_sent(headers), self._variables)
        if issuer not in (None, route.provider):
            reason = (
                f"a call with a key for `{issuer}` was not sent on to `{route.provider}`; set "
                f"{route.variable} to the agent's endpoint, under `env` in its manifest"
            )
            raise Unavailable(reason, permanent=True)

    def _proxy_for(self, base_url: str) -> str | None:
        if _LOOPBACK_URL.match(base_url):
            return None
        proxy = self._proxies.for_url(base_url)
        if proxy and not proxy.startswith("http"):
            reason = "the gateway cannot use a SOCKS proxy; name an HTTP proxy in `https_proxy`"
            raise Unavailable(reason, permanent=True)
        return proxy

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        for file in (
            certifi.where(),
            *filter(None, map(self._variables.get, _AUTHORITY_VARIABLES)),
        ):
            with suppress(OSError):
                context.load_verify_locations(file)
        return context


async def _read(response: aiohttp.ClientResponse, client: ClientCall, *, relays_parts: bool) -> str:
    """Return a copy of the whole body.

    The event on which a client acts is held back until the call has been read and noted. The
    agent's next step would otherwise overtake it.
    """
    protocol = client.protocol
    copy = bytearray()
    has_last_event = False
    while part := await response.content.readany():
        # A stream that opens with an error is held back, so that the call can be retried.
        if relays_parts and not copy and _opens_with_an_error(part):
            relays_parts = False
        recent = max(len(copy) - _OVERLAP, 0)
        copy += part
        if len(copy) > MAX_REPLY_BYTES:
            raise AgentError.too_large()
        if not relays_parts:
            continue
        has_last_event = has_last_event or bool(protocol.last_event.search(copy, recent))
        if has_last_event or protocol.cue_to_act.search(copy, recent):
            client.relay.hold_the_rest()
        await client.relay.send_part(part)
        if has_last_event and copy.endswith((b"\n\n", b"\r\n\r\n")):
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await response.content.read()
            break
    return copy.decode(errors="replace")


def _opens_with_an_error(part: bytes) -> bool:
    if b'"error"' not in part:
        return False
    data = filter(None, map(data_of, split_events(part.decode(errors="replace"))))
    try:
        first = json.loads(next(data, ""))
        return bool(first.get("error")) or first.get("type") == "error"
    except UNREADABLE:
        return False


def _shown(base_url: str) -> str:
    """Return a base URL without the parts that may be secret."""
    parts = urlsplit(base_url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _without_url(error: Exception) -> str:
    """Describe a failed connection without the query, which may hold a key."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"{type(error).__name__}: {error.message}"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"cannot connect: {error.os_error.strerror or error.os_error}"
    return f"{type(error).__name__}: {re.sub(r'[?][^ ]*', '', str(error))}".removesuffix(": ")
